package keeper

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/time/rate"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	// maxRequests bounds the pending requests of one requester.
	maxRequests = 16
	// maxMemberGrants bounds the grants of one member who is not the owner. They are kept
	// only so that whoever attaches with one can be told that it is worthless.
	maxMemberGrants = 4
	// maxSurveyed bounds each of a survey's answers.
	maxSurveyed = 512
	// surveyPause is the least time between two surveys.
	surveyPause = 250 * time.Millisecond
)

// keepSurveying makes up for whatever a subscription has missed.
func (k *Keeper) keepSurveying(ctx context.Context) {
	for {
		err := k.survey(ctx)
		if ctx.Err() != nil {
			return
		}
		k.noteFault(err)
		pause := restPause
		if err != nil {
			pause = retryPause
		}
		if !wait(ctx, surveyPause, nil) || !wait(ctx, pause, k.behind) {
			return
		}
	}
}

func (k *Keeper) noteFault(err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil && k.fault == nil {
		k.options.Log.Warn("no terminal can open", "error", err)
	} else if err == nil && k.fault != nil {
		k.options.Log.Info("terminals can open again")
	}
	k.fault = err
}

// survey counts no drops, as it meets the same events time after time.
func (k *Keeper) survey(ctx context.Context) error {
	k.forget()
	takeAll := func(filters ...nostr.Filter) error {
		events, err := k.options.Relay.Query(ctx, filters...)
		for _, event := range events {
			_ = k.take(event)
		}
		return errors.Join(err, k.memory.save())
	}
	defer signal(k.newGuests)
	if err := takeAll(k.rosterAndDelegations()...); err != nil {
		return err
	}
	// The owner has a query of its own, out of which no member can crowd it.
	for _, authors := range [][]string{{string(k.options.Owner)}, k.guests()} {
		if filter := k.sessionsOf(authors...); len(authors) > 0 {
			filter.Limit = maxSurveyed
			if err := takeAll(filter); err != nil {
				return err
			}
		}
	}
	return nil
}

// take checks and notes a stored event of the owner's or a member's.
func (k *Keeper) take(event nostr.Event) error {
	if event.Kind != protocol.KindSession {
		return k.memory.learn(event, time.Now())
	}
	k.mu.Lock()
	p := k.passes[event.ID]
	known := same(event, k.requests[event.ID].Event) || p != nil && same(event, p.grant.Event)
	k.mu.Unlock()
	switch stage := protocol.StageOf(event); {
	case known:
		return protocol.Repeated
	case stage == protocol.Requested:
		return k.takeRequest(event)
	case stage == protocol.Granted:
		return k.takeGrant(event)
	}
	return protocol.Malformed
}

func (k *Keeper) takeRequest(event nostr.Event) error {
	request, err := protocol.ReadRequest(event, time.Now())
	if err != nil {
		return err
	}
	if !k.isPending(request) {
		return protocol.Misaddressed
	}
	k.forget()
	k.mu.Lock()
	defer k.mu.Unlock()
	if count(k.requests, func(r protocol.Request) bool { return r.Requester == request.Requester }) >= maxRequests {
		return protocol.OverRate
	}
	k.requests[event.ID] = request
	return nil
}

// takeGrant leaves it to a fresh read to say whether the grant holds.
func (k *Keeper) takeGrant(event nostr.Event) error {
	grant, err := protocol.ReadGrant(event, time.Now())
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	signed := count(k.passes, func(p *pass) bool { return p.grant.Event.PubKey == event.PubKey })
	switch {
	case grant.Scope.Agent != k.agent:
		return protocol.Misaddressed
	case k.passes[event.ID] != nil:
		return protocol.Repeated
	case signed >= maxMemberGrants && protocol.PublicKey(event.PubKey) != k.options.Owner:
		return protocol.OverRate
	}
	k.passes[event.ID] = &pass{grant: grant, knocks: rate.NewLimiter(knockRate, knockRate)}
	return nil
}

// isPending reports whether a request may be put to the owner, and has had no terminal.
func (k *Keeper) isPending(request protocol.Request) bool {
	k.mu.Lock()
	t, spent := k.threads[request.Scope.Thread], k.spent(request.Event.ID)
	k.mu.Unlock()
	return t != nil && !spent && k.memory.mayAsk(t.root.Scope, request) == nil
}

// forget lets go of the requests that are no longer pending, and of grants that are long over.
func (k *Keeper) forget() {
	k.mu.Lock()
	// An older grant for the same request may last longer, and must stay replaced.
	maps.DeleteFunc(k.passes, func(_ string, p *pass) bool {
		return p.session == nil && time.Since(p.grant.ExpiresAt) > protocol.MaxLifetime
	})
	requests := slices.Collect(maps.Values(k.requests))
	k.mu.Unlock()
	for _, request := range requests {
		if !k.isPending(request) {
			k.mu.Lock()
			delete(k.requests, request.Event.ID)
			k.mu.Unlock()
		}
	}
}

func count[V any](m map[string]V, counts func(V) bool) (n int) {
	for _, value := range m {
		if counts(value) {
			n++
		}
	}
	return n
}
