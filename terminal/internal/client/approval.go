package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal/internal/protocol"
)

// Request asks for one terminal into the sandbox of a name, to end within lifetime from now.
func (c *Client) Request(ctx context.Context, sandbox string, lifetime time.Duration) (*Session, error) {
	ch, err := c.readChannel(ctx)
	if err != nil {
		return nil, err
	}
	for _, root := range ch.roots {
		if !root.Is(c.agent, sandbox) {
			continue
		}
		now := time.Now()
		request, err := protocol.NewRequest(c.key, root.Scope, now.Add(lifetime), now)
		if err != nil {
			return nil, err
		}
		if err := ch.in(root.Scope).MayAsk(request, now); err != nil {
			return nil, cured(err, c.key.Public())
		}
		if err := c.store(ctx, request.Event); err != nil {
			return nil, err
		}
		told := c.describe(ch, &session{Terms: request.Terms, request: request})
		told.Sandbox = sandbox
		return told, nil
	}
	return nil, problem.Input("the agent %s has announced no sandbox named %q", c.agent.Npub(), sandbox).
		Hint("give a bot's name, run-ID or a job's id; `sequester terminal status` lists them, and the address, on the daemon's machine")
}

// Approval is what the owner says of a request.
type Approval struct {
	Session string
	// Requester and Sandbox, where set, must be those of the request.
	Requester, Sandbox string
	// Lifetime can shorten the grant.
	Lifetime time.Duration
	// Confirm sees the very terms that will be signed, unless it fails.
	Confirm func(*Session) error
}

// Approve signs a grant for a pending request.
func (c *Client) Approve(ctx context.Context, approval Approval) (*Session, error) {
	if approval.Lifetime < time.Second {
		return nil, problem.Input("a grant must last a second or more")
	}
	ch, s, err := c.findPending(ctx, approval)
	if err != nil {
		return nil, err
	}
	if sooner := time.Now().Add(approval.Lifetime).Truncate(time.Second); sooner.Before(s.ExpiresAt) {
		s.ExpiresAt = sooner
	}
	terms := c.describe(ch, s)
	switch {
	case terms.Sandbox == "":
		return nil, problem.Refused("the agent has not told this owner which sandbox that is").Hint(askAgain)
	case approval.Sandbox != "" && approval.Sandbox != terms.Sandbox:
		return nil, problem.Refused("the request is for the sandbox %q, not %q", terms.Sandbox, approval.Sandbox)
	}
	if err := approval.Confirm(terms); err != nil {
		return nil, err
	}
	// The owner may have thought for a while.
	ch, still, err := c.findPending(ctx, approval)
	switch {
	case err != nil:
		return nil, err
	case still.request.Event.ID != s.request.Event.ID:
		return nil, problem.Refused("the request has changed since it was shown, and nothing was signed").Hint("approve again to see it")
	case time.Until(s.ExpiresAt) <= 0:
		return nil, problem.Refused("the time that was shown has passed, and nothing was signed").Hint("approve again")
	}
	if s.grant, err = protocol.NewGrant(c.key, s.request, s.ExpiresAt, time.Now()); err != nil {
		return nil, err
	}
	if err := c.store(ctx, s.grant.Event); err != nil {
		return nil, err
	}
	return c.describe(ch, s), nil
}

func (c *Client) findPending(ctx context.Context, approval Approval) (*channel, *session, error) {
	var requester protocol.PublicKey
	ch, err := c.readAsOwner(ctx)
	if err == nil && approval.Requester != "" {
		requester, err = protocol.ParsePublicKey(approval.Requester)
	}
	if err != nil {
		return nil, nil, err
	}
	found, err := c.find(ctx, ch, approval.Session, requester)
	if err != nil {
		return nil, nil, err
	}
	if len(found) > 1 {
		return nil, nil, problem.Refused("%d members have used this session's id", len(found)).Hint("deny it, and have the right one ask again")
	}
	if state, why := ch.judge(found[0]); why != nil {
		return nil, nil, cured(why, found[0].Requester)
	} else if state != Pending {
		return nil, nil, problem.Refused("this request is approved already")
	}
	return ch, found[0], nil
}

// Deny is Revoke, for the owner alone.
func (c *Client) Deny(ctx context.Context, id string) (*Session, error) {
	ch, err := c.readAsOwner(ctx)
	if err != nil {
		return nil, err
	}
	return c.revoke(ctx, ch, id, "")
}

// Revoke takes back a session's request and its grant. A requester can revoke only its own.
func (c *Client) Revoke(ctx context.Context, id string) (*Session, error) {
	ch, err := c.readChannel(ctx)
	if err != nil {
		return nil, err
	}
	if ch.Owner == c.key.Public() {
		return c.revoke(ctx, ch, id, "")
	}
	return c.revoke(ctx, ch, id, c.key.Public())
}

// revoke names the request too, which would look pending once the relay had deleted the grant.
func (c *Client) revoke(ctx context.Context, ch *channel, id string, requester protocol.PublicKey) (*Session, error) {
	found, err := c.findToRevoke(ctx, ch, id, requester)
	if err != nil {
		return nil, err
	}
	for _, s := range found {
		done := map[string]bool{"": true}
		for _, target := range []string{s.grant.Event.ID, s.accepted.Grant.Event.ID, s.request.Event.ID, s.grant.RequestID} {
			if !done[target] {
				done[target], err = true, errors.Join(err, c.takeBack(ctx, ch, s.Scope, target))
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return c.describe(ch, found[0]), nil
}

// findToRevoke looks for a grant among events that no member can add to, or a flood of a
// gateway's could keep its own terminal from being revoked.
func (c *Client) findToRevoke(ctx context.Context, ch *channel, id string, requester protocol.PublicKey) ([]*session, error) {
	id, err := ParseSession(id)
	if err != nil {
		return nil, err
	}
	found, err := c.readSessionsOf(ctx, ch, id, nil)
	found = slices.DeleteFunc(found, func(s *session) bool { return requester != "" && s.Requester != requester })
	if err != nil || len(found) > 0 {
		return found, err
	}
	return c.find(ctx, ch, id, requester)
}

func (c *Client) takeBack(ctx context.Context, ch *channel, scope protocol.Scope, target string) error {
	revocation, err := protocol.NewRevocation(c.key, scope, target, time.Now())
	if err != nil {
		return err
	}
	ch.Revocations = append(ch.Revocations, revocation)
	return c.store(ctx, revocation.Event)
}
