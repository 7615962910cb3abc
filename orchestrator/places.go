package orchestrator

import "context"

// places lets only so many do something at once. A nil one lets all.
type places chan struct{}

// enter waits for a place, and fails only with the cause of ctx.
func (p places) enter(ctx context.Context) (leave func(), err error) {
	if p == nil {
		return func() {}, nil
	}
	select {
	case p <- struct{}{}:
		return p.leave, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// tryEnter takes a place if one is free.
func (p places) tryEnter() bool {
	select {
	case p <- struct{}{}:
		return true
	default:
		return false
	}
}

func (p places) leave() { <-p }
