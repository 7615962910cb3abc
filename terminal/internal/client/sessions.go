package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal/internal/protocol"
)

// State is how far a session has come.
type State string

// The states.
const (
	Pending  State = "pending"
	Approved State = "approved"
	Attached State = "attached"
	Ended    State = "ended"
	Revoked  State = "revoked" // or denied: a relay forgets a revoked grant
	Void     State = "void"    // It cannot be approved or used, for its Reason.
)

// Session is one request and what became of it. Keys are npubs.
type Session struct {
	Session string `json:"session"`
	// Sandbox is empty where the name is not for this key to read.
	Sandbox   string    `json:"sandbox,omitempty"`
	Requester string    `json:"requester"`
	Owner     string    `json:"owner,omitempty"`
	Agent     string    `json:"agent"`
	Expires   time.Time `json:"expires"`
	State     State     `json:"state"`
	Reason    string    `json:"reason,omitempty"`
}

// Sessions is a list, with the soonest to expire first.
type Sessions struct {
	Sessions []Session `json:"sessions"`
}

// session has the events behind a Session. Any of them may be missing.
type session struct {
	protocol.Terms
	request         protocol.Request
	grant           protocol.Grant
	accepted, ended protocol.Status
}

// ParseSession returns a session's id as events spell it.
func ParseSession(text string) (string, error) {
	id, err := uuid.Parse(strings.TrimSpace(text))
	if err != nil {
		return "", problem.Input("this is not the id of a session").Hint("`sequester terminal list` shows them")
	}
	return id.String(), nil
}

// readSessions reads those of the last hour, or only one if id is set, and adds their
// revocations to ch. Anyone can repeat an id, so each requester's is a session of its own.
func (c *Client) readSessions(ctx context.Context, ch *channel, id string) ([]*session, error) {
	return c.readSessionsOf(ctx, ch, id, ch.Roster.Members)
}

// readSessionsOf asks only for what the owner, the agent, this key and members have signed.
func (c *Client) readSessionsOf(ctx context.Context, ch *channel, id string, members []protocol.PublicKey) ([]*session, error) {
	signers := append([]protocol.PublicKey{ch.Owner, c.agent, c.key.Public()}, members...)
	revocations, stages := protocol.RevocationFilter(c.agent, signers...), protocol.ChannelFilter(c.channel)
	if id != "" {
		stages = protocol.SessionFilter(id, protocol.Requested, protocol.Granted, protocol.Accepted, protocol.Ended)
	}
	since := nostr.Timestamp(time.Now().Add(-protocol.MaxLifetime - time.Minute).Unix())
	stages.Authors, stages.Since, revocations.Since = revocations.Authors, &since, &since
	events, err := c.relay.Query(ctx, stages, revocations)
	if err != nil {
		return nil, err
	}

	var all []*session
	of := func(terms protocol.Terms) *session {
		at := slices.IndexFunc(all, func(s *session) bool { return s.Session == terms.Session && s.Requester == terms.Requester })
		if at < 0 {
			all, at = append(all, &session{Terms: terms}), len(all)
		}
		return all[at]
	}
	slices.SortFunc(events, func(a, b nostr.Event) int { return -newestFirst(a, b) })
	now := time.Now()
	for _, event := range events {
		signer := protocol.PublicKey(event.PubKey)
		if r, err := protocol.ReadRevocation(event); err == nil {
			ch.Revocations = append(ch.Revocations, r)
		} else if r, err := protocol.ReadRequest(event, now); err == nil && r.Scope.Agent == c.agent {
			of(r.Terms).request = r
		} else if g, err := protocol.ReadGrant(event, now); err == nil && g.Scope.Agent == c.agent && signer == ch.Owner {
			of(g.Terms).grant = g
		} else if s, err := protocol.ReadStatus(event, now); err == nil && signer == c.agent && s.Stage == protocol.Accepted {
			of(s.Grant.Terms).accepted = s
		} else if err == nil && signer == c.agent {
			of(s.Grant.Terms).ended = s
		}
	}
	for _, s := range all {
		s.Terms = cmp.Or(s.grant.Terms, s.ended.Grant.Terms, s.accepted.Grant.Terms, s.request.Terms)
	}
	return all, nil
}

// find returns the sessions of an id: at least one, and only the requester's if that is set.
func (c *Client) find(ctx context.Context, ch *channel, id string, requester protocol.PublicKey) ([]*session, error) {
	id, err := ParseSession(id)
	if err != nil {
		return nil, err
	}
	found, err := c.readSessions(ctx, ch, id)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, problem.Input("the relay has no request %s", id).
			Hint("it may have expired, been withdrawn, or ended with the daemon; `sequester terminal list` shows what there is")
	}
	another := found[0].Requester
	if found = slices.DeleteFunc(found, func(s *session) bool { return requester != "" && s.Requester != requester }); len(found) == 0 {
		return nil, problem.Input("the request %s is by %s, not %s", id, another.Npub(), requester.Npub()).
			Hint("a terminal is only for the key that asked for it")
	}
	return found, nil
}

// judge tells people where a session stands. Only the daemon's judgement opens anything.
func (ch *channel) judge(s *session) (State, error) {
	standing, now := ch.in(s.Scope), time.Now()
	state, refusal := Pending, standing.MayAsk(s.request, now)
	if s.grant.Event.ID != "" {
		state, refusal = Approved, standing.Authorize(s.request, s.grant, now)
	}
	_, current := ch.roots[s.Scope.Thread]
	switch {
	case s.ended.Event.ID != "":
		return Ended, ending(s.ended.Reason)
	case !current:
		return Void, sandboxEnded
	case !now.Before(s.ExpiresAt):
		return Void, protocol.Expired
	case s.request.Event.ID == "" || errors.Is(refusal, protocol.Revoked):
		return Revoked, protocol.Revoked
	case refusal != nil:
		return Void, refusal
	case s.accepted.Event.ID != "":
		return Attached, used
	}
	return state, nil
}

func (c *Client) describe(ch *channel, s *session) *Session {
	told := &Session{Session: s.Session, Requester: s.Requester.Npub(), Agent: c.agent.Npub(), Expires: s.ExpiresAt}
	if root, current := ch.roots[s.Scope.Thread]; current {
		told.Owner = root.Owner.Npub()
		told.Sandbox, _ = root.Name(c.key) // Only the owner can read it.
	}
	var why error
	if told.State, why = ch.judge(s); told.State == Ended || told.State == Void {
		told.Reason = why.Error()
	}
	return told
}

// List reads the sessions of the last hour.
func (c *Client) List(ctx context.Context) (*Sessions, error) {
	ch, err := c.readChannel(ctx)
	if err != nil {
		return nil, err
	}
	all, err := c.readSessions(ctx, ch, "")
	if err != nil {
		return nil, err
	}
	list := &Sessions{[]Session{}}
	for _, s := range all {
		list.Sessions = append(list.Sessions, *c.describe(ch, s))
	}
	slices.SortStableFunc(list.Sessions, func(a, b Session) int { return a.Expires.Compare(b.Expires) })
	return list, nil
}
