package keeper

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

func TestAGrantGivesOneTerminal(t *testing.T) {
	w := newWorld(t)
	request := w.ask()
	pending := Pending{request.Session, "ada", w.gateway.Public().Npub(), request.ExpiresAt, false}
	w.await("the request", func() bool { return slices.Equal(w.keeper.Status().Pending, []Pending{pending}) })
	grant := w.approve(w.owner, request, time.Minute)
	if pending.Approved = true; !slices.Equal(w.keeper.Status().Pending, []Pending{pending}) || len(w.shells) > 0 {
		t.Fatalf("after the grant: %+v, and %d shells", w.keeper.Status(), len(w.shells))
	}

	a := w.attachThrough(grant, func(event nostr.Event) { _ = w.conn.Publish(w.ctx, event) })
	a.expect(prompt)
	shell := <-w.shells
	if want := (Use{grant.Event.ID, string(w.gateway.Public()), string(w.owner.Public())}); shell.use != want || shell.size.Load() != [2]uint16{24, 80} {
		t.Errorf("the shell has %+v and %v", shell.use, shell.size.Load())
	}
	if accepted := w.status(grant, protocol.Accepted); accepted.Claim != a.claim {
		t.Errorf("accepted the claim %q", accepted.Claim)
	}
	a.send(protocol.Packet{Type: protocol.Resize, Rows: 50, Cols: 132})
	a.echoes("hunter2")
	if s := w.keeper.Status(); len(s.Pending) != 0 || len(s.Live) != 1 || s.Live[0].BytesIn != 7 || shell.size.Load() != [2]uint16{50, 132} {
		t.Errorf("while open: %+v, size %v", s, shell.size.Load())
	}

	_ = shell.writer.Close()
	a.expect("closed: exited")
	if ended := w.status(grant, protocol.Ended); ended.Reason != "exited" || ended.BytesIn != 7 || ended.BytesOut != 9 {
		t.Errorf("ended: %q, %d in, %d out", ended.Reason, ended.BytesIn, ended.BytesOut)
	}
	w.refuses(grant, "used")
	if s := w.keeper.Status(); len(s.Pending)+len(s.Live) != 0 {
		t.Errorf("at the end: %+v", s)
	}
	w.stop()
	if log := w.log.String(); strings.Contains(log, "hunter2") || !strings.Contains(log, "bytes_out=9") {
		t.Errorf("the log:\n%s", log)
	}
}

// A setback takes the ground from under a grant, be its terminal open or not.
type setback struct {
	name, reason string
	happen       func(*world, protocol.Request, protocol.Grant)
}

func setbacks() []setback {
	type (
		r = protocol.Request
		g = protocol.Grant
	)
	return []setback{
		{"the owner revokes", "revoked", func(w *world, _ r, grant g) { w.revoke(w.owner, grant.Event.ID) }},
		{"the owner denies", "revoked", func(w *world, request r, _ g) { w.revoke(w.owner, request.Event.ID) }},
		{"the requester withdraws", "revoked", func(w *world, request r, _ g) { w.revoke(w.gateway, request.Event.ID) }},
		{"the requester is no member", "not-member", func(w *world, _ r, _ g) { w.enrol(w.owner, w.agent) }},
		{"the agent is no member", "not-member", func(w *world, _ r, _ g) { w.enrol(w.owner, w.gateway) }},
		{"the delegation is withdrawn", "not-delegated", func(w *world, _ r, _ g) { w.delegate(time.Time{}) }},
		{"the delegation has expired", "not-delegated", func(w *world, _ r, _ g) { w.delegate(time.Now().Add(-time.Second)) }},
		{"only a fresh read shows the roster", "not-member", func(w *world, _ r, _ g) {
			w.proxy.Plant(must(protocol.NewRoster(w.owner, w.scope.Channel, []protocol.PublicKey{w.owner.Public(), w.agent.Public()}, w.nextDate())).Event)
		}},
		{"only a fresh read shows the revocation", "revoked", func(w *world, _ r, grant g) {
			w.proxy.Plant(must(protocol.NewRevocation(w.owner, w.scope, grant.Event.ID, time.Now())).Event)
		}},
		{"the relay shows a revocation once", "revoked", func(w *world, _ r, grant g) {
			w.shown(must(protocol.NewRevocation(w.owner, w.scope, grant.Event.ID, time.Now())).Event)
		}},
		{"the relay shows a newer grant once", "revoked", func(w *world, request r, _ g) {
			w.shown(must(protocol.NewGrant(w.owner, request, time.Now().Add(30*time.Second), time.Now().Add(2*time.Second))).Event)
		}},
		{"the relay withholds a revocation", "revoked", func(w *world, _ r, grant g) { must(w.keeper.End(w.ctx, strings.ToUpper(grant.Session))) }},
		{"the relay never finishes", "relay", func(w *world, _ r, _ g) { w.proxy.Stall(true) }},
		{"the relay hides the roster", "relay", func(w *world, _ r, _ g) { w.hide(w.roster) }},
		{"the relay hides the delegation", "relay", func(w *world, _ r, _ g) { w.hide(w.delegation) }},
		{"the relay hides the request", "relay", func(w *world, request r, _ g) { w.hide(request.Event) }},
		{"the relay hides the grant", "relay", func(w *world, _ r, grant g) { w.hide(grant.Event) }},
		{"a roster cannot be read yet", "relay", func(w *world, _ r, _ g) {
			w.proxy.Plant(must(protocol.NewRoster(w.owner, w.scope.Channel, nil, time.Now().Add(time.Hour))).Event)
		}},
		{"a roster cannot be kept", "failed", func(w *world, _ r, _ g) {
			w.shown(w.delegation)
			if err := errors.Join(os.Remove(w.file), os.MkdirAll(filepath.Join(w.file, "full"), 0o700)); err != nil {
				w.Fatal(err)
			}
			w.enrol(w.owner, w.agent, w.gateway, protocol.NewKey())
		}},
		{"the sandbox ends", "sandbox-ended", func(w *world, _ r, _ g) {
			w.endSandbox()
			w.await("the root's deletion", func() bool { return len(w.roots()) == 0 })
		}},
	}
}

func TestNoTerminalOpensUnlessItsGrantHolds(t *testing.T) {
	t.Parallel()
	for _, s := range setbacks() {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld(t)
			request, grant := w.granted()
			s.happen(w, request, grant)
			w.refuses(grant, s.reason)
		})
	}
}

func (w *world) closes(grant protocol.Grant, shell *echo, reason string) {
	w.Helper()
	if ended := w.status(grant, protocol.Ended); ended.Reason != reason || shell.reason.Load() != reason {
		w.Errorf("the requester was told %q and the shell %q, want %q", ended.Reason, shell.reason.Load(), reason)
	}
}

func TestATerminalClosesWhenItsGrantStopsHolding(t *testing.T) {
	t.Parallel()
	for _, s := range append(setbacks(), setback{"the daemon stops", "stopped", func(w *world, _ protocol.Request, _ protocol.Grant) { w.stop() }}) {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld(t)
			request, grant := w.granted()
			_, shell := w.opens(grant)
			began := time.Now()
			s.happen(w, request, grant)
			w.closes(grant, shell, s.reason)
			t.Log("closed after", time.Since(began))
		})
	}
}

func TestATerminalEndsWithItsGrantOrItsRequester(t *testing.T) {
	w := newWorld(t)
	_, grant := w.granted()
	a, shell := w.opens(grant)
	a.send(protocol.Packet{Type: protocol.Close})
	w.closes(grant, shell, "closed")

	grant = w.approve(w.owner, w.ask(), 3*time.Second) // It outlasts a lease.
	_, shell = w.opens(grant)
	w.closes(grant, shell, "expired")
	w.refuses(grant, "used")
}

func TestAShellThatStartsAfterARevocationIsNeverHeard(t *testing.T) {
	w := newWorld(t)
	_, grant := w.granted()
	revocation := must(protocol.NewRevocation(w.owner, w.scope, grant.Event.ID, time.Now()))
	w.starting = func() { w.proxy.Plant(revocation.Event) }
	w.attach(grant)
	w.status(grant, protocol.Ended)
	shell := <-w.shells
	if w.closes(grant, shell, "revoked"); shell.out.Load() != 0 {
		t.Error("its output was read")
	}
}

func TestAGatewayCannotApprove(t *testing.T) {
	w := newWorld(t)
	request := w.ask()
	own := w.approve(w.gateway, request, time.Minute)
	w.refuses(own, "not-owner")

	forged := own
	forged.Event.PubKey = string(w.owner.Public())
	forged.Event.ID = forged.Event.GetID()
	w.proxy.Plant(forged.Event)
	w.shown(forged.Event)
	before := w.keeper.Status().Drops["misaddressed"]
	w.attach(forged)
	w.await("the frame's drop", func() bool { return w.keeper.Status().Drops["misaddressed"] > before || len(w.shells) > 0 })
	if s := w.keeper.Status(); len(w.shells) > 0 || s.Drops["forged"] == 0 || len(s.Pending) != 1 || s.Pending[0].Approved {
		t.Fatalf("%d shells; %+v", len(w.shells), s)
	}
	w.opens(w.approve(w.owner, request, time.Minute))
}

func TestACopyOfItsOwnFirstFrameRefusesNoAttach(t *testing.T) {
	w := newWorld(t)
	_, grant := w.granted()
	var first atomic.Pointer[nostr.Event]
	a := w.attachThrough(grant, func(event nostr.Event) {
		first.CompareAndSwap(nil, &event)
		w.proxy.Inject(event)
	})
	a.expect(prompt)
	w.keeper.mu.Lock()
	p := w.keeper.passes[grant.Event.ID]
	w.keeper.mu.Unlock()
	w.keeper.admit(w.ctx, p, must(w.keeper.readKnock(grant, *first.Load())))
	a.echoes("still here")
	w.keeper.mu.Lock()
	defer w.keeper.mu.Unlock()
	if len(p.refused) > 0 {
		t.Errorf("it was refused as %v", p.refused)
	}
}

func TestARefusalSpendsNoGrant(t *testing.T) {
	w := newWorld(t)
	_, grant := w.granted()
	w.obstacle.Store(new(errors.New("open /secret/path")))
	w.refuses(grant, "failed")
	w.obstacle.Store(&ErrBusy)
	var first atomic.Pointer[nostr.Event]
	w.attachThrough(grant, func(event nostr.Event) {
		first.CompareAndSwap(nil, &event)
		w.proxy.Inject(event)
	}).expect("closed: busy")

	w.obstacle.Store(nil)
	w.proxy.Inject(*first.Load()) // A relay cannot spend it for a requester who has left.
	w.opens(grant)

	_, grant = w.granted()
	w.obstacle.Store(&ErrUsed)
	w.refuses(grant, "used")
	if pending := w.keeper.Status().Pending; len(pending) != 0 {
		t.Errorf("pending: %+v", pending)
	}
}

func TestAnOlderRecordNeverWins(t *testing.T) {
	t.Parallel()
	for reason, change := range map[string]func(*world) nostr.Event{
		"not-member": func(w *world) nostr.Event {
			return must(protocol.NewRoster(w.owner, w.scope.Channel, []protocol.PublicKey{w.owner.Public(), w.agent.Public()}, w.nextDate())).Event
		},
		"not-delegated": func(w *world) nostr.Event {
			return must(protocol.NewDelegation(w.owner, w.scope.Channel, w.gateway.Public(), time.Time{}, w.nextDate())).Event
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t)
			_, grant := w.granted()
			w.shown(change(w)) // The relay goes on serving the older one.
			w.refuses(grant, reason)
			w.stop()
			w.start()
			_, grant = w.granted()
			w.refuses(grant, reason)
		})
	}
}

func TestNoGrantOutlastsItsKeeper(t *testing.T) {
	w := newWorld(t)
	_, grant := w.granted()
	w.shown(must(protocol.NewRevocation(w.owner, w.scope, grant.Event.ID, time.Now())).Event)
	w.stop()
	w.start()
	w.awaitGrant(grant)
	w.refuses(grant, "sandbox-ended")
}

func TestDamagedRecordsStopTheKeeper(t *testing.T) {
	w := newWorld(t)
	w.shown(w.delegation)
	w.stop()
	whole := string(must(os.ReadFile(w.file)))
	for _, text := range []string{"", whole[:len(whole)/2], strings.Replace(whole, "/v1", "/v0", 1), strings.Replace(whole, string(w.gateway.Public()), string(protocol.NewKey().Public()), 1)} {
		if err := os.WriteFile(w.file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := New(w.keeper.options); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}

func TestRacingAttachesGetOneShell(t *testing.T) {
	w := newWorld(t)
	_, grant := w.granted()
	both, release := context.WithCancel(w.ctx)
	defer release()
	w.starting = func() { <-both.Done() } // The winner's shell starts only once the loser has been told.
	attaches, heard := []attach{w.attach(grant), w.attach(grant)}, make([]string, 2)
	var hearing sync.WaitGroup
	for i, a := range attaches {
		hearing.Go(func() {
			defer release()
			heard[i] = a.next()
		})
	}
	hearing.Wait()
	winner := slices.Index(heard, prompt)
	if winner < 0 || heard[1-winner] != "closed: used" || len(w.shells) != 1 {
		t.Fatalf("they heard %q, from %d shells", heard, len(w.shells))
	}
	attaches[1-winner].send(protocol.Packet{Type: protocol.Data, Data: []byte("loser")})
	w.await("the loser's frame", func() bool { return w.keeper.Status().Drops["out-of-window"] > 1 })
	attaches[winner].echoes("winner")
}

func unsigned(event nostr.Event) nostr.Event {
	event.Sig = strings.Repeat("1", 128)
	return event
}

func TestAFrameNeedsItsSignature(t *testing.T) {
	w := newWorld(t)
	_, grant := w.granted()
	var spoil atomic.Bool
	spoil.Store(true)
	a := w.attachThrough(grant, func(event nostr.Event) {
		if spoil.Load() {
			event = unsigned(event)
		}
		w.proxy.Inject(event)
	})
	w.await("a verdict on the first frame", func() bool { return w.keeper.Status().Drops["forged"] > 0 || len(w.shells) > 0 })
	if len(w.shells) > 0 {
		t.Fatal("an unsigned frame opened a terminal")
	}
	spoil.Store(false)
	a.expect(prompt)

	shell, before := <-w.shells, w.keeper.Status().Drops["forged"]
	spoil.Store(true)
	a.send(protocol.Packet{Type: protocol.Data, Data: []byte("ls")})
	w.await("a verdict on the input", func() bool { return w.keeper.Status().Drops["forged"] > before+1 || shell.in.Load() > 0 })
	if shell.in.Load() > 0 {
		t.Fatal("an unsigned frame reached the shell")
	}
	spoil.Store(false)
	a.expect("ls")
}

func TestJunkDisturbsNoTerminal(t *testing.T) {
	w := newWorld(t)
	request, grant := w.granted()
	var frame atomic.Pointer[nostr.Event]
	a := w.attachThrough(grant, func(event nostr.Event) {
		frame.Store(&event)
		w.proxy.Inject(event)
	})
	a.expect(prompt)
	a.echoes("before")

	stranger := protocol.NewKey()
	altered := func(event nostr.Event, alter func(*nostr.Event)) nostr.Event {
		alter(&event)
		event.ID = event.GetID()
		return event
	}
	oldRoster := must(protocol.NewRoster(w.owner, w.scope.Channel, nil, w.date.Add(-time.Hour))).Event
	forgedRoster := unsigned(must(protocol.NewRoster(w.owner, w.scope.Channel, nil, w.nextDate())).Event)
	forgedRevocation := unsigned(must(protocol.NewRevocation(w.owner, w.scope, grant.Event.ID, time.Now())).Event)
	anothersDelegation := must(protocol.NewDelegation(w.owner, w.scope.Channel, stranger.Public(), time.Time{}, time.Now().Add(time.Hour))).Event
	w.proxy.Plant(oldRoster, forgedRoster, forgedRevocation, anothersDelegation)
	for _, junk := range []struct {
		cause string
		event nostr.Event
	}{
		{"repeated", *frame.Load()},
		{"repeated", grant.Event},
		{"stale", altered(*frame.Load(), func(e *nostr.Event) { e.CreatedAt -= 60 })},
		{"future", altered(*frame.Load(), func(e *nostr.Event) { e.CreatedAt += 60 })},
		{"oversized", altered(*frame.Load(), func(e *nostr.Event) { e.Content = strings.Repeat("A", protocol.MaxFrameContent+1) })},
		{"misaddressed", altered(*frame.Load(), func(e *nostr.Event) { e.PubKey = string(w.owner.Public()) })},
		{"malformed", altered(request.Event, func(e *nostr.Event) { e.Tags = nostr.Tags{{"p", string(w.agent.Public())}} })},
		{"stale", oldRoster},
		{"forged", forgedRoster},
		{"forged", forgedRevocation},
	} {
		before := w.keeper.Status().Drops[junk.cause]
		w.proxy.Inject(junk.event)
		w.await("a drop as "+junk.cause, func() bool { return w.keeper.Status().Drops[junk.cause] > before })
	}
	flood := altered(*frame.Load(), func(e *nostr.Event) { e.PubKey = string(stranger.Public()) })
	if w.proxy.Inject(flood)+w.proxy.Inject(w.newRequest(stranger).Event) > 0 {
		t.Error("the keeper subscribes to a stranger's events")
	}
	w.proxy.InjectText([]byte(`["EVENT",`))
	forged := w.keeper.Status().Drops["forged"]
	w.await("two fresh reads", func() bool { return w.keeper.Status().Drops["forged"] >= forged+4 })
	a.echoes("after")
}

func TestPendingRequestsAreMembersAndFew(t *testing.T) {
	w := newWorld(t)
	stranger, member := protocol.NewKey(), protocol.NewKey()
	w.shown(w.enrol(w.owner, w.agent, w.gateway, member))
	w.proxy.Inject(w.newRequest(stranger).Event)
	w.publish(w.newRequest(member).Event) // It has no delegation.
	w.await("its drop", func() bool { return w.keeper.Status().Drops["misaddressed"] > 0 })
	if pending := w.keeper.Status().Pending; len(pending) != 0 {
		t.Fatalf("pending: %+v", pending)
	}
	for range maxRequests + 2 {
		w.ask()
	}
	w.await("two drops", func() bool { return w.keeper.Status().Drops["over-rate"] >= 2 })
	w.shown(w.newRequest(w.owner).Event)
	if pending := w.keeper.Status().Pending; len(pending) != maxRequests+1 {
		t.Fatalf("%d are pending", len(pending))
	}
	_, grant := w.granted() // The owner can approve one that is not listed.
	w.opens(grant)
	w.shown(w.delegate(time.Time{}))
	if pending := w.keeper.Status().Pending; len(pending) != 1 {
		t.Fatalf("pending: %+v", pending)
	}
}

func TestTheKeeperOutlastsItsConnection(t *testing.T) {
	w := newWorld(t)
	w.proxy.Cut()
	_, grant := w.granted()
	a, _ := w.opens(grant)
	a.echoes("again")
}

func TestEndOwnsUpToAShellThatLivesOn(t *testing.T) {
	w := newWorld(t)
	_, grant := w.granted()
	_, shell := w.opens(grant)
	shell.stuck.Store(true)
	if _, err := w.keeper.End(w.ctx, grant.Session); err == nil || !strings.Contains(err.Error(), "a process lives on") {
		t.Errorf("got %v", err)
	}
}

func TestARequesterCannotCrowdOutTheOwnersRevocation(t *testing.T) {
	w := newWorld(t)
	_, grant := w.granted()
	owners := must(protocol.NewRevocation(w.owner, w.scope, grant.Event.ID, time.Now())).Event
	requesters := must(protocol.NewRevocation(w.gateway, w.scope, grant.Event.ID, time.Now())).Event
	if !slices.ContainsFunc(w.keeper.groundsOf(grant), func(f nostr.Filter) bool { return f.Matches(&owners) && !f.Matches(&requesters) }) {
		t.Error("the owner's revocations have no filter of their own")
	}
}

func TestOldFramesUseUpNoKnocks(t *testing.T) {
	w := newWorld(t)
	_, grant := w.granted()
	conversation := must(protocol.NewConversation(w.gateway, w.agent.Public(), grant.Scope, grant.Event.ID, protocol.NewClaim()))
	old := must(conversation.Seal(protocol.Frame{Seq: 1, Packet: protocol.Packet{Type: protocol.Open, Rows: 24, Cols: 80}}, 0, time.Now().Add(-time.Minute)))
	for range 8 * knockRate {
		if err := w.keeper.route(w.ctx, old); !errors.Is(err, protocol.Stale) {
			t.Fatal(err)
		}
	}
	w.opens(grant)
}

func TestARootsDeletionCannotBeForeseen(t *testing.T) {
	w := newWorld(t)
	root, now := must(protocol.ReadRoot(w.roots()[0], time.Now())), time.Now()
	if first := must(root.Deletion(w.agent, now)); must(root.Deletion(w.agent, now)).ID == first.ID {
		t.Error("its id follows from the root and the date")
	}
}
