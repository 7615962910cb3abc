package keeper

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	// lease is how long a fresh read vouches for a grant, from the moment of asking. It
	// leaves half a second of the promised two for the shell's processes to end.
	lease = 1500 * time.Millisecond
	// readPause is the time from one fresh read to the next.
	readPause = 400 * time.Millisecond
)

// readFresh returns the request, if the relay promptly shows all that the grant rests on,
// and the grant holds by that and by all that was seen before.
func (k *Keeper) readFresh(ctx context.Context, scope protocol.Scope, grant protocol.Grant) (protocol.Request, error) {
	timed, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	events, err := k.options.Relay.Query(timed, k.groundsOf(grant)...)
	if ctx.Err() != nil {
		return protocol.Request{}, context.Cause(ctx)
	} else if err != nil {
		return protocol.Request{}, fmt.Errorf("%w: %w", unread, err)
	}

	found := k.sift(events, grant)
	if err := k.memory.save(); err != nil {
		return protocol.Request{}, err
	}
	switch {
	case !time.Now().Before(grant.ExpiresAt):
		return protocol.Request{}, protocol.Expired
	case k.memory.revoked(grant) || k.replaced(grant):
		return protocol.Request{}, protocol.Revoked
	case found.request.Event.ID == "" || !found.grant:
		return protocol.Request{}, fmt.Errorf("%w: it shows no request or no grant", unread)
	}
	switch err := k.memory.authorize(scope, found.request, grant); {
	case err != nil:
		return protocol.Request{}, err
	case !found.roster || !found.delegation && grant.Requester != k.options.Owner:
		return protocol.Request{}, fmt.Errorf("%w: it shows no roster or no delegation", unread)
	case found.future:
		return protocol.Request{}, fmt.Errorf("%w: a record of the owner's is dated after this machine's clock", unread)
	case timed.Err() != nil:
		return protocol.Request{}, fmt.Errorf("%w: it was too slow", unread)
	}
	return found.request, nil
}

// groundsOf finds what one grant rests on, and nothing of another gateway's. Relays cut each
// filter's answer short, so the requester shares none with the owner's revocations.
func (k *Keeper) groundsOf(grant protocol.Grant) nostr.Filters {
	ids := []string{grant.RequestID, grant.Event.ID}
	delegation := protocol.DelegationFilter(k.options.Owner, k.channel)
	delegation.Tags["p"] = []string{string(grant.Requester)}
	filters := nostr.Filters{{IDs: ids}, protocol.RosterFilter(k.options.Owner, k.channel), delegation}
	for _, signer := range []protocol.PublicKey{k.options.Owner, grant.Requester} {
		revocations := protocol.RevocationFilter(k.agent, signer)
		revocations.Tags["e"] = ids
		filters = append(filters, revocations)
	}
	return filters
}

// findings are the sound events of one answer.
type findings struct {
	request                   protocol.Request
	grant, roster, delegation bool
	// future is set if the owner has said something that cannot be read yet.
	future bool
}

func (k *Keeper) sift(events []nostr.Event, grant protocol.Grant) (found findings) {
	for _, event := range events {
		switch event.ID {
		case grant.Event.ID:
			found.grant = found.grant || same(event, grant.Event)
		case grant.RequestID:
			if request, err := protocol.ReadRequest(event, time.Now()); k.drops.note(err) == nil {
				found.request = request
			}
		default:
			err := k.drops.note(k.memory.learn(event, time.Now()))
			found.future = found.future || errors.Is(err, protocol.Future)
			// An answer may be overtaken by a newer record on its way, and that one then counts.
			if err == nil || errors.Is(err, protocol.Stale) {
				found.roster = found.roster || event.Kind == protocol.KindRoster
				found.delegation = found.delegation || event.Kind == protocol.KindDelegation
			}
		}
	}
	return found
}

// replaced reports whether the signer of a grant has signed a newer one for its request.
func (k *Keeper) replaced(grant protocol.Grant) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return count(k.passes, func(p *pass) bool {
		return p.grant.RequestID == grant.RequestID && p.grant.Event.PubKey == grant.Event.PubKey && protocol.Newer(p.grant.Event, grant.Event)
	}) > 0
}

// watch returns as soon as a grant may no longer hold. It was last asked after at the given time.
func (k *Keeper) watch(ctx context.Context, s *session, request protocol.Request, asked time.Time) error {
	// A timer ends the lease, so that nothing that hangs can lengthen it.
	lapse := time.AfterFunc(time.Until(asked.Add(lease)), func() { s.end(fmt.Errorf("%w: it was too slow", unread)) })
	defer lapse.Stop()
	next := time.NewTimer(readPause)
	defer next.Stop()
	for {
		changed := k.memory.change()
		if err := k.memory.authorize(s.thread.root.Scope, request, s.grant); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-next.C:
			asked = time.Now()
			if _, err := k.readFresh(ctx, s.thread.root.Scope, s.grant); err != nil {
				return err
			}
			lapse.Reset(time.Until(asked.Add(lease)))
			next.Reset(time.Until(asked.Add(readPause)))
		}
	}
}
