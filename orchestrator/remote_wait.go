package orchestrator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

var errDaemonHasLedger = errors.New("a daemon has the ledger")

// openUnlessServed is journal.Open, but stops waiting once a daemon turns out to have the
// ledger, since a daemon's turn does not end.
func openUnlessServed(ctx context.Context, state home.State, onWait func()) (*journal.Journal, error) {
	ctx, stop := context.WithCancelCause(ctx)
	var lookout sync.WaitGroup
	j, err := journal.Open(ctx, state, func() {
		lookout.Go(func() { stop(awaitDaemon(ctx, onWait)) })
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop(nil)
	lookout.Wait()
	if err == nil {
		fileInterrupted(j)
	}
	return j, err
}

// awaitDaemon calls onWait, if that is set, unless the daemon is there at once.
func awaitDaemon(ctx context.Context, onWait func()) error {
	const interval, answerTime = 250 * time.Millisecond, 2 * time.Second
	for {
		asking, cancel := context.WithTimeout(ctx, answerTime)
		served := isServed(asking)
		cancel()
		if served {
			return problem.Refused("%w", errDaemonHasLedger).
				Hint("if it has only just started, run the command again; otherwise this command needs the daemon stopped")
		}
		if onWait != nil {
			onWait()
			onWait = nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
}

// isServed reports whether a daemon answers on the state folder's socket, and means to go on.
func isServed(ctx context.Context) bool {
	c, err := client.FindLocal(ctx)
	if c == nil {
		return errors.Is(err, client.ErrStranger)
	}
	defer c.Close()
	info, err := c.Info(ctx)
	return err == nil && !info.Draining
}
