package broker

import (
	"context"
	"sync"
	"time"
)

// intake paces the calls of the whole process, from the reading of a body until it is freed.
// A burst then waits in its sockets, and not on the heap. No one actor can take every place.
var intake = newPacer(maxActorParallel+16, 100*time.Millisecond)

// pacer has a number of places, and never refuses. If none comes free within its patience,
// the first in line goes on without one: a client that stalls cannot stop the others.
type pacer struct {
	first, places chan struct{}
	patience      time.Duration
}

func newPacer(places int, patience time.Duration) *pacer {
	return &pacer{first: make(chan struct{}, 1), places: make(chan struct{}, places), patience: patience}
}

// enter also returns when ctx ends. leave may be called more than once.
func (p *pacer) enter(ctx context.Context) (leave func()) {
	select {
	case p.first <- struct{}{}:
		defer func() { <-p.first }()
	case <-ctx.Done():
		return func() {}
	}
	select {
	case p.places <- struct{}{}:
		return sync.OnceFunc(func() { <-p.places })
	case <-time.After(p.patience):
	case <-ctx.Done():
	}
	return func() {}
}
