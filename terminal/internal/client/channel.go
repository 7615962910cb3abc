package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal/internal/protocol"
)

// channel is one reading of who belongs, and of the sandboxes. Its Standing has no scope.
type channel struct {
	protocol.Standing
	// roots has the newest for each sandbox, by thread.
	roots map[string]protocol.Root
}

func (c *Client) readChannel(ctx context.Context) (*channel, error) {
	events, err := c.relay.Query(ctx, protocol.RootsFilter(c.agent))
	if err != nil {
		return nil, err
	}
	roots, err := genuine(events, protocol.ReadRoot)
	if err != nil {
		return nil, err
	}
	ch := &channel{roots: map[string]protocol.Root{}}
	for _, root := range roots {
		ch.Owner = cmp.Or(ch.Owner, root.Owner)
		ch.roots[root.Scope.Thread] = root
	}
	// While no sandbox runs, nothing names the owner. Another key's records do no harm.
	ch.Owner = cmp.Or(ch.Owner, c.key.Public())

	if events, err = c.relay.Query(ctx, protocol.RosterFilter(ch.Owner, c.channel), protocol.DelegationFilter(ch.Owner, c.channel)); err != nil {
		return nil, err
	}
	rosters, err := genuine(events, protocol.ReadRoster)
	if err != nil {
		return nil, err
	}
	if len(rosters) > 0 {
		ch.Roster = rosters[0]
	}
	ch.Delegations, err = genuine(events, protocol.ReadDelegation)
	return ch, err
}

// genuine returns, newest first, the newest event at each address that read accepts. To
// pass over one from the future would be to go by an older one, so that fails.
func genuine[T any](events []nostr.Event, read func(nostr.Event, time.Time) (T, error)) ([]T, error) {
	slices.SortFunc(events, newestFirst)
	var all []T
	seen := map[string]bool{}
	for _, event := range events {
		record, err := read(event, time.Now())
		if errors.Is(err, protocol.Future) {
			return nil, problem.Refused("a record is dated after this machine's clock").Hint("set the clocks of the owner's, the daemon's and this machine")
		}
		if address := event.PubKey + event.Tags.GetD(); err == nil && !seen[address] {
			all, seen[address] = append(all, record), true
		}
	}
	return all, nil
}

func newestFirst(a, b nostr.Event) int {
	return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(a.ID, b.ID))
}

// readAsOwner is readChannel for what only the owner's signature can do.
func (c *Client) readAsOwner(ctx context.Context) (*channel, error) {
	ch, err := c.readChannel(ctx)
	if err == nil && ch.Owner != c.key.Public() {
		return nil, problem.Refused("only the owner can do this, and %s is not the owner's key", c.keyFile).Hint("the owner is %s", ch.Owner.Npub())
	}
	return ch, err
}

func (ch *channel) in(scope protocol.Scope) protocol.Standing {
	standing := ch.Standing
	standing.Scope = scope
	return standing
}

func (ch *channel) delegation(gateway protocol.PublicKey) protocol.Delegation {
	for _, d := range ch.Delegations {
		if d.Gateway == gateway {
			return d
		}
	}
	return protocol.Delegation{}
}

// cured adds to a refusal what its requester can do about it.
func cured(refusal error, requester protocol.PublicKey) error {
	err := problem.Refused("%w", refusal)
	switch {
	case errors.Is(refusal, protocol.NoRoster):
		return err.Hint("the owner begins one with `sequester terminal members init`")
	case errors.Is(refusal, protocol.NotMember):
		return err.Hint("the owner can run `sequester terminal members add %s`", requester.Npub())
	case errors.Is(refusal, protocol.NotDelegated):
		return err.Hint("the owner can run `sequester terminal members delegate %s`", requester.Npub())
	}
	return err.Hint(askAgain)
}

const askAgain = "ask again with `sequester terminal request SANDBOX`"
