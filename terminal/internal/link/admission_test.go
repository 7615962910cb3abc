package link

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

type drops = map[protocol.Cause]uint64

// retag returns a copy of event with another value for a tag, and an id to suit.
func retag(event nostr.Event, name, value string) nostr.Event {
	event.Tags = slices.DeleteFunc(slices.Clone(event.Tags), func(tag nostr.Tag) bool { return tag[0] == name })
	if value != "" {
		event.Tags = append(event.Tags, nostr.Tag{name, value})
	}
	event.ID = event.GetID()
	return event
}

func signed(key protocol.Key, event nostr.Event) nostr.Event { return must(event, key.Sign(&event)) }

func unsigned(event nostr.Event) nostr.Event {
	event.Sig = strings.Repeat("1", 128)
	return event
}

func TestABadFrameIsCountedAndDisturbsNothing(t *testing.T) {
	type spoiler func(client *end, event nostr.Event) nostr.Event
	redate := func(by nostr.Timestamp) spoiler {
		return func(c *end, e nostr.Event) nostr.Event { e.CreatedAt += by; return signed(c.options.Key, e) }
	}
	tagged := func(name, value string) spoiler {
		return func(c *end, e nostr.Event) nostr.Event { return signed(c.options.Key, retag(e, name, value)) }
	}
	numbered := func(seq, ack uint64) spoiler {
		return func(c *end, _ nostr.Event) nostr.Event {
			return c.speak(protocol.Frame{Seq: seq, Ack: ack, Packet: data("evil")}, 9)
		}
	}
	other := strings.Repeat("3", 64)
	for name, c := range map[string]struct {
		spoil spoiler
		want  protocol.Cause
	}{
		"signature":   {func(_ *end, e nostr.Event) nostr.Event { return unsigned(e) }, protocol.Forged},
		"id":          {func(_ *end, e nostr.Event) nostr.Event { e.ID = other; return e }, protocol.Forged},
		"short id":    {func(_ *end, e nostr.Event) nostr.Event { e.ID = e.ID[:8]; return e }, protocol.Malformed},
		"empty":       {func(*end, nostr.Event) nostr.Event { return nostr.Event{} }, protocol.Malformed},
		"stranger":    {func(_ *end, e nostr.Event) nostr.Event { return signed(protocol.NewKey(), e) }, protocol.Misaddressed},
		"recipient":   {tagged("p", other), protocol.Misaddressed},
		"thread":      {tagged("e", other), protocol.Misaddressed},
		"channel":     {tagged("h", protocol.NewClaim()), protocol.Misaddressed},
		"rival":       {tagged("buzz:attach-claim", protocol.NewClaim()), protocol.Misaddressed},
		"no ticket":   {tagged("ticket", ""), protocol.Forged},
		"old":         {redate(-11), protocol.Stale},
		"future":      {redate(6), protocol.Future},
		"far ahead":   {numbered(2+window, 0), protocol.OutOfWindow},
		"unsent ack":  {numbered(2, 1), protocol.OutOfWindow},
		"seq again":   {numbered(1, 0), protocol.Repeated},
		"data as ack": {numbered(0, 0), protocol.Malformed},
		"size": {func(c *end, e nostr.Event) nostr.Event {
			e.Content = strings.Repeat("A", protocol.MaxFrameContent+4)
			return signed(c.options.Key, e)
		}, protocol.Oversized},
		"grant": {func(c *end, e nostr.Event) nostr.Event {
			o := c.options
			foreign := must(protocol.NewConversation(o.Key, o.Peer, o.Scope, other, o.Claim))
			e.Content = must(foreign.Seal(protocol.Frame{Seq: 2, Packet: data("evil")}, 0, time.Now())).Content
			return signed(o.Key, e)
		}, protocol.Misaddressed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, agent := pair(t, direct, direct)
				send(t, client, data("before"))
				expect(t, agent, []byte("before"))
				// It has the number and the ticket of the client's next frame.
				agent.Deliver(c.spoil(client, client.speak(protocol.Frame{Seq: 2, Packet: data("evil")}, 1)))
				send(t, client, data("after"))
				expect(t, agent, []byte("after"))
				if got := agent.Drops(); !maps.Equal(got, drops{c.want: 1}) {
					t.Errorf("drops are %v, want one %s", got, string(c.want))
				}
			})
		})
	}
}

func TestAFloodStarvesNothing(t *testing.T) {
	const keys, copies = 10, 200
	for name, c := range map[string]struct {
		before, after func(event nostr.Event, i int) nostr.Event
		want          protocol.Cause
	}{
		"replays": {after: func(e nostr.Event, _ int) nostr.Event { return e }, want: protocol.Repeated},
		"copied tags": {after: func(e nostr.Event, i int) nostr.Event {
			return retag(e, "n", fmt.Sprint(i))
		}, want: protocol.Forged},
		"guessed tickets": {before: func(e nostr.Event, i int) nostr.Event {
			return retag(e, "ticket", fmt.Sprintf("%032x", i))
		}, want: protocol.Forged},
		"no tickets": {before: func(e nostr.Event, _ int) nostr.Event { return retag(e, "ticket", "") }, want: protocol.Forged},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				flood := func(event nostr.Event, deliver func(nostr.Event)) {
					for i := 0; c.before != nil && i < copies; i++ {
						deliver(c.before(event, i))
					}
					deliver(event)
					for i := 0; c.after != nil && i < copies; i++ {
						deliver(c.after(event, i))
					}
				}
				client, agent := pair(t, flood, flood)
				go echo(agent)
				for key := range keys {
					start := time.Now()
					send(t, client, data("x"))
					expect(t, client, []byte("x"))
					if took := time.Since(start); took != 0 {
						t.Fatalf("key %d took %v", key, took)
					}
					time.Sleep(30 * time.Millisecond)
				}
				// Only a flood before the first frame reaches a budget.
				if got := agent.Drops(); got[c.want]+got[protocol.OverRate] != keys*copies || got[protocol.OverRate] > copies-maxRate {
					t.Errorf("drops are %v", got)
				}
			})
		})
	}
}

func TestCopiesPutFirstCostABoundedNumberOfChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, void, void)
		first := client.speak(protocol.Frame{Seq: 1, Packet: data("a")}, 0)
		for range 300 {
			agent.Deliver(unsigned(first))
		}
		if got := agent.Drops(); !maps.Equal(got, drops{protocol.Forged: 1 + maxRate, protocol.OverRate: 299 - maxRate}) {
			t.Errorf("drops are %v", got)
		}
		// That frame is as good as lost, but the peer's budget is whole for its repeat.
		agent.Deliver(client.speak(protocol.Frame{Seq: 1, Packet: data("a")}, 1))
		expect(t, agent, []byte("a"))
	})
}

func TestThePeerItselfIsHeldToTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, void, void)
		for serial := range uint64(maxRate + 10) {
			event := client.speak(protocol.Frame{Packet: protocol.Packet{Type: protocol.Ack}}, serial)
			if serial >= maxRate {
				event = unsigned(event) // Were it looked at, it would count as forged.
			}
			agent.Deliver(event)
		}
		if got := agent.Drops(); !maps.Equal(got, drops{protocol.OverRate: 10}) {
			t.Errorf("drops are %v", got)
		}
	})
}

func TestAPeerWithoutTicketsIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, void, direct)
		client.reroute(func(event nostr.Event, deliver func(nostr.Event)) {
			event = signed(client.options.Key, retag(event, "ticket", ""))
			for range 100 {
				deliver(event)
			}
		})
		input, start := noise(1, 6*protocol.MaxData), time.Now()
		go pour(t, client, input)
		expect(t, agent, input)
		if got := agent.Drops(); got[protocol.OverRate] != 0 || time.Since(start) > 200*time.Millisecond {
			t.Errorf("replays used up its budget: %v after %v", got, time.Since(start))
		}
	})
}

func TestALongStreamIsRememberedInBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, void, void)
		var recent []nostr.Event
		// Nine in ten are lost, and their tickets never spent.
		for serial := uint64(0); serial < 1000; serial += 10 {
			recent = append(recent, client.speak(protocol.Frame{Packet: protocol.Packet{Type: protocol.Ack}}, serial))
			agent.Deliver(recent[len(recent)-1])
			agent.Deliver(recent[max(len(recent)-10, 0)])
			time.Sleep(time.Second)
		}
		a := agent.admission
		if got := agent.Drops(); !maps.Equal(got, drops{protocol.Repeated: 100}) || len(a.tickets) > 2*horizon || len(a.seen)+len(a.seenBefore) > 34 {
			t.Errorf("drops are %v, with %d tickets and %d ids kept", got, len(a.tickets), len(a.seen)+len(a.seenBefore))
		}
	})
}
