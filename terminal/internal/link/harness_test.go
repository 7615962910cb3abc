package link

import (
	"bytes"
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

// A route decides what becomes of an event: it calls deliver any number of times.
type route func(event nostr.Event, deliver func(nostr.Event))

func direct(event nostr.Event, deliver func(nostr.Event)) { deliver(event) }

func void(nostr.Event, func(nostr.Event)) {}

func delayed(by time.Duration) route {
	return func(event nostr.Event, deliver func(nostr.Event)) { time.AfterFunc(by, func() { deliver(event) }) }
}

// lossy drops a tenth of the events, repeats a tenth, and lets a tenth be overtaken.
func lossy(seed uint64, latency time.Duration) route {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(event nostr.Event, deliver func(nostr.Event)) {
		late := latency + time.Duration(20+random.IntN(60))*time.Millisecond
		switch random.IntN(10) {
		case 0:
		case 1:
			delayed(latency)(event, deliver)
			delayed(late)(event, deliver)
		case 2:
			delayed(late)(event, deliver)
		default:
			delayed(latency)(event, deliver)
		}
	}
}

// An end is a link, with the route and the times of what it sends.
type end struct {
	*Link
	options Options

	mu    sync.Mutex
	route route
	times []time.Time
}

func (e *end) sent() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.times)
}

func (e *end) reroute(r route) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.route = r
}

// speak makes a frame of this end by hand.
func (e *end) speak(frame protocol.Frame, serial uint64) nostr.Event {
	return must(e.conversation.Seal(frame, serial, time.Now()))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pair joins two links. When the test ends, it checks that each kept to the rate.
func pair(t *testing.T, toAgent, toClient route) (client, agent *end) {
	clientKey, agentKey := protocol.NewKey(), protocol.NewKey()
	scope := protocol.Scope{Channel: protocol.Channel(agentKey.Public()), Thread: strings.Repeat("1", 64), Agent: agentKey.Public()}
	grant, claim := strings.Repeat("2", 64), protocol.NewClaim()
	client, agent = &end{route: toAgent}, &end{route: toClient}
	start := func(e, other *end, key, peer protocol.Key) {
		e.options = Options{key, peer.Public(), scope, grant, claim, func(_ context.Context, event nostr.Event) error {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.times = append(e.times, time.Now())
			e.route(event, other.Deliver)
			return nil
		}}
		e.Link = must(New(e.options))
		t.Cleanup(func() {
			e.Close()
			for i := 64; i < len(e.times); i++ {
				if span := e.times[i].Sub(e.times[i-64]); span < time.Second {
					t.Fatalf("65 frames were sent in %v", span)
				}
			}
		})
	}
	start(client, agent, clientKey, agentKey)
	start(agent, client, agentKey, clientKey)
	return client, agent
}

func data(text string) protocol.Packet {
	return protocol.Packet{Type: protocol.Data, Data: []byte(text)}
}

func noise(seed uint64, size int) []byte {
	out := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(seed)}).Read(out))
	return out
}

func send(t *testing.T, from *end, packet protocol.Packet) {
	t.Helper()
	if err := from.Send(t.Context(), packet); err != nil {
		t.Errorf("send: %v", err)
	}
}

// pour sends in the pieces that a PTY gives.
func pour(t *testing.T, from *end, all []byte) {
	for len(all) > 0 && !t.Failed() {
		n := min(len(all), 4095)
		send(t, from, protocol.Packet{Type: protocol.Data, Data: all[:n]})
		all = all[n:]
	}
}

func expect(t *testing.T, at *end, want []byte) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got []byte
	for len(got) < len(want) {
		packet, err := at.Receive(ctx)
		if err != nil {
			t.Errorf("after %d of %d bytes: %v; drops %v", len(got), len(want), err, at.Drops())
			return
		}
		got = append(got, packet.Data...)
	}
	if !bytes.Equal(got, want) {
		t.Errorf("the %d bytes received differ from the %d sent", len(got), len(want))
	}
}

// echo sends back all that an end receives, until it is closed.
func echo(at *end) {
	for {
		packet, err := at.Receive(context.Background())
		if err != nil || at.Send(context.Background(), packet) != nil {
			return
		}
	}
}
