package relay

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/testkit/relays"
	"github.com/sequester/sequester/terminal/internal/dial"
)

// Other tests prove nothing unless the test kit's proxy does the harm that it reports.
func TestProxyMisbehavesAsTold(t *testing.T) {
	r := newRig(t)
	proxy := relays.NewProxy(t, r.url, 1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn, err := dial.Relay(ctx, proxy.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	frames := conn.Subscribe(ctx, kinds(frame))
	const sent = 60
	seen := make(chan struct{}, sent)
	proxy.Hide(func(nostr.Event) bool { seen <- struct{}{}; return false })
	proxy.Mangle(0.1)
	for i := range sent {
		r.take(r.event(r.member, frame, 0, "n", fmt.Sprint(i)))
	}
	for range sent {
		<-seen
	}
	want, got := proxy.Faults(), relays.Faults{Frames: sent, Dropped: sent}
	arrived, newest := map[int]bool{}, 0
	for range sent - want.Dropped + want.Repeated {
		event := <-frames
		n, _ := strconv.Atoi(tag(&event, "n"))
		if arrived[n] {
			got.Repeated++
			continue
		}
		if got.Dropped--; n < newest {
			got.Reordered++
		}
		arrived[n], newest = true, max(n, newest)
	}
	if got != want || got.Dropped == 0 || got.Repeated == 0 || got.Reordered == 0 {
		t.Errorf("saw %+v, and the proxy says %+v", got, want)
	}
	if injected := (nostr.Event{Kind: frame, ID: "injected"}); proxy.Inject(injected) != 1 || (<-frames).ID != injected.ID {
		t.Error("nothing was injected")
	}

	r.conn = conn
	planted := r.roster(-20, r.agent)
	proxy.Hide(func(nostr.Event) bool { return true })
	proxy.Plant(planted)
	r.holds(nostr.Filter{}, planted)
	proxy.Stall(true)
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := conn.Query(brief, nostr.Filter{}); err == nil {
		t.Error("a stalled query ended")
	}
}
