package journal

import (
	"context"
	"sync"

	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// TakeTurn waits until no other job has e's content or lineage, and keeps both until
// done is called. A job that waited can then be answered by the other's verdict, and
// no cap can be passed by attempts that began together.
func (j *Journal) TakeTurn(ctx context.Context, e *evidence.Evidence, onWait func()) (done func(), err error) {
	return j.turns.take(ctx, onWait, contentPrefix+e.Candidate.Content, lineagePrefix+j.identify(e.Lineage).ID)
}

// turns is a set of named locks.
type turns struct {
	mu   sync.Mutex
	held map[string]chan struct{} // closed when its holder is done
}

// take holds all of the names or none, so two takers cannot deadlock.
func (t *turns) take(ctx context.Context, onWait func(), names ...string) (done func(), err error) {
	mine := make(chan struct{})
	for busy := t.try(mine, names); busy != nil; busy = t.try(mine, names) {
		onWait()
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, name := range names {
			delete(t.held, name)
		}
		close(mine)
	}, nil
}

// try returns nil if it took the names, or else what to wait for.
func (t *turns) try(mine chan struct{}, names []string) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range names {
		if busy := t.held[name]; busy != nil {
			return busy
		}
	}
	if t.held == nil {
		t.held = map[string]chan struct{}{}
	}
	for _, name := range names {
		t.held[name] = mine
	}
	return nil
}
