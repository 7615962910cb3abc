package keeper

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/time/rate"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	// recordRate is how many pushed records a second are checked for each signer.
	recordRate = 64
	// maxAuthors keeps a filter within what relays take.
	maxAuthors = protocol.MaxMembers + 64
)

func (k *Keeper) rosterAndDelegations() []nostr.Filter {
	return []nostr.Filter{protocol.RosterFilter(k.options.Owner, k.channel), protocol.DelegationFilter(k.options.Owner, k.channel)}
}

// sessionsOf finds the requests, grants and revocations that can still matter.
func (k *Keeper) sessionsOf(authors ...string) nostr.Filter {
	return k.addressed(authors, protocol.MaxLifetime, protocol.KindSession, protocol.KindRevocation)
}

func (k *Keeper) addressed(authors []string, age time.Duration, kinds ...int) nostr.Filter {
	since := nostr.Timestamp(time.Now().Add(-age).Unix())
	return nostr.Filter{Kinds: kinds, Authors: authors, Tags: nostr.TagMap{"p": {string(k.agent)}}, Since: &since}
}

// guests returns the keys besides the owner's that are listened to: the members', and those
// that the owner has given a grant, who can so be told that they are members no longer.
func (k *Keeper) guests() (keys []string) {
	for _, member := range k.memory.members() {
		keys = append(keys, string(member))
	}
	k.mu.Lock()
	for _, p := range k.passes {
		if requester := string(p.grant.Requester); protocol.PublicKey(p.grant.Event.PubKey) == k.options.Owner && !slices.Contains(keys, requester) {
			keys = append(keys, requester)
		}
	}
	k.mu.Unlock()
	keys = slices.DeleteFunc(keys[:min(len(keys), maxAuthors)], func(key string) bool { return key == string(k.options.Owner) })
	slices.Sort(keys)
	return keys
}

// followGuests names its authors, so that an open relay keeps a stranger's flood off the
// connection. Each subscription ends only when the next has begun.
func (k *Keeper) followGuests(ctx context.Context) {
	leave := func() {}
	defer func() { leave() }()
	for ctx.Err() == nil {
		guests := k.guests()
		current, cancel := context.WithCancel(ctx)
		senders := append([]string{string(k.options.Owner)}, guests...)
		frames := k.options.Relay.Subscribe(current, k.addressed(senders, protocol.MaxFrameAge, protocol.KindFrame))
		k.work.Go(func() { k.routeFrames(ctx, frames) })
		if len(guests) > 0 {
			records := k.options.Relay.Subscribe(current, k.sessionsOf(guests...))
			k.work.Go(func() { k.followRecords(records) })
		}
		leave()
		leave = cancel
		for ctx.Err() == nil && slices.Equal(guests, k.guests()) {
			wait(ctx, restPause, k.newGuests)
		}
	}
}

// followRecords takes the stored events that the relay pushes. One that came out of order
// or in a flood is left for a survey to find.
func (k *Keeper) followRecords(events <-chan nostr.Event) {
	allowances := map[string]*rate.Limiter{}
	for event := range events {
		if allowances[event.PubKey] == nil {
			allowances[event.PubKey] = rate.NewLimiter(recordRate, recordRate)
		}
		var err error = protocol.OverRate
		if allowances[event.PubKey].Allow() {
			err = k.take(event)
		}
		_ = k.memory.save() // If it fails, so do the survey and every fresh read.
		newRecord := k.drops.note(err) == nil && (event.Kind == protocol.KindRoster || event.Kind == protocol.KindDelegation)
		if newRecord || errors.Is(err, protocol.OverRate) {
			signal(k.behind)
		}
		if err == nil {
			signal(k.newGuests)
		}
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// wait returns after a pause, or early. It reports whether ctx lasts.
func wait(ctx context.Context, pause time.Duration, early <-chan struct{}) bool {
	select {
	case <-time.After(pause):
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
