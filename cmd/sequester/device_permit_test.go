package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/ledger/receipt"
)

// standIn is a device written in Go.
type standIn struct {
	*world
	door    apiCaller
	trust   *receipt.Trust
	private ed25519.PrivateKey
}

func (d *daemonProcess) newStandIn() *standIn {
	s := &standIn{world: d.w, door: d.atDoor("")}
	var err error
	_, s.private, _ = ed25519.GenerateKey(nil)
	s.trust, err = receipt.ParseTrust(s.run(0, "ledger", "key"))
	s.must(err)
	return s
}

func (s *standIn) askToPair(name string) (code string) {
	body, err := json.Marshal(actor.NewPairRequest(name, actor.Device, s.private))
	s.must(err)
	var pairing actor.Pairing
	s.door.request("POST", actor.PairingsRoute, string(body)).into(http.StatusOK, &pairing)
	return pairing.Code
}

func (s *standIn) sign(scope string) string {
	r := actor.Request{Key: actor.KeyOf(s.private), Scope: scope, Params: "{}"}
	rand.Read(r.Nonce[:])
	return string(r.Sign(s.private))
}

func (s *standIn) send(signed string) apiAnswer {
	s.Helper()
	return s.door.request("POST", actor.PermitsRoute, signed, "Content-Type", "text/plain")
}

// wantPermit demands the receipt of an entry that answers this request, and returns its index.
func (s *standIn) wantPermit(answer apiAnswer, signed, allowed string, reason actor.Reason) uint64 {
	s.Helper()
	r, err := actor.ParseRequest([]byte(signed))
	s.must(err)
	proven, err := s.trust.VerifyEntry([]byte(answer.wants(http.StatusOK)))
	s.must(err)
	want := fmt.Sprintf("sequester/permit/v1\nkey %s\nrequest %s\nnonce %s\nallowed %s\nreason %s\n", r.Key, r.Digest(), r.NonceDigest(), allowed, reason)
	if !strings.HasPrefix(string(proven.Data), want) {
		s.Fatalf("got\n%s\nwant\n%s", proven.Data, want)
	}
	return proven.Index
}

func (s *standIn) asks(scope, allowed string, reason actor.Reason) uint64 {
	s.Helper()
	signed := s.sign(scope)
	return s.wantPermit(s.send(signed), signed, allowed, reason)
}

// flood sends copies of a request at once, and counts the answers by status.
func (s *standIn) flood(signed string, copies int) map[int]int {
	var (
		mu       sync.Mutex
		senders  sync.WaitGroup
		statuses = map[int]int{}
	)
	for range copies {
		senders.Go(func() {
			answer := s.send(signed)
			mu.Lock()
			defer mu.Unlock()
			statuses[answer.status]++
		})
	}
	senders.Wait()
	return statuses
}

func TestPermitsAnswerEachNonceOnce(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	s := d.newStandIn()
	w.wantIn(s.send(s.sign("unlock")).wants(http.StatusUnauthorized), string(actor.NotPaired))
	code := s.askToPair("lock")
	w.wantIn(s.send(s.sign("unlock")).wants(http.StatusUnauthorized), string(actor.PairingPending))
	w.run(0, "actors", "approve", code)
	s.asks("unlock", "no", actor.NotGranted)
	w.run(0, "grant", "lock", "tool:unlock")

	seen := s.sign("unlock")
	s.wantPermit(s.send(seen), seen, "yes", actor.Granted)
	before := s.asks("no such scope", "no", actor.BadRequest)
	w.wantIn(s.send(seen).wants(http.StatusConflict), string(actor.NonceReplayed))
	w.wantIn(s.send(strings.Replace(s.sign("ring"), "ring", "unlock", 1)).wants(http.StatusBadRequest), "not signed by its key")
	w.wantIn(s.send(strings.ReplaceAll(s.sign("unlock"), "\n", "\r\n")).wants(http.StatusBadRequest), "no signed request")
	s.send(strings.Repeat("x", actor.MaxRequest+1)).wants(http.StatusRequestEntityTooLarge)

	// Each permit comes with one entry before it, for its decision.
	if got := s.flood(s.sign("unlock"), 200); got[http.StatusOK] != 1 || got[http.StatusTooManyRequests] == 0 || got[http.StatusConflict]+got[http.StatusTooManyRequests] != 199 {
		t.Errorf("200 copies of a request got %v", got)
	}
	if after := s.asks("unlock", "yes", actor.Granted); after != before+4 {
		t.Errorf("two requests and their replays took the ledger from entry %d to %d", before, after)
	}

	d.stop()
	s.door = w.serve("").atDoor("")
	s.send(seen).wants(http.StatusConflict)
}

func TestPermitsWaitForTheOwnerWhateverIsReplayed(t *testing.T) {
	w := newWorld(t)
	s := w.serve("").newStandIn()
	w.run(0, "actors", "approve", s.askToPair("lock"))
	w.run(0, "grant", "lock", "tool:unlock", "--hold")

	signed, answer := s.sign("unlock"), make(chan apiAnswer, 1)
	go func() { answer <- s.send(signed) }()
	var waiting actor.Waiting
	w.eventually("the request is held", func() bool {
		w.must(json.Unmarshal([]byte(w.run(0, "approvals", "list", "--json")), &waiting))
		return len(waiting.Calls) == 1
	})
	s.send(signed).wants(http.StatusConflict)
	w.run(0, "approvals", "approve", waiting.Calls[0].ID)
	s.wantPermit(<-answer, signed, "yes", actor.OwnerApproved)
}

func TestPermitsOfARemovedDeviceAreDeniedAndThenNotRecorded(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	s, witness := d.newStandIn(), d.newStandIn()
	w.run(0, "actors", "approve", s.askToPair("lock"))
	w.run(0, "actors", "approve", witness.askToPair("bell"))
	w.run(0, "grant", "lock", "tool:unlock")
	w.run(0, "actors", "remove", "lock")

	last := s.asks("unlock", "no", actor.Removed)
	for denials := 1; ; denials++ {
		signed := s.sign("unlock")
		answer := s.send(signed)
		if answer.status != http.StatusOK || denials > 100 {
			w.wantIn(answer.wants(http.StatusUnauthorized), string(actor.Removed))
			break
		}
		last = s.wantPermit(answer, signed, "no", actor.Removed)
	}
	if next := witness.asks("ring", "no", actor.NotGranted); next != last+2 {
		t.Errorf("the ledger went from entry %d to %d", last, next)
	}
}

func TestDevicePermitCommandsRefuseBadInput(t *testing.T) {
	w := newWorld(t)
	key := w.newFile(w.run(0, "ledger", "key"))
	for want, args := range map[string][]string{
		"an actor's name": {"pair", "my lamp"},
		"is no scope":     {"ask", "door:open"},
		"not JSON":        {"ask", "order", "{amount: 5}"},
		"in UTF-8":        {"ask", "order", "\"\xff\""},
		"a request holds": {"ask", "order", `"` + strings.Repeat("é", 300) + `"`},
		"is malformed":    {"ask", "order", "--authority", "ftp://localhost"},
		"--ca is for":     {"ask", "order", "--ca", key},
	} {
		w.start(append([]string{"device", "--port", os.DevNull}, args...)...).refuses(2, want, "hint:")
	}

	header := []string{"device", "header", "--key", key}
	w.start(append(header, "--unwitnessed-permits")...).refuses(2, "pass --permits too")
	w.start(append(header, "--permits", "--repository", "lamp")...).refuses(2, "no policy")
	if pins := w.run(0, append(header, "--permits")...); !strings.Contains(pins, "sequester_pinned_permits") || strings.Contains(pins, "sequester_pinned =") {
		t.Errorf("got\n%s", pins)
	}
	w.wantIn(w.run(0, append(header, "--permits", "--repository", "lamp", "--policy", actor.SHA256(nil))...), "sequester_pinned_permits", "sequester_pinned =")
}
