// Package relays has Nostr relays for tests: one that others wrote, and a proxy
// that makes any relay misbehave.
package relays

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"
)

const (
	kindFrame = 24203
	// longestHold is how long a frame waits for another to overtake it.
	longestHold = 50 * time.Millisecond
)

// Proxy stands before a relay, and is faithful until told otherwise. It meddles
// only with what clients receive, where the relay cannot make up for it.
type Proxy struct {
	URL string

	mu      sync.Mutex
	random  *rand.Rand
	chance  float64
	stalled bool
	hidden  func(nostr.Event) bool
	watcher func(nostr.Event)
	planted []nostr.Event
	faults  Faults
	clients map[*client]struct{}
}

// Faults counts the frames that a proxy has seen on their way to clients, and those that it mangled.
type Faults struct{ Frames, Dropped, Repeated, Reordered int }

type client struct {
	ws            *websocket.Conn
	subscriptions map[string]nostr.Filters
	held          *[]byte // a frame that waits to be overtaken
}

// NewProxy listens on loopback until the test ends.
func NewProxy(t testing.TB, relayURL string, seed uint64) *Proxy {
	t.Helper()
	p := &Proxy{random: rand.New(rand.NewPCG(seed, seed)), clients: map[*client]struct{}{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, relayURL) }))
	t.Cleanup(func() {
		server.Close()
		p.Cut()
	})
	p.URL = "ws" + strings.TrimPrefix(server.URL, "http")
	return p
}

func (p *Proxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

// Mangle drops a share of the frames, repeats as many, and reorders as many. A tenth is 0.1.
func (p *Proxy) Mangle(share float64) { p.locked(func() { p.chance = share }) }

// Faults says what Mangle has done so far.
func (p *Proxy) Faults() (faults Faults) {
	p.locked(func() { faults = p.faults })
	return faults
}

// Stall withholds the end of stored events, so that no query ends. Events still pass.
func (p *Proxy) Stall(stalled bool) { p.locked(func() { p.stalled = stalled }) }

// Hide withholds the relay's events for which hidden is true. Nil hides none.
func (p *Proxy) Hide(hidden func(nostr.Event) bool) { p.locked(func() { p.hidden = hidden }) }

// Watch shows watcher each event that a client publishes. It may call the proxy's methods.
func (p *Proxy) Watch(watcher func(nostr.Event)) { p.locked(func() { p.watcher = watcher }) }

// Plant adds these events, in place of any planted before, to the stored ones of each query that they match.
func (p *Proxy) Plant(events ...nostr.Event) { p.locked(func() { p.planted = events }) }

// Inject sends an event, unchecked, to the subscriptions that it matches, and returns their number.
func (p *Proxy) Inject(event nostr.Event) (sent int) {
	p.locked(func() {
		for c := range p.clients {
			for id := range c.subscriptions {
				sent += c.offer(id, event)
			}
		}
	})
	return sent
}

// InjectText sends every client a message, whatever it is.
func (p *Proxy) InjectText(text []byte) {
	p.locked(func() {
		for c := range p.clients {
			c.send(text)
		}
	})
}

// Cut breaks every connection. Clients may connect again.
func (p *Proxy) Cut() {
	p.locked(func() {
		for c := range p.clients {
			_ = c.ws.CloseNow()
		}
	})
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, relayURL string) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	direct := &websocket.DialOptions{HTTPClient: &http.Client{Transport: &http.Transport{}}}
	relay, _, err := websocket.Dial(ctx, relayURL, direct) //nolint:bodyclose // Dial closes it.
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer relay.Close(websocket.StatusNormalClosure, "")
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	c := &client{ws: ws, subscriptions: map[string]nostr.Filters{}}
	p.locked(func() { p.clients[c] = struct{}{} })
	defer p.locked(func() { delete(p.clients, c) })
	go func() {
		eachMessage(ctx, relay, func(text []byte) { p.locked(func() { p.toClient(c, text) }) })
		_ = ws.CloseNow()
	}()
	eachMessage(ctx, ws, func(text []byte) {
		p.note(c, text)
		_ = relay.Write(ctx, websocket.MessageText, text)
	})
}

func eachMessage(ctx context.Context, ws *websocket.Conn, handle func([]byte)) {
	ws.SetReadLimit(-1)
	for {
		_, text, err := ws.Read(ctx)
		if err != nil {
			return
		}
		handle(text)
	}
}

// note learns from what a client sends.
func (p *Proxy) note(c *client, text []byte) {
	switch m := nostr.ParseMessage(text).(type) {
	case *nostr.ReqEnvelope:
		p.locked(func() { c.subscriptions[m.SubscriptionID] = m.Filters })
	case *nostr.CloseEnvelope:
		p.locked(func() { delete(c.subscriptions, string(*m)) })
	case *nostr.EventEnvelope:
		var watcher func(nostr.Event)
		if p.locked(func() { watcher = p.watcher }); watcher != nil {
			watcher(m.Event)
		}
	}
}

func (p *Proxy) toClient(c *client, text []byte) {
	switch m := nostr.ParseMessage(text).(type) {
	case *nostr.EOSEEnvelope:
		if p.stalled {
			return
		}
		for _, event := range p.planted {
			c.offer(string(*m), event)
		}
	case *nostr.EventEnvelope:
		if p.hidden != nil && p.hidden(m.Event) {
			return
		}
		if m.Kind == kindFrame {
			p.mangle(c, text)
			return
		}
	}
	c.send(text)
}

func (p *Proxy) mangle(c *client, frame []byte) {
	p.faults.Frames++
	switch lot := p.random.Float64(); {
	case lot < p.chance:
		p.faults.Dropped++
		return
	case lot < 2*p.chance:
		p.faults.Repeated++
		c.send(frame)
	case lot < 3*p.chance && c.held == nil:
		c.held = &frame
		time.AfterFunc(longestHold, func() {
			p.locked(func() {
				if c.held == &frame {
					c.release()
				}
			})
		})
		return
	}
	c.send(frame)
	if c.held != nil {
		p.faults.Reordered++
		c.release()
	}
}

func (c *client) release() {
	c.send(*c.held)
	c.held = nil
}

func (c *client) offer(subscription string, event nostr.Event) (sent int) {
	text, err := json.Marshal([]any{"EVENT", subscription, event})
	if err != nil || !c.subscriptions[subscription].Match(&event) {
		return 0
	}
	c.send(text)
	return 1
}

func (c *client) send(text []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_ = c.ws.Write(ctx, websocket.MessageText, text) // A failure ends the connection.
}
