package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Stream adds a route whose work lasts only as long as its request. In is as for Handle.
// send may be called from any goroutine until f returns. An error before the first event
// is the answer's status, and a later one is the last event.
//
// The context ends when the client leaves or its credential ends, and with the cause
// wire.ErrDraining when the daemon stops, which then waits for f.
func Stream[In, Event any](r *Router, op Op, f func(ctx context.Context, caller wire.Caller, in *In, send func(Event) error) error) {
	op.stream = true
	op.answers = answersWith("Events named update. The last is named end, or problem and holds a Problem.", eventsType)
	register(r, op, func(c *call, in *In) (*written, error) {
		defer r.server.watchers.join()()
		ctx, cancel := context.WithCancelCause(c.R.Context())
		s := &stream{call: c}
		var minding sync.WaitGroup
		minding.Go(func() { cancel(r.server.mind(ctx, s)) })
		stop := func() {
			cancel(nil)
			minding.Wait()
		}
		defer stop()

		err := f(ctx, c.caller, in, func(e Event) error { return s.write(func() error { return c.event("update", e) }) })
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		stop()
		if err != nil && !s.begun {
			return nil, err
		}
		_ = s.write(func() error { // If the client has left, there is nobody to tell.
			if err != nil {
				return c.event("problem", c.explain(err))
			}
			return c.event("end", struct{}{})
		})
		return writes(func() {}), nil
	})
}

// stream begins its answer with the first write.
type stream struct {
	call  *call
	mu    sync.Mutex
	begun bool
}

func (s *stream) write(emit func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.begun {
		s.begun = true
		s.call.W.Header().Set("Content-Type", eventsType)
		s.call.W.Header().Set("X-Accel-Buffering", "no") // for nginx
		s.call.W.WriteHeader(http.StatusOK)
	}
	return emit()
}

// mind keeps a stream alive, and returns why its work must end.
func (s *Server) mind(ctx context.Context, out *stream) (err error) {
	heartbeat, recheck := time.NewTicker(s.limits.heartbeat), time.NewTicker(s.limits.recheck)
	defer heartbeat.Stop()
	defer recheck.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.watchers.stopping:
			return problem.Refused("%w", wire.ErrDraining).Hint("ask again when it is back")
		case <-recheck.C:
			err = out.call.recheck()
		case <-heartbeat.C:
			err = out.write(func() error { return out.call.emit(":\n\n") })
		}
	}
	return err
}
