package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/problem"
)

var (
	owner, agent, gateway, stranger = testKey(1), testKey(2), testKey(3), testKey(4)

	now       = time.Unix(1_800_000_000, 0)
	otherID   = strings.Repeat("a", 64)
	otherUUID = "6f1b1d0e-3a57-4c1e-9d55-0c2f8a7b9e41"
	root      = must(NewRoot(agent, owner.public, "garden", now))
	scope     = root.Scope
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func testKey(n byte) Key { return must(KeyFromSecret([32]byte(slices.Repeat([]byte{n, 0xab}, 16)))) }

// An edit changes an event, which owns its tags.
type edit func(*nostr.Event)

func edited(event nostr.Event, edits ...edit) nostr.Event {
	event.Tags = slices.Clone(event.Tags)
	for _, change := range edits {
		change(&event)
	}
	return event
}

func signedBy(key Key) edit { return func(e *nostr.Event) { must(0, key.Sign(e)) } }

func withTag(words ...string) edit { return func(e *nostr.Event) { e.Tags = append(e.Tags, words) } }

func withoutTag(name string) edit {
	return func(e *nostr.Event) {
		e.Tags = slices.DeleteFunc(e.Tags, func(tag nostr.Tag) bool { return tag[0] == name })
	}
}

func setTag(name, value string) edit {
	return func(e *nostr.Event) { *e = edited(*e, withoutTag(name), withTag(name, value)) }
}

func replace(old, by string) edit {
	return func(e *nostr.Event) {
		if !strings.Contains(e.Content, old) {
			panic("the content has no " + old)
		}
		e.Content = strings.ReplaceAll(e.Content, old, by)
	}
}

func dated(at time.Time) edit {
	return func(e *nostr.Event) { e.CreatedAt = nostr.Timestamp(at.Unix()) }
}

// A sample is a sound event, its signer, its reader and the tags that it must have once each.
type sample struct {
	event  nostr.Event
	signer Key
	read   func(nostr.Event) error
	once   string
}

func reader[T any](read func(nostr.Event, time.Time) (T, error)) func(nostr.Event) error {
	return func(event nostr.Event) error { _, err := read(event, now); return err }
}

func samples() map[string]sample {
	request := must(NewRequest(gateway, scope, now.Add(time.Minute), now))
	grant := must(NewGrant(owner, request, now.Add(time.Hour), now))
	accepted := must(NewStatus(agent, Status{Stage: Accepted, Grant: grant}, now))
	ended := must(NewStatus(agent, Status{Stage: Ended, Grant: grant, BytesIn: 3, BytesOut: 7, Reason: "revoked"}, now))
	readRevocation := func(event nostr.Event) error { _, err := ReadRevocation(event); return err }
	sender, receiver := must(NewConversation(gateway, agent.public, scope, grant.Event.ID, otherUUID)), must(NewConversation(agent, gateway.public, scope, grant.Event.ID, otherUUID))
	return map[string]sample{
		"root":       {root.Event, agent, reader(ReadRoot), "d h p"},
		"roster":     {must(NewRoster(owner, scope.Channel, []PublicKey{owner.public, agent.public}, now)).Event, owner, reader(ReadRoster), "d h"},
		"delegation": {must(NewDelegation(owner, scope.Channel, gateway.public, now.Add(time.Hour), now)).Event, owner, reader(ReadDelegation), "d h p"},
		"request":    {request.Event, gateway, reader(ReadRequest), "d h e p expiration"},
		"grant":      {grant.Event, owner, reader(ReadGrant), "d h e p expiration"},
		"accepted":   {accepted.Event, agent, reader(ReadStatus), "d h e p " + claimTag},
		"ended":      {ended.Event, agent, reader(ReadStatus), "d h e p"},
		"revocation": {must(NewRevocation(owner, scope, grant.Event.ID, now)).Event, owner, readRevocation, "h e p"},
		"frame":      {must(sender.Seal(Frame{1, 0, Packet{Type: Close}}, 0, now)), gateway, reader(receiver.Open), "h e p " + claimTag},
	}
}

func TestEveryKindOfEventIsReadStrictly(t *testing.T) {
	all := samples()
	for kind, s := range all {
		check := func(what string, want error, edits ...edit) {
			t.Helper()
			if err := s.read(edited(s.event, edits...)); !errors.Is(err, want) {
				t.Errorf("%s, %s: got %v, want %v", kind, what, err, want)
			}
		}
		resigned := signedBy(s.signer)
		check("as made", nil)
		check("with a tag that means nothing here", nil, withTag(), withTag("alt", "x"), resigned)
		check("with another's signature", Forged, func(e *nostr.Event) { e.Sig = edited(*e, signedBy(stranger)).Sig })
		check("with another id", Forged, func(e *nostr.Event) { e.ID = otherID })
		check("changed, with an id to suit", Forged, withTag("alt", "x"), func(e *nostr.Event) { e.ID = e.GetID() })
		check("with a short id", Malformed, func(e *nostr.Event) { e.ID = e.ID[:63] })
		check("with a long id", Malformed, func(e *nostr.Event) { e.ID += "00" })
		check("with a signature in capitals", Malformed, func(e *nostr.Event) { e.Sig = strings.ToUpper(e.Sig) })
		check("of another kind", Malformed, func(e *nostr.Event) { e.Kind = 1 }, resigned)
		check("with no date", Malformed, dated(time.Unix(0, 0)), resigned)
		check("with long content", Oversized, func(e *nostr.Event) { e.Content += strings.Repeat(" ", MaxFrameContent) }, resigned)
		check("with a long tag", Oversized, withTag("alt", strings.Repeat("x", maxTagWord+1)), resigned)
		check("with a wide tag", Oversized, withTag(make([]string, maxTagWords+1)...), resigned)
		check("with many tags", Oversized, append(slices.Repeat([]edit{withTag("alt")}, 300), resigned)...)
		if kind == "revocation" {
			check("from a fast clock", nil, dated(now.Add(time.Hour)), resigned)
		} else {
			check("a second early", Future, dated(now.Add(time.Second)), resigned)
		}
		if strings.HasPrefix(s.event.Content, "{") {
			prepend := func(member string) edit {
				return func(e *nostr.Event) { e.Content = "{" + member + "," + e.Content[1:] }
			}
			check("with an unknown member", Malformed, prepend(`"shell":"sh"`), resigned)
			check("with a member twice", Malformed, prepend(`"version":1`), resigned)
			check("with a member in capitals", Malformed, replace(`{"version"`, `{"Version"`), resigned)
			check("of another version", Malformed, replace(`"version":1`, `"version":2`), resigned)
			check("with more after its end", Malformed, func(e *nostr.Event) { e.Content += "{}" }, resigned)
		}
		for name := range strings.FieldsSeq(s.once) {
			for what, change := range map[string]edit{
				"none": withoutTag(name), "two": withTag(name, tag(s.event, name)), "a bare second": withTag(name), "a wrong": setTag(name, "x"),
			} {
				if s.read(edited(s.event, change, resigned)) == nil {
					t.Errorf("%s: read with %s %s", kind, what, name)
				}
			}
		}
		for otherKind, other := range all {
			statuses := StageOf(s.event) != Requested && StageOf(s.event) != Granted && s.event.Kind == KindSession && (otherKind == "accepted" || otherKind == "ended")
			if otherKind != kind && !statuses && other.read(s.event) == nil {
				t.Errorf("a %s was read as a %s", kind, otherKind)
			}
		}
	}
}

func TestSessionEventsKeepTheirRules(t *testing.T) {
	all := samples()
	request, grant := must(ReadRequest(all["request"].event, now)), all["grant"].event
	expiry := strconv.FormatInt(request.ExpiresAt.Unix(), 10)
	expiring := func(at time.Time) edit {
		text := strconv.FormatInt(at.Unix(), 10)
		return func(e *nostr.Event) { *e = edited(*e, replace(expiry, text), setTag("expiration", text)) }
	}
	for _, c := range []struct {
		kinds, what string
		change      edit
		want        error
	}{
		{"request grant ended", "another mode", replace(`"mode":"terminal"`, `"mode":"snapshot"`), Malformed},
		{"request grant ended", "another session", replace(`"session":"`+request.Session, `"session":"`+otherUUID), Malformed},
		{"request grant ended frame", "another thread", setTag("e", otherID), Misaddressed},
		{"request grant ended frame root", "another channel", setTag("h", otherUUID), Misaddressed},
		{"request grant ended frame", "another recipient", setTag("p", string(stranger.public)), Misaddressed},
		{"request grant", "more in its scope", replace(`"scope":{`, `"scope":{"root":true,`), Malformed},
		{"request grant", "a misspelt requester", replace(string(gateway.public), "gateway"), Malformed},
		{"request grant", "a padded expiration", setTag("expiration", "0"+expiry), Malformed},
		{"request grant", "an hour", expiring(now.Add(time.Hour - backdating)), nil},
		{"request grant", "an hour and a second", expiring(now.Add(time.Hour - backdating + time.Second)), Malformed},
		{"request grant", "an end before its start", expiring(now.Add(-time.Minute)), Malformed},
		{"request grant", "no time left", expiring(now), Stale},
		{"request grant", "2049 bytes", func(e *nostr.Event) { e.Content += strings.Repeat(" ", 2049-len(e.Content)) }, Oversized},
		{"request", "a request's id", replace(`"request_id":null`, `"request_id":"`+otherID+`"`), Malformed},
		{"request", "another's name", replace(string(gateway.public), string(owner.public)), Misaddressed},
		{"grant", "no request", replace(`"`+request.Event.ID+`"`, "null"), Malformed},
		{"accepted ended", "a forged grant", replace(grant.Sig, request.Event.Sig), Forged},
		{"accepted ended", "more in its grant", replace(`"grant":{`, `"grant":{"x":1,`), Malformed},
		{"ended", "a negative count", replace(`"bytes_in":3`, `"bytes_in":-3`), Malformed},
		{"ended", "the stage of a grant", func(e *nostr.Event) {
			*e = edited(*e, replace(`"status":"ended"`, `"status":"grant"`), setTag("d", Granted.Address(request.Session)))
		}, Malformed},
		{"ended", "an escape in its reason", setTag("reason", "a\x1b[2Jb"), Malformed},
		{"roster", "a role", withTag("p", string(gateway.public), "muted"), Malformed},
		{"roster", "a member twice", withTag("p", string(owner.public)), Malformed},
		{"delegation", "another gateway", setTag("p", string(stranger.public)), Malformed},
		{"frame", "15 seconds of age", dated(now.Add(-15 * time.Second)), nil},
		{"frame", "16 seconds of age", dated(now.Add(-16 * time.Second)), Stale},
		{"frame", "only line ends", func(e *nostr.Event) { e.Content = strings.Repeat("\n", 132) }, Forged},
		{"frame", "another's cipher", func(e *nostr.Event) { e.Content = root.sealedName }, Forged},
	} {
		for kind := range strings.FieldsSeq(c.kinds) {
			s := all[kind]
			if err := s.read(edited(s.event, c.change, signedBy(s.signer))); !errors.Is(err, c.want) {
				t.Errorf("%s with %s: got %v, want %v", kind, c.what, err, c.want)
			}
		}
	}
	for kind := range strings.FieldsSeq("request accepted ended root frame") {
		if err := all[kind].read(edited(all[kind].event, signedBy(owner))); !errors.Is(err, Misaddressed) {
			t.Errorf("%s signed by the owner: %v", kind, err)
		}
	}
	status, err := ReadStatus(all["ended"].event, now.Add(2*time.Hour))
	if err != nil || status.Grant.Event.ID != grant.ID || status.BytesIn != 3 || status.BytesOut != 7 || status.Reason != "revoked" {
		t.Errorf("after its grant expired, the end reads as %+v, %v", status, err)
	}
}

func TestNoIDCanBeForeseen(t *testing.T) {
	first := must(NewRevocation(owner, scope, otherID, now))
	if second := must(NewRevocation(owner, scope, otherID, now)); first.Event.ID == second.Event.ID {
		t.Error("two revocations have one id")
	}
}

func TestARosterHasALimit(t *testing.T) {
	var members []PublicKey
	for i := range MaxMembers + 1 {
		members = append(members, PublicKey(fmt.Sprintf("%064x", i)))
	}
	if _, err := NewRoster(owner, scope.Channel, members, now); !problem.IsInput(err) {
		t.Errorf("one too many: %v", err)
	}
	members[0] = members[1]
	if roster, err := NewRoster(owner, scope.Channel, members, now); err != nil || len(roster.Members) != MaxMembers {
		t.Errorf("a full roster has %d members: %v", len(roster.Members), err)
	}
}

func TestLifetimes(t *testing.T) {
	for lifetime, sound := range map[time.Duration]bool{-time.Second: false, 0: false, time.Second: true, time.Hour: true, time.Hour + time.Second: false} {
		if _, err := NewRequest(owner, scope, now.Add(lifetime), now); (err == nil) != sound {
			t.Errorf("a request for %v: %v", lifetime, err)
		}
	}
	request := must(NewRequest(owner, scope, now.Add(time.Minute), now))
	if _, err := ReadRequest(request.Event, now.Add(-backdating)); err != nil {
		t.Errorf("a clock that is a little behind: %v", err)
	}
	if grant := must(NewGrant(owner, request, now.Add(time.Hour), now)); !grant.ExpiresAt.Equal(request.ExpiresAt) {
		t.Errorf("the grant lasts until %v, and its request until %v", grant.ExpiresAt, request.ExpiresAt)
	}
}

func TestARootNamesItsSandboxToTheOwnerAlone(t *testing.T) {
	if name, err := root.Name(owner); name != "garden" || err != nil || strings.Contains(root.Event.String(), "garden") {
		t.Errorf("the name is %q, %v, in %s", name, err, root.Event)
	}
	if name, err := root.Name(gateway); err == nil {
		t.Errorf("a gateway read %q", name)
	}
	if !root.Is(agent.public, "garden") || root.Is(agent.public, "Garden") || root.Is(stranger.public, "garden") {
		t.Error("Is mistakes the root")
	}
	copied := edited(root.Event, setTag("h", Channel(stranger.public)), signedBy(stranger))
	if must(ReadRoot(copied, now)).Is(agent.public, "garden") {
		t.Error("a stranger's copy passes as the root")
	}
	moved := edited(root.Event, setTag("d", rootAddress(agent.public, "bank")), signedBy(agent))
	if name, err := must(ReadRoot(moved, now)).Name(owner); err == nil {
		t.Errorf("the root of bank is named %q", name)
	}
	if must(NewRoot(agent, owner.public, "garden", now)).Scope == scope {
		t.Error("a restart kept its thread")
	}
}

func TestFiltersFindTheirEventsAndNoOthers(t *testing.T) {
	all := samples()
	session := must(ReadRequest(all["request"].event, now)).Session
	for _, c := range []struct {
		filter nostr.Filter
		want   string
	}{
		{RootFilter(agent.public, "garden"), "root"},
		{RootFilter(agent.public, "bank"), ""},
		{RootsFilter(agent.public), "root"},
		{RosterFilter(owner.public, scope.Channel), "roster"},
		{DelegationFilter(owner.public, scope.Channel), "delegation"},
		{RevocationFilter(agent.public, gateway.public, owner.public), "revocation"},
		{SessionFilter(session, Granted, Ended), "grant ended"},
		{ChannelFilter(scope.Channel), "request grant accepted ended"},
		{FrameFilter(scope, gateway.public, agent.public), "frame"},
	} {
		for kind, s := range all {
			if got := c.filter.Matches(&s.event); got != slices.Contains(strings.Fields(c.want), kind) {
				t.Errorf("%v matches the %s: %v", c.filter, kind, got)
			}
		}
	}
	for kind, s := range all {
		if stage := StageOf(s.event); s.event.Kind == KindSession && string(stage) != kind || s.event.Kind != KindSession && stage != "" {
			t.Errorf("the %s is at the stage %q", kind, stage)
		}
	}
}

func TestQuickChangesAreDatedInOrderAndNeverAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var previous nostr.Timestamp
		for range 10 {
			date := must(DateAfter(t.Context(), previous))
			if date.Unix() <= int64(previous) || date.After(time.Now()) {
				t.Fatalf("after %d, at %v, the date is %v", previous, time.Now(), date)
			}
			previous = nostr.Timestamp(date.Unix())
		}
		if _, err := DateAfter(t.Context(), previous+60); !errors.Is(err, Future) {
			t.Errorf("after a record from the future: %v", err)
		}
	})
}

// FuzzRead signs whatever it is given, so that it gets past the signature.
func FuzzRead(f *testing.F) {
	all := samples()
	for _, s := range all {
		f.Add([]byte(s.event.String()), s.signer.secret())
	}
	f.Fuzz(func(t *testing.T, text []byte, secret string) {
		var event nostr.Event
		key, err := ParseKey(secret)
		if err != nil || event.UnmarshalJSON(text) != nil {
			return
		}
		for _, event := range []nostr.Event{event, edited(event, signedBy(key))} {
			StageOf(event)
			for kind, s := range all {
				err := s.read(event)
				if _, counted := errors.AsType[Cause](err); err != nil && !counted {
					t.Errorf("as a %s: %v has no cause", kind, err)
				} else if err == nil && (event.Kind != s.event.Kind || event.ID != event.GetID() || !isUUID(tag(event, "h"))) {
					t.Errorf("read as a %s: %s", kind, event)
				}
			}
		}
	})
}
