package client

import (
	"context"
	"slices"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal/internal/protocol"
)

// Members is the roster.
type Members struct {
	Members []Member `json:"members"`
}

// Member is one key of the roster.
type Member struct {
	Key string `json:"key"`
	// Role is owner, agent, gateway (who may ask) or member (who may not).
	Role           string    `json:"role"`
	DelegatedUntil time.Time `json:"delegated_until,omitzero"`
}

// Members reads the roster.
func (c *Client) Members(ctx context.Context) (*Members, error) {
	ch, err := c.readChannel(ctx)
	if err != nil {
		return nil, err
	}
	if ch.Roster.Event.ID == "" && len(ch.roots) == 0 {
		return nil, problem.Refused("this key has signed no roster, and no running sandbox names another owner").
			Hint("the owner begins one with `sequester terminal members init`")
	} else if ch.Roster.Event.ID == "" {
		return nil, cured(protocol.NoRoster, "")
	}
	return c.members(ch), nil
}

func (c *Client) members(ch *channel) *Members {
	list := &Members{}
	for _, key := range ch.Roster.Members {
		member := Member{Key: key.Npub(), Role: "member"}
		switch delegation := ch.delegation(key); {
		case key == ch.Owner:
			member.Role = "owner"
		case key == c.agent:
			member.Role = "agent"
		case delegation.Live(time.Now()):
			member.Role, member.DelegatedUntil = "gateway", delegation.ExpiresAt
		}
		list.Members = append(list.Members, member)
	}
	return list
}

// InitMembers begins a roster of the owner and the agent, or publishes again the one there is.
func (c *Client) InitMembers(ctx context.Context) (*Members, error) {
	return c.edit(ctx, true, func(ch *channel) error { return c.signRoster(ctx, ch, ch.Roster.Members) })
}

// AddMember lets a key in. It cannot ask until it is delegated.
func (c *Client) AddMember(ctx context.Context, key string) (*Members, error) {
	return c.editMember(ctx, key, func(ch *channel, member protocol.PublicKey) error {
		return c.signRoster(ctx, ch, append(ch.Roster.Members, member))
	})
}

// RemoveMember also withdraws a delegation, which would else come back with the member.
func (c *Client) RemoveMember(ctx context.Context, key string) (*Members, error) {
	return c.editMember(ctx, key, func(ch *channel, member protocol.PublicKey) error {
		if !ch.Roster.Has(member) {
			return notMember(member)
		}
		others := slices.DeleteFunc(ch.Roster.Members, func(k protocol.PublicKey) bool { return k == member })
		if err := c.signRoster(ctx, ch, others); err != nil {
			return err
		}
		return c.signDelegation(ctx, ch, member, time.Time{})
	})
}

// Delegate lets a member ask for terminals until a time. The zero time withdraws that.
func (c *Client) Delegate(ctx context.Context, key string, until time.Time) (*Members, error) {
	return c.editMember(ctx, key, func(ch *channel, member protocol.PublicKey) error {
		if !ch.Roster.Has(member) {
			return notMember(member)
		}
		return c.signDelegation(ctx, ch, member, until)
	})
}

func notMember(key protocol.PublicKey) error {
	return problem.Input("%s is not a member", key.Npub()).Hint("`sequester terminal members` lists them, and `members add` adds one")
}

func (c *Client) editMember(ctx context.Context, key string, change func(*channel, protocol.PublicKey) error) (*Members, error) {
	member, err := protocol.ParsePublicKey(key)
	if err != nil {
		return nil, err
	}
	if member == c.key.Public() || member == c.agent {
		return nil, problem.Input("this key is your own or the agent's").Hint("the owner and the agent are always members, and are never delegated")
	}
	return c.edit(ctx, false, func(ch *channel) error { return change(ch, member) })
}

// edit starts from the newer of the relay's roster and the one that this machine last saw.
// No roster at all may be the relay's lie, so only one who is beginning goes on without.
func (c *Client) edit(ctx context.Context, beginning bool, change func(*channel) error) (*Members, error) {
	unlock, err := c.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	ch, err := c.readAsOwner(ctx)
	if err != nil {
		return nil, err
	}
	last, err := c.lastRoster()
	if err != nil {
		return nil, err
	}
	if protocol.Newer(last.Event, ch.Roster.Event) {
		ch.Roster = last
	}
	if ch.Roster.Event.ID != "" {
		err = c.keepRoster(ch.Roster)
	} else if !beginning {
		err = problem.Refused("the relay shows no roster, and this machine remembers none").
			Hint("if there has never been one, run `sequester terminal members init`")
	}
	if err != nil {
		return nil, err
	}
	if err := change(ch); err != nil {
		return nil, err
	}
	return c.members(ch), nil
}

func (c *Client) signRoster(ctx context.Context, ch *channel, members []protocol.PublicKey) error {
	date, err := protocol.DateAfter(ctx, ch.Roster.Event.CreatedAt)
	if err != nil {
		return err
	}
	if ch.Roster, err = protocol.NewRoster(c.key, c.channel, append(members, ch.Owner, c.agent), date); err != nil {
		return err
	}
	if err := c.store(ctx, ch.Roster.Event); err != nil {
		return err
	}
	return c.keepRoster(ch.Roster)
}

func (c *Client) signDelegation(ctx context.Context, ch *channel, gateway protocol.PublicKey, until time.Time) error {
	date, err := protocol.DateAfter(ctx, ch.delegation(gateway).Event.CreatedAt)
	if err != nil {
		return err
	}
	delegation, err := protocol.NewDelegation(c.key, c.channel, gateway, until, date)
	if err != nil {
		return err
	}
	ch.Delegations = slices.Insert(ch.Delegations, 0, delegation)
	return c.store(ctx, delegation.Event)
}
