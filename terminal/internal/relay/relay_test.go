package relay

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal/internal/dial"
	"github.com/sequester/sequester/terminal/internal/protocol"
	"github.com/sequester/sequester/terminal/internal/wire"
)

const (
	frame, session, deletion = protocol.KindFrame, protocol.KindSession, protocol.KindRevocation
	delegation               = protocol.KindDelegation
)

// A rig is a relay on loopback whose roster has one member, and a client of it.
type rig struct {
	*Relay
	t                    testing.TB
	options              Options
	url                  string
	conn                 *dial.Conn
	owner, agent, member protocol.Key
	epoch                nostr.Timestamp
}

func newRig(t testing.TB) *rig {
	// Keys and clock are fixed, so that a fuzzer's workers take the same seeds as genuine.
	key := func(n byte) protocol.Key {
		key, _ := protocol.KeyFromSecret([32]byte{n})
		return key
	}
	r := &rig{t: t, owner: key(1), agent: key(2), member: key(3), epoch: 1_800_000_000}
	r.options = Options{Owner: r.owner.Public(), Agent: r.agent.Public(), File: filepath.Join(t.TempDir(), "relay", "events.json")}
	r.start()
	r.take(r.roster(-9, r.member))
	return r
}

func (r *rig) start() {
	var err error
	if r.Relay, err = New(r.options); err != nil {
		r.t.Fatal(err)
	}
	r.setClock(0)
	server := httptest.NewServer(r.Relay)
	r.t.Cleanup(server.Close)
	r.t.Cleanup(r.Close)
	r.url = "ws" + strings.TrimPrefix(server.URL, "http")
	if r.conn, err = dial.Relay(r.t.Context(), r.url, ""); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(r.conn.Close)
}

func (r *rig) setClock(seconds nostr.Timestamp) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now = func() nostr.Timestamp { return r.epoch + seconds }
}

// event is dated in seconds from the rig's start. Its tags are names and values in turn.
func (r *rig) event(key protocol.Key, kind int, date nostr.Timestamp, tags ...string) nostr.Event {
	event := nostr.Event{Kind: kind, CreatedAt: r.epoch + date}
	for pair := range slices.Chunk(tags, 2) {
		event.Tags = append(event.Tags, pair)
	}
	if err := key.Sign(&event); err != nil {
		r.t.Fatal(err)
	}
	return event
}

func (r *rig) roster(date nostr.Timestamp, member protocol.Key) nostr.Event {
	return r.event(r.owner, protocol.KindRoster, date, "d", protocol.Channel(r.agent.Public()), "p", string(member.Public()))
}

func (r *rig) take(events ...nostr.Event) {
	r.t.Helper()
	for _, event := range events {
		if err := r.conn.Publish(r.t.Context(), event); err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r *rig) refuse(event nostr.Event, why string) {
	r.t.Helper()
	if err := r.conn.Publish(r.t.Context(), event); err == nil || !strings.Contains(err.Error(), why) {
		r.t.Errorf("want %q, got %v", why, err)
	}
}

func (r *rig) holds(filter nostr.Filter, want ...nostr.Event) {
	r.t.Helper()
	got, err := r.conn.Query(r.t.Context(), filter)
	if err != nil || !slices.EqualFunc(got, want, func(a, b nostr.Event) bool { return a.String() == b.String() }) {
		r.t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}

func kinds(kinds ...int) nostr.Filter { return nostr.Filter{Kinds: kinds} }

// ask hands a peer one message, and returns its last answer and the cost.
func ask(p *peer, m wire.Message) (answer wire.Message, cost int) {
	text, _ := m.Text()
	cost = p.handle(text, func(m wire.Message) { answer = m })
	return answer, cost
}

func TestOnlyTheRosterWrites(t *testing.T) {
	r, stranger := newRig(t), protocol.NewKey()
	r.take(r.event(r.member, session, 0), r.event(r.agent, protocol.KindRoot, 0))
	r.take(r.event(r.owner, protocol.KindRoster, 0, "d", "another channel", "p", string(stranger.Public())))
	r.refuse(r.event(stranger, session, 0), "not on the owner's roster")
	for _, event := range []nostr.Event{r.event(r.owner, 1, 0), r.event(r.member, delegation, 0), r.event(r.agent, protocol.KindRoster, 0)} {
		r.refuse(event, "no such event")
	}
	r.take(r.roster(0, stranger), r.event(stranger, session, 0))
	r.refuse(r.event(r.member, session, 1), "not on the owner's roster")
	if drops := r.Drops(); drops != (Drops{Refused: 5}) {
		t.Errorf("%+v", drops)
	}
}

func TestLongestRosterIsTaken(t *testing.T) {
	r := newRig(t)
	members := []protocol.PublicKey{r.member.Public()}
	for i := range protocol.MaxMembers - 1 {
		members = append(members, protocol.PublicKey(fmt.Sprintf("%064d", i)))
	}
	roster, err := protocol.NewRoster(r.owner, protocol.Channel(r.agent.Public()), members, r.epoch.Time())
	if err != nil {
		t.Fatal(err)
	}
	r.take(roster.Event, r.event(r.member, session, 0))
	r.holds(protocol.RosterFilter(r.owner.Public(), roster.Channel), roster.Event)
}

func TestBadEventsAreCountedAndOnlyForgeriesReachCryptography(t *testing.T) {
	r := newRig(t)
	p := newPeer(r.Relay, netip.Addr{})
	good := r.event(r.member, frame, 0)
	wrongID, wrongSigner, seen := good, good, r.event(r.member, frame, 1)
	wrongID.ID, wrongSigner.Sig = strings.Repeat("0", 64), seen.Sig
	ask(p, wire.Message{Label: wire.Event, Event: seen})
	for _, c := range []struct {
		event nostr.Event
		why   string
		cost  int
	}{
		{wrongID, "bad id or signature", wastedCheck},
		{wrongSigner, "bad id or signature", wastedCheck},
		{seen, "duplicate:", 1},
		{r.event(protocol.NewKey(), frame, 0), "roster", 1},
		{r.event(r.member, frame, -maxSkew-1), "time", 1},
		{r.event(r.member, session, maxSkew+1), "time", 1},
		{r.event(r.member, session, 0, "expiration", "soon"), "expired", 1},
		{r.event(r.member, session, 0, "x", strings.Repeat("x", maxStored)), "too large", 1},
		{r.event(r.member, frame, 0, make([]string, 2*maxTags+2)...), "too large", 1},
		{r.event(r.member, frame, 0, "x", strings.Repeat("x", wire.MaxMessage-400)), "too large", 1},
	} {
		if answer, cost := ask(p, wire.Message{Label: wire.Event, Event: c.event}); !strings.Contains(answer.Reason, c.why) || cost != c.cost {
			t.Errorf("want %q at a cost of %d, got %q at %d", c.why, c.cost, answer.Reason, cost)
		}
	}
	if drops := r.Drops(); drops != (Drops{Forged: 2, Stale: 4, Refused: 1, Oversized: 3}) {
		t.Errorf("%+v", drops)
	}
	if answer, _ := ask(p, wire.Message{Label: wire.Event, Event: good}); answer.Reason != "" {
		t.Errorf("a forgery kept out the real event: %s", answer.Reason)
	}
	r.take(r.event(r.owner, deletion, 3600)) // from a wrong clock
}

func TestFloodIsSlowedAndBadMessagesLeaveTheConnectionWhole(t *testing.T) {
	r := newRig(t)
	ws, _, err := websocket.Dial(t.Context(), r.url, nil) //nolint:bodyclose // Dial closes it.
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = ws.CloseNow() }()
	forged := r.event(r.owner, frame, 0)
	forged.Content = "changed"
	forgery, _ := wire.Message{Label: wire.Event, Event: forged}.Text()
	const forgeries = (allowance + allowance/4) / wastedCheck
	messages := append(slices.Repeat([][]byte{forgery}, forgeries), []byte("{"), make([]byte, 2*wire.MaxMessage), []byte(`["REQ","s",{"limit":0}]`))
	began := time.Now()
	var answer []byte
	for _, text := range messages {
		if err := ws.Write(t.Context(), websocket.MessageText, text); err != nil {
			t.Fatal(err)
		}
		if _, answer, err = ws.Read(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	// A slow machine cannot fail this, as it is a lower bound.
	if took := time.Since(began); took < time.Second/4 {
		t.Errorf("a flood was read in %v", took)
	}
	if drops := r.Drops(); string(answer) != `["EOSE","s"]` || drops != (Drops{Forged: forgeries, Malformed: 1, Oversized: 1}) {
		t.Errorf("%s, %+v", answer, drops)
	}
}

func TestFramesArePassedOnInOrderAndNotKept(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	frames := r.conn.Subscribe(ctx, nostr.Filter{Kinds: []int{frame}, Tags: nostr.TagMap{"p": {"me"}}})
	var want []nostr.Event
	for i := range 10 {
		event := r.event(r.member, frame, 0, "p", "me", "x", fmt.Sprint(i, strings.Repeat("x", protocol.MaxFrameContent)))
		r.take(r.event(r.member, frame, nostr.Timestamp(i), "p", "another"), event, event)
		want = append(want, event)
	}
	for i, event := range want {
		if got := <-frames; got.String() != event.String() {
			t.Fatalf("frame %d is %s, not %s", i, got.ID, event.ID)
		}
	}
	r.holds(kinds(frame))
}

func TestNewerEventReplacesOlder(t *testing.T) {
	r := newRig(t)
	older, newer := r.event(r.member, session, 1, "d", "a"), r.event(r.member, session, 2, "d", "a")
	otherName, otherAuthor := r.event(r.member, session, 0, "d", "b"), r.event(r.owner, session, -1, "d", "a")
	r.take(otherName, otherAuthor, older, newer, newer)
	r.refuse(older, "replaced")
	r.holds(kinds(session), newer, otherName, otherAuthor)
	r.holds(nostr.Filter{Kinds: []int{session}, Limit: 1}, newer)

	low, high := r.event(r.agent, session, 0, "x", "1"), r.event(r.agent, session, 0, "x", "2")
	if low.ID > high.ID {
		low, high = high, low
	}
	r.take(high, low)
	r.refuse(high, "replaced")
}

func TestOnlyTheAuthorDeletes(t *testing.T) {
	r := newRig(t)
	grant, named := r.event(r.owner, session, 1, "d", "a"), r.event(r.owner, session, 0, "d", "b")
	r.take(grant, named, r.event(r.member, deletion, 1, "e", grant.ID, "a", address(&named)))
	r.holds(kinds(session), grant, named)
	revocation := r.event(r.owner, deletion, 1, "e", grant.ID, "a", address(&named))
	r.take(revocation, r.event(r.owner, deletion, 2, "e", revocation.ID))
	r.holds(kinds(session))
	r.holds(nostr.Filter{IDs: []string{revocation.ID}}, revocation)
	r.refuse(grant, "deleted")
	r.refuse(named, "deleted")
	r.take(r.event(r.owner, session, 2, "d", "b"))
}

func TestEventsExpire(t *testing.T) {
	r := newRig(t)
	request := r.event(r.member, session, 0, "expiration", fmt.Sprint(r.epoch+10))
	r.take(request)
	r.holds(kinds(session), request)
	r.setClock(10)
	r.holds(kinds(session))
	r.refuse(request, "expired")
}

func TestOwnersRecordsOutliveARestart(t *testing.T) {
	r := newRig(t)
	grant, delegated := r.event(r.owner, session, 0, "d", "a"), r.event(r.owner, delegation, 0)
	revocation := r.event(r.owner, deletion, 1, "e", grant.ID)
	r.take(grant, r.event(r.owner, session, 0, "d", "b"), r.event(r.agent, protocol.KindRoot, 0), delegated, revocation)
	r.start()
	r.holds(nostr.Filter{}, revocation, delegated, r.roster(-9, r.member))
	r.take(r.event(r.member, session, 0))
	r.refuse(grant, "deleted")

	r.options.Owner = protocol.NewKey().Public()
	r.start()
	r.holds(nostr.Filter{})
}

func TestFileFaultsAreReported(t *testing.T) {
	r := newRig(t)
	kept, err := os.ReadFile(r.options.File)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		string(kept[:len(kept)/2]), strings.Replace(string(kept), "/v1", "/v2", 1), `{"format":"` + fileFormat + `","events":[null]}`,
		strings.Replace(string(kept), string(r.member.Public()), string(r.agent.Public()), 1),
	} {
		if err := os.WriteFile(r.options.File, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := New(r.options); len(problem.Hints(err)) == 0 {
			t.Errorf("%s: %v", text, err)
		}
	}
	if os.Remove(r.options.File) != nil || os.Mkdir(r.options.File, 0o700) != nil {
		t.Fatal("cannot put a folder in the file's place")
	}
	r.refuse(r.roster(0, r.agent), "could not write")
	r.holds(kinds(protocol.KindRoster), r.roster(-9, r.member))
}

func TestNoAuthorCrowdsOutAnother(t *testing.T) {
	s, serial := &store{Options: Options{Owner: "owner", Agent: "agent"}}, 0
	add := func(key string, kind, n int) (first string, err error) {
		first = fmt.Sprint(serial + 1)
		for range n {
			serial++
			id := fmt.Sprint(serial)
			err = s.add(&nostr.Event{ID: id, PubKey: key, Kind: kind, CreatedAt: nostr.Timestamp(serial), Tags: nostr.Tags{{"d", id}}}, 0)
		}
		return first, err
	}
	roster, _ := add("owner", protocol.KindRoster, 1)
	root, _ := add("agent", protocol.KindRoot, 1)
	request, _ := add("member", session, memberShare+1)
	status, _ := add("agent", session, ownShare)
	if len(s.events) != 1+memberShare+ownShare || !s.events.has(root) || s.events.has(request) || s.events.has(status) {
		t.Errorf("%d events, or the wrong ones gave way", len(s.events))
	}
	if _, err := add("owner", delegation, ownShare); err == nil || !s.events.has(roster) {
		t.Errorf("the owner's records past its share: %v", err)
	}
	s.events = append(s.events, slices.Repeat(events{{PubKey: "others"}}, maxEvents-len(s.events))...)
	if _, err := add("newcomer", session, 1); err == nil {
		t.Error("a full relay took a member's event")
	}
	if _, err := add("owner", deletion, 2); err != nil {
		t.Errorf("a full relay refused a revocation: %v", err)
	}
}

func TestSubscriptionsAreBounded(t *testing.T) {
	p := newPeer(newRig(t).Relay, netip.Addr{})
	subscribe := func(want, id string, filters ...nostr.Filter) {
		t.Helper()
		if answer, _ := ask(p, wire.Message{Label: wire.Request, ID: id, Filters: filters}); answer.Label != want {
			t.Errorf("%q with %d filters: %s", id, len(filters), answer.Label)
		}
	}
	subscribe(wire.Closed, "none")
	subscribe(wire.Closed, strings.Repeat("x", maxSubscriptionID+1), kinds(frame))
	subscribe(wire.Closed, "filters", make(nostr.Filters, maxFilters+1)...)
	subscribe(wire.Closed, "values", nostr.Filter{Tags: nostr.TagMap{"p": make([]string, maxFilterValues)}})
	heavy := nostr.Filter{Search: strings.Repeat("x", maxWeight/5)}
	for i, want := range []string{wire.End, wire.End, wire.End, wire.End, wire.Closed} {
		subscribe(want, fmt.Sprint(i), heavy)
	}
	for i := range maxSubscriptions {
		subscribe(wire.End, fmt.Sprint(i), kinds(frame))
	}
	subscribe(wire.End, "0", kinds(session))
	subscribe(wire.Closed, "more", kinds(frame))
	ask(p, wire.Message{Label: wire.Close, ID: "0"})
	subscribe(wire.End, "more", kinds(frame))
}

func TestSlowReaderLosesFramesAndIsCutOffBeforeItMissesMore(t *testing.T) {
	r := newRig(t)
	p := newPeer(r.Relay, netip.Addr{})
	p.subscriptions["all"] = subscription{filters: nostr.Filters{{}}}
	owner := string(r.owner.Public())
	for range backlog {
		p.offer(&nostr.Event{Kind: frame, PubKey: owner})
	}
	for range backlog / 2 {
		p.offer(&nostr.Event{Kind: deletion, PubKey: owner})
	}
	if p.life.Err() != nil || r.Drops().Unread != backlog/2 {
		t.Fatalf("%v, %+v", p.life.Err(), r.Drops())
	}
	if p.offer(&nostr.Event{Kind: deletion, PubKey: owner}); p.life.Err() == nil {
		t.Error("a reader missed a revocation, and was kept")
	}
}

func TestAMembersFloodCostsAReaderNobodyElsesEvents(t *testing.T) {
	r := newRig(t)
	p := newPeer(r.Relay, netip.Addr{})
	p.subscriptions["all"] = subscription{filters: nostr.Filters{{}}}
	for range 2 * backlog {
		p.offer(&nostr.Event{Kind: frame, PubKey: string(r.member.Public())})
		p.offer(&nostr.Event{Kind: session, PubKey: string(r.member.Public())})
	}
	p.offer(&nostr.Event{Kind: frame, PubKey: string(protocol.NewKey().Public())})
	if p.life.Err() != nil || len(p.outbox) != memberBacklog+1 {
		t.Errorf("%v, and %d events wait", p.life.Err(), len(p.outbox))
	}

	frames := r.conn.Subscribe(t.Context(), kinds(frame))
	for i := range 2 * memberBacklog { // What has been read waits no longer.
		r.take(r.event(r.member, frame, 0, "n", fmt.Sprint(i)))
		select {
		case <-frames:
		case <-time.After(patience):
			t.Fatalf("frame %d was lost", i)
		}
	}
}

func TestNobodyHoldsTheConnectionsAgainstARevocation(t *testing.T) {
	for _, writes := range []bool{false, true} {
		r := newRig(t)
		var held []*peer
		for i := range maxPeers - 1 {
			p := newPeer(r.Relay, netip.Addr{})
			if held = append(held, p); !r.join(p) {
				t.Fatalf("connection %d was refused", i)
			}
			t.Cleanup(func() { r.part(p) })
			if i < 40 {
				ask(p, wire.Message{Label: wire.Event, Event: r.event(r.agent, frame, 0, "n", fmt.Sprint(i))})
			} else if writes {
				ask(p, wire.Message{Label: wire.Event, Event: r.event(r.member, frame, 0, "n", fmt.Sprint(i))})
			}
		}
		owners, err := dial.Relay(t.Context(), r.url, "")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(owners.Close)
		if err := owners.Publish(t.Context(), r.event(r.owner, deletion, 0, "e", "grant")); err != nil {
			t.Error(err)
		}
		r.mu.Lock()
		if at := slices.IndexFunc(held, func(p *peer) bool { return p.life.Err() != nil }); at != 40 || len(r.peers) != maxPeers {
			t.Errorf("connection %d gave way, and %d are left", at, len(r.peers))
		}
		r.mu.Unlock()
	}
}

func TestConnectionsAreBoundedAndNoPageConnects(t *testing.T) {
	r := newRig(t)
	status := func(from, origin string) int {
		request, response := httptest.NewRequest(http.MethodGet, "http://relay.example/", nil), httptest.NewRecorder()
		request.RemoteAddr = from + ":1"
		request.Header.Set("Origin", origin)
		r.ServeHTTP(response, request)
		return response.Code
	}
	join := func(from string, n int) {
		for range n {
			p := newPeer(r.Relay, netip.MustParseAddr(from))
			if !r.join(p) {
				t.Fatalf("%s was refused", from)
			}
			t.Cleanup(func() { r.part(p) })
		}
	}
	got := []int{status("127.0.0.1", "https://page.example"), status("127.0.0.1", "http://relay.example")}
	join("192.0.2.1", maxPeersPerAddress)
	got = append(got, status("192.0.2.1", ""), status("192.0.2.2", ""))
	if want := []int{403, 403, 503, 426}; !slices.Equal(got, want) || r.Drops().Connections != 3 {
		t.Errorf("got %v, want %v; %+v", got, want, r.Drops())
	}
}

// No message makes the relay panic, answer nonsense, or keep what its author did not sign.
func FuzzMessage(f *testing.F) {
	r := newRig(f)
	for _, m := range []wire.Message{
		{Label: wire.Event, Event: r.event(r.member, session, 0, "d", "a", "expiration", fmt.Sprint(r.epoch+1))},
		{Label: wire.Event, Event: r.event(r.member, deletion, 0, "e")},
		{Label: wire.Request, ID: "s", Filters: nostr.Filters{{Tags: nostr.TagMap{"d": {"a"}}, Limit: 1}}},
		{Label: wire.Close, ID: "s"},
	} {
		text, _ := m.Text()
		f.Add(text)
	}
	before := r.store.events
	f.Fuzz(func(t *testing.T, text []byte) {
		r.store.hold(before)
		p := newPeer(r.Relay, netip.Addr{})
		defer p.end()
		p.handle(text, func(m wire.Message) {
			answer, _ := m.Text()
			if _, err := wire.Parse(answer); err != nil && len(text) < wire.MaxMessage/8 {
				t.Errorf("answered %q", answer)
			}
		})
		for _, event := range r.store.events {
			if !before.has(event.ID) && (protocol.Verify(*event) != nil || author(event) != r.member.Public()) {
				t.Errorf("kept %v", event)
			}
		}
	})
}
