package relay

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/time/rate"

	"github.com/sequester/sequester/terminal/internal/protocol"
	"github.com/sequester/sequester/terminal/internal/wire"
)

const (
	// allowance is the work that a connection may cause in a second, where a plain
	// message costs 1. Past it, the connection is not read: it alone is slowed.
	allowance = 1024
	// wastedCheck is the cost of a signature that was checked for nothing.
	wastedCheck = 64

	maxSubscriptions, maxSubscriptionID = 64, 64
	// A subscription has at most so many filters, and so many values in them all.
	maxFilters, maxFilterValues = 16, 512
	// maxWeight bounds a connection's subscriptions together: the bytes of their
	// text, and valueWeight for each value that a new event is compared with.
	maxWeight, valueWeight = 256 << 10, 64
	// backlog is how many events wait for a slow reader. Frames and members' events may
	// fill half of it, and any one member's memberBacklog.
	backlog, memberBacklog = 256, 32

	patience, pingEvery = 10 * time.Second, 30 * time.Second
)

// A peer is one connection.
type peer struct {
	relay  *Relay
	from   netip.Addr
	life   context.Context
	end    context.CancelFunc
	outbox chan delivery

	// These are under the relay's lock.
	subscriptions map[string]subscription
	waiting       map[protocol.PublicKey]int // in the outbox, by author
	writer        protocol.PublicKey         // of the last event that was taken from it
}

type subscription struct {
	filters nostr.Filters
	weight  int
}

type delivery struct {
	subscription string
	event        *nostr.Event
}

func (d delivery) message() wire.Message {
	return wire.Message{Label: wire.Event, ID: d.subscription, Event: *d.event}
}

func newPeer(r *Relay, from netip.Addr) *peer {
	p := &peer{
		relay: r, from: from, outbox: make(chan delivery, backlog),
		subscriptions: map[string]subscription{}, waiting: map[protocol.PublicKey]int{},
	}
	p.life, p.end = context.WithCancel(r.life)
	return p
}

func (p *peer) serve(ws *websocket.Conn) {
	within := func(do func(context.Context) error) {
		ctx, cancel := context.WithTimeout(p.life, patience)
		defer cancel()
		if do(ctx) != nil {
			p.end()
		}
	}
	send := func(m wire.Message) {
		if text, err := m.Text(); err == nil {
			within(func(ctx context.Context) error { return ws.Write(ctx, websocket.MessageText, text) })
		}
	}
	go func() {
		for {
			select {
			case d := <-p.outbox:
				p.relay.mu.Lock()
				p.waiting[author(d.event)]--
				p.relay.mu.Unlock()
				send(d.message())
			case <-time.After(pingEvery):
				go within(ws.Ping)
			case <-p.life.Done():
				return
			}
		}
	}()
	limiter := rate.NewLimiter(allowance, allowance)
	for cost := 1; limiter.WaitN(p.life, min(cost, allowance)) == nil; {
		text, err := wire.Read(p.life, ws)
		switch {
		case errors.Is(err, wire.ErrOversized):
			p.relay.count(&p.relay.drops.Oversized)
			send(wire.Message{Label: wire.Notice, Reason: "invalid: " + err.Error()})
			cost = wastedCheck
		case err != nil:
			return
		default:
			cost = p.handle(text, send)
		}
	}
}

// handle answers one message, and returns its cost.
func (p *peer) handle(text []byte, send func(wire.Message)) int {
	r := p.relay
	m, _ := wire.Parse(text)
	switch m.Label {
	case wire.Event:
		refusal, checked := r.publish(p, &m.Event)
		if nostr.IsValid32ByteHex(m.Event.ID) {
			send(wire.Message{Label: wire.OK, ID: m.Event.ID, Accepted: refusal == "" || refusal == duplicate, Reason: refusal})
		}
		if checked && refusal != "" {
			return wastedCheck
		}
		return 1
	case wire.Request:
		return p.subscribe(m.ID, m.Filters, len(text), send)
	case wire.Close:
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(p.subscriptions, m.ID)
		return 1
	}
	r.count(&r.drops.Malformed)
	send(wire.Message{Label: wire.Notice, Reason: "invalid: the message is malformed"})
	return 1
}

func (p *peer) subscribe(id string, filters nostr.Filters, size int, send func(wire.Message)) (cost int) {
	values := 0
	for _, f := range filters {
		values += len(f.IDs) + len(f.Kinds) + len(f.Authors) + len(f.Tags)
		for _, wanted := range f.Tags {
			values += len(wanted)
		}
	}
	r := p.relay
	r.mu.Lock()
	delete(p.subscriptions, id)
	weight, others := size+values*valueWeight, 0
	for _, other := range p.subscriptions {
		others += other.weight
	}
	fits := id != "" && len(id) <= maxSubscriptionID && len(p.subscriptions) < maxSubscriptions &&
		len(filters) > 0 && len(filters) <= maxFilters && values <= maxFilterValues && others+weight <= maxWeight
	if fits {
		p.subscriptions[id] = subscription{filters, weight}
	} else {
		r.drops.Refused++
	}
	held, now := r.store.events, r.now()
	r.mu.Unlock()
	if !fits {
		send(wire.Message{Label: wire.Closed, ID: id, Reason: "restricted: too many subscriptions, filters or values, or a bad id"})
		return 1
	}
	found := held.matching(filters, now)
	for _, event := range found {
		send(delivery{id, event}.message())
	}
	send(wire.Message{Label: wire.End, ID: id})
	return 1 + values/16 + len(found)/4
}

// offer passes on a new event, under the relay's lock. A frame may be lost, as its sender
// tries again. So may what a member stores, which a query finds: its flood must cost a reader
// nobody else's events. A reader that would miss any other event is cut off.
func (p *peer) offer(event *nostr.Event) {
	members := !p.relay.store.own(author(event))
	for id, s := range p.subscriptions {
		switch {
		case !s.filters.Match(event):
		case (members || wire.Ephemeral(event.Kind)) && len(p.outbox) >= backlog/2,
			members && p.waiting[author(event)] >= memberBacklog:
			p.relay.drops.Unread++
		case len(p.outbox) == backlog:
			p.relay.drops.Unread++
			p.end()
		default:
			p.waiting[author(event)]++
			p.outbox <- delivery{id, event}
		}
	}
}
