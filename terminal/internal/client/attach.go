package client

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal/internal/link"
	"github.com/sequester/sequester/terminal/internal/protocol"
	"github.com/sequester/sequester/terminal/internal/tty"
)

// Attachment says which terminal to open, and where.
type Attachment struct {
	Session string
	In, Out *os.File
	// Note is told of progress, while the terminal is not raw.
	Note func(string)
}

// Outcome is how a terminal ended.
type Outcome struct {
	Session  string `json:"session"`
	Reason   string `json:"reason"`
	Detail   string `json:"detail"`
	BytesIn  uint64 `json:"bytes_in"`
	BytesOut uint64 `json:"bytes_out"`
}

// Attach waits for the owner's grant, and spends it on a terminal. Unless the shell exited
// or the user left, the Outcome comes with an error.
func (c *Client) Attach(ctx context.Context, a Attachment) (*Outcome, error) {
	if err := tty.Check(a.In, a.Out); err != nil {
		return nil, err
	}
	grant, err := c.awaitGrant(ctx, a)
	if err != nil {
		return nil, err
	}
	listening, stop := context.WithCancel(context.WithoutCancel(ctx)) // A goodbye needs its answer.
	defer stop()
	statuses := protocol.SessionFilter(grant.Session, protocol.Accepted, protocol.Ended)
	statuses.Authors = []string{string(c.agent)}
	s := &stream{
		grant: grant, claim: protocol.NewClaim(), opened: make(chan struct{}), over: make(chan struct{}),
		revoke: func(ctx context.Context) error { return c.takeBack(ctx, &channel{}, grant.Scope, grant.RequestID) },
		events: c.relay.Subscribe(listening, protocol.FrameFilter(grant.Scope, c.agent, c.key.Public()), statuses),
	}
	s.link, err = link.New(link.Options{Key: c.key, Peer: c.agent, Scope: grant.Scope, Grant: grant.Event.ID, Claim: s.claim, Send: c.relay.Publish})
	if err != nil {
		return nil, err
	}
	defer s.link.Close()

	a.Note("attaching to the agent " + c.agent.Npub() + " until " + grant.ExpiresAt.Local().Format(time.TimeOnly) + "; to leave, type " + tty.Escape)
	if s.tty, err = tty.Take(a.In, a.Out); err != nil {
		return nil, err
	}
	err = s.run(ctx)
	end, known := errors.AsType[ending](err)
	if !known {
		end = broken
	}
	outcome := &Outcome{grant.Session, string(end), err.Error(), s.in.Load(), s.out.Load()}
	switch end {
	case exited, left:
		return outcome, nil
	case busy:
		return outcome, problem.Refused("%w", err).Hint("the grant is not spent: attach again when that one has ended")
	default:
		return outcome, problem.Refused("the terminal ended: %w", err).Hint(askAgain)
	}
}

func (c *Client) awaitGrant(ctx context.Context, a Attachment) (protocol.Grant, error) {
	for pause := time.Duration(0); ; pause = min(pause+100*time.Millisecond, 2*time.Second) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return protocol.Grant{}, ctx.Err()
		}
		ch, err := c.readChannel(ctx)
		if err != nil {
			return protocol.Grant{}, err
		}
		found, err := c.find(ctx, ch, a.Session, c.key.Public())
		if err != nil {
			return protocol.Grant{}, err
		}
		switch state, why := ch.judge(found[0]); {
		case state == Approved:
			return found[0].grant, nil
		case state == Ended:
			return protocol.Grant{}, problem.Refused("%w, and its terminal has ended: %w", used, why).Hint(askAgain)
		case state != Pending:
			return protocol.Grant{}, cured(why, c.key.Public())
		case pause == 0:
			a.Note("waiting for the owner to run `sequester terminal approve " + found[0].Session + "`")
		}
	}
}
