package orchestrator

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

var errDaemonHasLedger = errors.New("a daemon has the ledger")

// unlessServed calls use, which waits for the ledger in dir, but ends that wait once a
// daemon turns out to have the ledger, since a daemon's turn does not end. Every command
// waits this way: one may have looked for a daemon just before it began to listen.
func unlessServed[T any](ctx context.Context, dir string, onWait func(), use func(context.Context, ledger.Options) (T, error)) (T, error) {
	ctx, stop := context.WithCancelCause(ctx)
	var lookout sync.WaitGroup
	result, err := use(ctx, ledger.Options{Dir: dir, OnWait: sync.OnceFunc(func() {
		lookout.Go(func() { stop(awaitDaemon(ctx, dir, onWait)) })
	})})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop(nil)
	lookout.Wait()
	return result, err
}

func (o LedgerOptions) openLedger(ctx context.Context, dir string) (*ledger.Ledger, error) {
	return unlessServed(ctx, dir, o.OnWait, ledger.Open)
}

func openUnlessServed(ctx context.Context, state home.State, onWait func()) (*journal.Journal, error) {
	j, err := unlessServed(ctx, state.Ledger(), onWait, func(ctx context.Context, waiting ledger.Options) (*journal.Journal, error) {
		return journal.Open(ctx, state, waiting.OnWait)
	})
	if err == nil {
		fileInterrupted(j)
	}
	return j, err
}

// awaitDaemon calls onWait, if that is set, unless the daemon is there at once.
func awaitDaemon(ctx context.Context, dir string, onWait func()) error {
	const interval, answerTime = 250 * time.Millisecond, 2 * time.Second
	for {
		asking, cancel := context.WithTimeout(ctx, answerTime)
		err := checkUnserved(asking, dir)
		cancel()
		if err != nil {
			return err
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

// checkUnserved fails if dir is the ledger of a state folder whose daemon means to go on.
func checkUnserved(ctx context.Context, dir string) error {
	state := home.State(filepath.Join(dir, ".."))
	if !inside(dir, state.Ledger()) {
		return nil
	}
	stayed := state.DaemonStays()
	c, err := client.FindLocal(ctx, state)
	served := errors.Is(err, client.ErrStranger)
	if c != nil {
		defer c.Close()
		info, err := c.Info(ctx)
		served = err == nil && !info.Draining
	}
	switch {
	case served:
		return problem.Refused("%w", errDaemonHasLedger).
			Hint("if it has only just started, run the command again; otherwise this command needs the daemon stopped")
	case c == nil && ctx.Err() == nil && stayed && state.DaemonStays():
		return problem.Refused("the daemon that has the ledger cannot be reached at %s", state.Socket()).
			Hint("its socket may have been removed; restart it")
	}
	return nil
}
