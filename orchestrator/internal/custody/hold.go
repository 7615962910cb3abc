package custody

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// Hold is a worker's right to one generation of a job. It is safe for concurrent use.
type Hold struct {
	Order
	line Line
	job  string
	// life ends when the hold is lost or closed, or the daemon asks for the job's end.
	life     context.Context
	end      context.CancelCauseFunc
	progress atomic.Pointer[string]

	mu      sync.Mutex
	steps   int
	expires time.Time
	// lost is why nothing more can be recorded.
	lost error
}

func newHold(line Line, job string, order Order, asked time.Time) *Hold {
	h := &Hold{Order: order, line: line, job: job, expires: asked.Add(order.Lease)}
	h.life, h.end = context.WithCancelCause(context.Background())
	return h
}

// Context ends when the job has to. Its cause is an evidence.Interruption, unless the
// submitter has cancelled.
func (h *Hold) Context() context.Context { return h.life }

// Interrupt ends the Context. What is under way can still be recorded.
func (h *Hold) Interrupt(why evidence.Interruption) { h.end(why) }

// Progress has the next request tell of a step.
func (h *Hold) Progress(step string) { h.progress.Store(&step) }

// Keep renews the lease, and calls renewed each time, until the hold is lost or closed.
func (h *Hold) Keep(renewed func()) {
	// A slow answer leaves little of the lease, so the next beat must not wait after it.
	for range time.Tick(h.Lease / beatsPerLease) {
		if _, err := h.take(step{}); err != nil {
			return
		}
		renewed()
	}
}

var errClosed = errors.New("the job has ended")

// take returns nil only if the daemon has taken the step and the lease still runs. After
// any failure it cannot be known what was recorded, so the hold is lost.
func (h *Hold) take(s step) (answer, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost != nil {
		return answer{}, h.lost
	}
	h.steps++
	s.Job, s.Generation, s.Number = h.job, h.Generation, h.steps
	if progress := h.progress.Swap(nil); progress != nil {
		s.Progress = *progress
	}
	asked := time.Now()
	ctx, stop := context.WithDeadline(context.Background(), h.expires)
	defer stop()
	a, err := h.line.ask(ctx, request{Step: &s})

	switch h.expires = asked.Add(h.Lease); {
	case err != nil:
		h.lost = evidence.Interruption(fmt.Sprint("the worker is cut off from the ledger: ", err))
	case a.Refusal != "":
		h.lost = evidence.Interruption("the daemon has fenced the worker: " + a.Refusal)
	case time.Now().After(h.expires): // This process stood still after the answer came.
		h.lost = evidence.Interruption("the worker's lease has run out")
	case s.Finish != nil || s.Release != nil:
		h.lost = errClosed
		h.end(errClosed)
		return a, nil
	case a.Stop == cancel:
		h.end(context.Canceled)
	case a.Stop != "":
		h.end(evidence.ErrInterrupted)
	}
	if h.lost != nil {
		h.end(h.lost)
	}
	return a, h.lost
}

// Finish closes the hold with what e says beyond the records.
func (h *Hold) Finish(e *evidence.Evidence) error {
	_, err := h.take(step{Finish: reportOf(e)})
	return err
}

// Release closes the hold with nothing more to say. Unless an attempt is reserved, the job
// goes to another worker.
func (h *Hold) Release(why string) error {
	_, err := h.take(step{Release: &why})
	return err
}
