package api

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const eventsType = "text/event-stream"

func (s *Server) eventRoutes(r *Router) {
	const events = "Events named job, each with a Job. One named problem, with a Problem, ends the stream early."
	register(r, Op{
		Method: http.MethodGet, Path: "/v1/jobs/{id}/events", Summary: "A job's state, and each change until it is final", Roles: readers(),
		stream: true, answers: answersWith(events, eventsType),
	}, func(c *call, in *jobInput) (*written, error) { return s.watch(c, in.ID) })
	register(r, Op{
		Method: http.MethodGet, Path: "/v1/events", Summary: "The changes of all jobs", Roles: readers(),
		stream: true, answers: answersWith(events, eventsType),
	}, func(c *call, _ *struct{}) (*written, error) { return s.watch(c, "") })
}

func (s *Server) watch(c *call, id string) (*written, error) {
	ctx, cancel := context.WithCancel(c.R.Context())
	jobs, err := s.options.Jobs.Watch(ctx, c.caller, id)
	if err != nil {
		cancel()
		return nil, err
	}
	return writes(func() {
		defer cancel()
		c.W.Header().Set("Content-Type", eventsType)
		c.W.Header().Set("X-Accel-Buffering", "no") // for nginx
		c.W.WriteHeader(http.StatusOK)
		if c.W.FlushError() != nil || c.R.Method == http.MethodHead {
			return
		}
		if id != "" {
			defer s.watchers.join()()
		}
		if err := s.relay(c, channel(ctx, jobs), id != ""); err != nil {
			_ = c.event("problem", c.explain(err)) // If the client has left, there is nobody to tell.
		}
	}), nil
}

// relay sends jobs until they end or the client leaves. Its error is for the client.
func (s *Server) relay(c *call, jobs <-chan wire.Job, oneJob bool) error {
	heartbeat, recheck := time.NewTicker(s.limits.heartbeat), time.NewTicker(s.limits.recheck)
	defer heartbeat.Stop()
	defer recheck.Stop()
	cutShort := edge.Refuse(http.StatusServiceUnavailable, wire.ErrDraining.Error(), "queued jobs go on when it is back")
	var last wire.State
	for gone := error(nil); gone == nil; {
		stopping := s.watchers.stopping
		if oneJob && last != wire.Queued {
			stopping = nil // A drain sees this job to its end.
		}
		select {
		case job, more := <-jobs:
			if !more {
				return cutShort
			}
			if err := c.recheck(); err != nil {
				return err
			}
			if gone, last = c.event("job", job), job.State; oneJob && last.Final() {
				return nil
			}
		case <-recheck.C:
			if err := c.recheck(); err != nil {
				return err
			}
		case <-heartbeat.C:
			gone = c.emit(":\n\n")
		case <-stopping:
			return cutShort
		}
	}
	return nil
}

func channel(ctx context.Context, jobs iter.Seq[wire.Job]) <-chan wire.Job {
	out := make(chan wire.Job)
	go func() {
		defer close(out)
		for job := range jobs {
			select {
			case out <- job:
			case <-ctx.Done():
				return
			}
		}
	}()
	return out
}

// event sends v as JSON, which has no line break to end the event early.
func (c *call) event(name string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return c.emit(fmt.Sprintf("event: %s\ndata: %s\n\n", name, data))
}

func (c *call) emit(text string) error {
	if _, err := c.W.Write([]byte(text)); err != nil {
		return err
	}
	return c.W.FlushError()
}

// watchers are the clients that follow a job or fetch its files, for which a stopping
// server waits.
type watchers struct {
	stopping chan struct{}

	mu       sync.Mutex
	open     int
	lastLeft time.Time
}

func (w *watchers) join() (leave func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.open--
		w.lastLeft = time.Now()
	}
}

// drain returns once nobody has watched for a while: a client that has seen its job
// end comes back for the receipt.
func (w *watchers) drain(limit, linger time.Duration) {
	close(w.stopping)
	quiet := func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.open == 0 && time.Since(w.lastLeft) >= linger
	}
	for deadline := time.Now().Add(limit + linger); !quiet() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}
