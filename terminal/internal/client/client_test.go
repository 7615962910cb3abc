package client

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/relays"
	"github.com/sequester/sequester/terminal/internal/protocol"
	"github.com/sequester/sequester/terminal/internal/relay"
)

// scene is a channel with the sandbox ada, whose relay can be made to lie.
type scene struct {
	*testing.T
	*relays.Proxy
	agent          protocol.Key
	owner, gateway *Client
}

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	s := &scene{T: t, agent: protocol.NewKey()}
	ownerFile, gatewayFile := filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "key")
	owner := get(protocol.CreateKey(ownerFile)).Public()
	get(NewIdentity(gatewayFile))
	r := get(relay.New(relay.Options{Owner: owner, Agent: s.agent.Public()}))
	server := httptest.NewServer(r)
	t.Cleanup(func() { r.Close(); server.Close() })
	s.Proxy = relays.NewProxy(t, "ws"+strings.TrimPrefix(server.URL, "http"), 1)
	open := func(file string) *Client {
		c := get(Open(t.Context(), Options{Address: s.URL + "#" + s.agent.Public().Npub(), KeyFile: file}))
		t.Cleanup(c.Close)
		return c
	}
	s.owner, s.gateway = open(ownerFile), open(gatewayFile)
	if err := s.owner.store(t.Context(), get(protocol.NewRoot(s.agent, owner, "ada", time.Now().Add(-time.Minute))).Event); err != nil {
		t.Fatal(err)
	}
	get(s.owner.InitMembers(t.Context()))
	get(s.owner.AddMember(t.Context(), s.npub()))
	get(s.owner.Delegate(t.Context(), s.npub(), time.Now().Add(time.Hour)))
	return s
}

func (s *scene) npub() string { return s.gateway.key.Public().Npub() }

func (s *scene) refuses(words string) func(any, error) {
	return func(_ any, err error) {
		s.Helper()
		if err == nil || !strings.Contains(err.Error(), words) {
			s.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestNoReadOfTheRosterLosesAMember(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	stranger := func() string { return protocol.NewKey().Public().Npub() }
	old := get(s.owner.lastRoster()).Event
	get(s.owner.AddMember(ctx, stranger()))
	current := get(s.owner.lastRoster()).Event
	s.Hide(func(e nostr.Event) bool { return e.ID == current.ID })
	s.Plant(old)
	if list := get(s.owner.AddMember(ctx, stranger())); len(list.Members) != 5 {
		t.Errorf("after a stale read: %v", list)
	}

	s.Plant()
	s.Hide(func(e nostr.Event) bool { return e.Kind == protocol.KindRoster })
	s.refuses("does not show it")(s.owner.InitMembers(ctx))
	if err := os.WriteFile(s.owner.keptFile(), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.refuses("damaged")(s.owner.AddMember(ctx, stranger()))
	if err := os.Remove(s.owner.keptFile()); err != nil {
		t.Fatal(err)
	}
	s.refuses("shows no roster")(s.owner.AddMember(ctx, stranger()))
	s.Hide(nil)
	s.refuses("only the owner")(s.gateway.AddMember(ctx, stranger()))
	if list := get(s.gateway.Members(ctx)); len(list.Members) != 5 {
		t.Errorf("in the end: %v", list)
	}
}

func TestOnlyTheAgentAnnouncesASandbox(t *testing.T) {
	s := newScene(t)
	impostor := protocol.NewKey()
	forged := get(protocol.NewRoot(s.agent, impostor.Public(), "bob", time.Now().Add(-time.Second))).Event
	forged.Sig = strings.Repeat("1", len(forged.Sig))
	s.Plant(forged, get(protocol.NewRoot(impostor, impostor.Public(), "bob", time.Now().Add(-time.Second))).Event)
	s.refuses("no sandbox")(s.gateway.Request(t.Context(), "bob", time.Minute))
	if asked := get(s.gateway.Request(t.Context(), "ada", time.Minute)); asked.Owner != s.owner.key.Public().Npub() || asked.State != Pending {
		t.Errorf("%+v", asked)
	}
}

func TestARequestIsReadAgainAfterTheOwnerAnswers(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	for words, meanwhile := range map[string]func(id string){
		"taken back": func(id string) { get(s.owner.Deny(ctx, id)) },
		"has changed": func(id string) {
			ch := get(s.gateway.readChannel(ctx))
			shown := get(s.gateway.find(ctx, ch, id, ""))[0].request.Event
			other := shown
			other.CreatedAt++
			if err := errors.Join(s.gateway.key.Sign(&other), s.gateway.store(ctx, other)); err != nil {
				t.Fatal(err)
			}
		},
	} {
		id := get(s.gateway.Request(ctx, "ada", time.Minute)).Session
		s.refuses(words)(s.owner.Approve(ctx, Approval{Session: id, Lifetime: time.Hour, Confirm: func(*Session) error { meanwhile(id); return nil }}))
		if grants := get(s.owner.relay.Query(ctx, protocol.SessionFilter(id, protocol.Granted))); len(grants) > 0 {
			t.Errorf("%s: a grant was signed", words)
		}
	}
}

func TestAGatewaysFloodKeepsNoGrantFromBeingRevoked(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	id := get(s.gateway.Request(ctx, "ada", time.Minute)).Session
	get(s.owner.Approve(ctx, Approval{Session: id, Lifetime: time.Hour, Confirm: func(*Session) error { return nil }}))
	granted := get(s.owner.find(ctx, get(s.owner.readChannel(ctx)), id, ""))[0]
	junk := get(protocol.NewRevocation(s.gateway.key, granted.Scope, strings.Repeat("0", 64), time.Now())).Event
	flood := make([]nostr.Event, 2100)
	for i := range flood {
		flood[i], flood[i].ID = junk, fmt.Sprintf("%064x", i)
	}
	s.Plant(flood...)
	s.refuses("too large")(s.owner.readSessions(ctx, get(s.owner.readChannel(ctx)), id))

	get(s.owner.Revoke(ctx, id))
	revocations := get(s.owner.relay.Query(ctx, protocol.RevocationFilter(s.agent.Public(), s.owner.key.Public())))
	if !slices.ContainsFunc(revocations, func(e nostr.Event) bool { return e.Tags.ContainsAny("e", []string{granted.grant.Event.ID}) }) {
		t.Errorf("the grant is not among %v", revocations)
	}
}

func TestAKeyInAMissingFolderIsBadInput(t *testing.T) {
	if _, err := NewIdentity(filepath.Join(t.TempDir(), "no", "such", "key")); !problem.IsInput(err) {
		t.Error(err)
	}
}

func TestTheOwnerSignsWhatWasShownAndNothingElse(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	asked := get(s.gateway.Request(ctx, "ada", time.Hour))
	wantState := func(want State) {
		t.Helper()
		if list := get(s.owner.List(ctx)).Sessions; len(list) != 1 || list[0].State != want {
			t.Errorf("%+v, want %s", list, want)
		}
	}
	var shown Session
	good := Approval{Session: strings.ToUpper(asked.Session), Lifetime: time.Minute, Confirm: func(terms *Session) error { shown = *terms; return nil }}
	for words, spoil := range map[string]func(*Approval){
		`not "bob"`:  func(a *Approval) { a.Sandbox = "bob" },
		"is by":      func(a *Approval) { a.Requester = protocol.NewKey().Public().Npub() },
		"declined":   func(a *Approval) { a.Confirm = func(*Session) error { return errors.New("declined") } },
		"not the id": func(a *Approval) { a.Session = "ada" },
	} {
		bad := good
		spoil(&bad)
		s.refuses(words)(s.owner.Approve(ctx, bad))
	}
	s.refuses("only the owner")(s.gateway.Deny(ctx, asked.Session))
	wantState(Pending)

	get(s.owner.Approve(ctx, good))
	signed := get(s.gateway.awaitGrant(ctx, Attachment{Session: asked.Session}))
	if shown.Sandbox != "ada" || shown.Requester != s.npub() || !signed.ExpiresAt.Equal(shown.Expires) || time.Until(shown.Expires) > time.Minute {
		t.Errorf("%+v was shown, and %+v signed", shown, signed.Terms)
	}
	s.refuses("approved already")(s.owner.Approve(ctx, good))
	get(s.owner.Revoke(ctx, asked.Session))
	wantState(Revoked)
	s.refuses("taken back")(s.owner.Approve(ctx, good))
}
