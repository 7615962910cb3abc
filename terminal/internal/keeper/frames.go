package keeper

import (
	"context"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/time/rate"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	// knockRate is how many would-be first frames a second are checked for each grant.
	knockRate = 8
	// maxRefused is how many refused attaches are remembered for each grant.
	maxRefused = 64
)

// A pass is a well-formed grant, which need not hold, and what has come of it.
type pass struct {
	grant  protocol.Grant
	knocks *rate.Limiter
	// These are under the keeper's lock.
	session *session // while a terminal opens, or is open
	spent   bool
	refused map[string]error // by claim
}

// A knock is the authentic first frame of one attach.
type knock struct {
	event      nostr.Event
	rows, cols int
	reply      *protocol.Conversation
}

// routeFrames waits for nothing but the next frame, so that no attach can hold up another.
func (k *Keeper) routeFrames(ctx context.Context, frames <-chan nostr.Event) {
	for event := range frames {
		_ = k.drops.note(k.route(ctx, event))
	}
}

func (k *Keeper) route(ctx context.Context, event nostr.Event) error {
	k.mu.Lock()
	p := k.passes[protocol.GrantOf(event)]
	var s *session
	if p != nil {
		s = p.session
	}
	k.mu.Unlock()
	switch {
	case p == nil || protocol.PublicKey(event.PubKey) != p.grant.Requester:
		return protocol.Misaddressed
	case s != nil && s.claim == protocol.ClaimOf(event):
		return s.deliver(event)
	}
	// Anyone can keep an old frame, and its copies must not use up the requester's knocks.
	if err := protocol.ScreenFrame(event, time.Now()); err != nil {
		return err
	}
	if !p.knocks.Allow() {
		return protocol.OverRate
	}
	first, err := k.readKnock(p.grant, event)
	if err == nil {
		k.admit(ctx, p, first)
	}
	return err
}

func (k *Keeper) readKnock(grant protocol.Grant, event nostr.Event) (knock, error) {
	reply, err := protocol.NewConversation(k.options.Key, grant.Requester, grant.Scope, grant.Event.ID, protocol.ClaimOf(event))
	if err != nil {
		return knock{}, err
	}
	frame, err := reply.Open(event, time.Now())
	if err != nil {
		return knock{}, err
	}
	if frame.Seq != 1 || frame.Packet.Type != protocol.Open {
		return knock{}, protocol.OutOfWindow
	}
	return knock{event, frame.Packet.Rows, frame.Packet.Cols, reply}, nil
}

// admit lets one attach at a time try a grant. The others are refused.
func (k *Keeper) admit(ctx context.Context, p *pass, first knock) {
	k.mu.Lock()
	defer k.mu.Unlock()
	t, claim := k.threads[p.grant.Scope.Thread], protocol.ClaimOf(first.event)
	var refusal error
	switch {
	case p.session != nil && p.session.claim == claim:
		return // While subscriptions overlap, two copies of one frame can get this far.
	case p.refused[claim] != nil:
		refusal = p.refused[claim]
	case p.session != nil || k.spent(p.grant.RequestID):
		refusal = used
	case t == nil:
		refusal = sandboxEnded
	default:
		life, end := context.WithCancelCause(ctx)
		s := &session{grant: p.grant, thread: t, claim: claim, end: end, done: make(chan struct{})}
		p.session = s
		k.work.Go(func() { k.attend(life, p, s, first) })
		return
	}
	p.noteRefusal(claim, refusal)
	k.work.Go(func() { k.refuse(ctx, first, refusal) })
}

// noteRefusal remembers that an attach was turned away, lest a relay spend the grant by repeating
// its first frame when the requester has left.
func (p *pass) noteRefusal(claim string, why error) {
	if p.refused == nil || len(p.refused) >= maxRefused {
		p.refused = map[string]error{}
	}
	p.refused[claim] = why
}

// spent reports whether a request has had its terminal. The keeper's lock must be held.
func (k *Keeper) spent(request string) bool {
	return count(k.passes, func(p *pass) bool { return p.spent && p.grant.RequestID == request }) > 0
}

// refuse answers one attach alone, with a word that only the grant's requester can read.
// If that is lost, the attach knocks again.
func (k *Keeper) refuse(ctx context.Context, first knock, why error) {
	frame := protocol.Frame{Seq: 1, Ack: 1, Packet: protocol.Packet{Type: protocol.Close, Reason: wordFor(why)}}
	if event, err := first.reply.Seal(frame, 0, time.Now()); err == nil {
		k.sayLast(ctx, event)
	}
}
