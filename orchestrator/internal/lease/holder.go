package lease

import (
	"context"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/supervise"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// holder is the client, as something that never makes the daemon wait.
type holder struct {
	ready  chan wire.LiveBot
	output *supervise.Output
	// late is closed when it has had its time to read the last lines.
	late, done chan struct{}
}

// tell passes events on in the background, and calls lost if one cannot be sent.
func tell(send func(wire.LeaseEvent) error, lost context.CancelCauseFunc) *holder {
	h := &holder{ready: make(chan wire.LiveBot, 1), output: supervise.NewOutput(), late: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(h.done)
		for event, more := h.next(); more; event, more = h.next() {
			if err := send(event); err != nil {
				lost(err)
				return
			}
		}
	}()
	return h
}

func (h *holder) next() (event wire.LeaseEvent, more bool) {
	select {
	case live := <-h.ready:
		return wire.LeaseEvent{Ready: &live}, true
	case line, more := <-h.output.Lines():
		return wire.LeaseEvent{Output: &line}, more
	case <-h.late:
		return event, false
	}
}

// finish waits a moment for the last lines to be read, and then for the write in hand.
func (h *holder) finish() {
	h.output.Close()
	defer time.AfterFunc(2*time.Second, func() { close(h.late) }).Stop()
	<-h.done
}
