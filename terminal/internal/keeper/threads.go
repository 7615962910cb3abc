package keeper

import (
	"context"
	"slices"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	// retryPause follows a failure of the relay, and restPause a success.
	retryPause, restPause = time.Second, 10 * time.Second
	// farewell bounds a last word to the relay.
	farewell = 2 * time.Second
)

// A thread is a live sandbox whose root has been signed.
type thread struct {
	Sandbox
	root protocol.Root
}

func (t *thread) ended() bool {
	select {
	case <-t.Done:
		return true
	default:
		return false
	}
}

// followSandboxes gives each sandbox a thread, until ctx ends.
func (k *Keeper) followSandboxes(ctx context.Context) {
	var known []Sandbox
	for {
		live, changed := k.options.Sandboxes()
		for _, sandbox := range live {
			if !slices.ContainsFunc(known, func(s Sandbox) bool { return s.Identity == sandbox.Identity }) {
				k.work.Go(func() { k.keepThread(ctx, &thread{Sandbox: sandbox}) })
			}
		}
		known = live
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// keepThread sees that the relay has a sandbox's root for as long as the sandbox lives.
func (k *Keeper) keepThread(ctx context.Context, t *thread) {
	defer k.withdraw(ctx, t)
	for {
		pause := restPause
		if k.offer(ctx, t) != nil { // The survey tells of a relay that fails.
			pause = retryPause
		}
		if !wait(ctx, pause, t.Done) || t.ended() {
			return
		}
	}
}

func (k *Keeper) offer(ctx context.Context, t *thread) error {
	events, err := k.options.Relay.Query(ctx, protocol.RootFilter(k.agent, t.Name))
	if err != nil || slices.ContainsFunc(events, func(e nostr.Event) bool { return same(e, t.root.Event) }) {
		return err
	}
	if t.root.Event.ID == "" {
		if t.root, err = k.rootAfter(ctx, t.Name, events); err != nil {
			return err
		}
		k.mu.Lock()
		k.threads[t.root.Scope.Thread] = t
		k.mu.Unlock()
	}
	return k.options.Relay.Publish(ctx, t.root.Event)
}

// rootAfter signs a root that replaces those of earlier sandboxes of the name.
func (k *Keeper) rootAfter(ctx context.Context, name string, earlier []nostr.Event) (protocol.Root, error) {
	var previous nostr.Timestamp
	for _, event := range earlier {
		if _, err := protocol.ReadRoot(event, time.Now()); k.drops.note(err) == nil {
			previous = max(previous, event.CreatedAt)
		}
	}
	date, err := protocol.DateAfter(ctx, previous)
	if err != nil {
		return protocol.Root{}, err
	}
	return protocol.NewRoot(k.options.Key, k.options.Owner, name, date)
}

// withdraw deletes a root, lest someone ask for a sandbox that has ended.
func (k *Keeper) withdraw(ctx context.Context, t *thread) {
	if t.root.Event.ID == "" {
		return
	}
	k.mu.Lock()
	delete(k.threads, t.root.Scope.Thread)
	k.mu.Unlock()
	if deletion, err := t.root.Deletion(k.options.Key, time.Now()); err == nil {
		k.sayLast(ctx, deletion)
	}
}

// sayLast publishes an event on which nothing depends, even if ctx has ended.
func (k *Keeper) sayLast(ctx context.Context, event nostr.Event) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	if k.options.Relay.Publish(ctx, event) != nil {
		k.drops.add(protocol.Unsent, 1)
	}
}
