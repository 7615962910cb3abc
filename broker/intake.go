package broker

import (
	"context"
	"sync"
	"time"
)

// intake paces the calls of the whole process, from the reading of a body until it is freed.
// A burst then waits in its sockets, and not on the heap. No one actor can take every place.
var intake = pacer{places: make(chan struct{}, maxActorParallel+16), lease: time.Second}

// pacer gives out its places in turn, and never refuses. A call that outlasts the lease goes
// on without its place, so a slow client or a silent provider delays others only that long.
type pacer struct {
	places chan struct{}
	lease  time.Duration
}

// enter also returns when ctx ends. leave may be called more than once.
func (p pacer) enter(ctx context.Context) (leave func()) {
	select {
	case p.places <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-p.places })
	expiry := time.AfterFunc(p.lease, free)
	return func() {
		expiry.Stop()
		free()
	}
}
