package orchestrator

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// headStart opens the runtime and starts the sandbox while git is read. Nothing
// runs in that sandbox until the job is admitted. Each function waits for its
// result, and may be called again.
type headStart struct {
	runtime func() (*runtimes.Runtime, error) // gives nil unless the Task Host is an outside one
	cell    func() (*cell, error)             // nil until it is launched
	cancel  context.CancelFunc
}

func inBackground[T any](work func() (T, error)) func() (T, error) {
	result := sync.OnceValues(func() (_ T, err error) {
		defer contain(&err)
		return work()
	})
	go result() //nolint:errcheck // Whoever waits for it gets the error.
	return result
}

// openInBackground gives the ledger the same head start. Whatever matters is
// durable by the time that it is closed.
func openInBackground(ctx context.Context, state home.State, onWait func()) (opened func() (*journal.Journal, error), closeJournal func()) {
	ctx, cancel := context.WithCancel(ctx)
	opened = inBackground(func() (*journal.Journal, error) { return openUnlessServed(ctx, state, onWait) })
	return opened, func() {
		cancel()
		if j, err := opened(); err == nil {
			_ = j.Close()
		}
	}
}

func (j *job) openEarly(ctx context.Context) {
	j.early.runtime = inBackground(func() (*runtimes.Runtime, error) {
		if model := j.settings.Model; model == nil || model.Outside == nil || j.goesToWorker() {
			return nil, nil
		}
		return openRuntime(ctx, j.state, j.settings)
	})
}

func (j *job) launchEarly(ctx context.Context) {
	j.early.cell = inBackground(func() (*cell, error) {
		boundary, err := j.furnish()
		if err == nil {
			err = j.reserveShell(&boundary)
		}
		if err != nil {
			return nil, err
		}
		return j.besideLedger(func() (*cell, error) {
			return launchCell(ctx, j.settings, j.workspace, j.packetDir, boundary)
		})
	})
}

// besideLedger launches while the ledger opens. A wait for another process must not
// use up the sandbox's time, so after one it launches afresh.
func (e engine) besideLedger(launch func() (*cell, error)) (*cell, error) {
	const patience = 250 * time.Millisecond
	opened := make(chan struct{})
	go func() {
		defer close(opened)
		_, _ = e.journal() // The job meets a failure itself.
	}()
	c, err := launch()
	if err != nil {
		return nil, err
	}
	select {
	case <-opened:
		return c, nil
	case <-time.After(patience):
	}
	dropped := errors.Join(c.close(), os.Remove(c.contextDir))
	if _, err := e.journal(); err != nil || dropped != nil {
		return nil, errors.Join(dropped, err)
	}
	return launch()
}

// close ends what was started, used or not.
func (h headStart) close() {
	h.cancel()
	if h.cell != nil {
		if c, err := h.cell(); err == nil {
			_ = c.close()
		}
	}
	if runtime, _ := h.runtime(); runtime != nil {
		runtime.Close()
	}
}
