package core

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

func TestAWidenedCapabilityFailsItsSignature(t *testing.T) {
	a := newHome(t).agent("bot", "tool:*")
	token, _, _, err := a.caller().Mint([]string{"tool:ls"}, 0)
	parts := strings.Split(must(token, err), ".")
	body := string(must(base64.RawURLEncoding.DecodeString(parts[1])))
	parts[1] = base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(body, "tool:ls", "tool:*", 1)))
	if _, err := a.Authenticate(strings.Join(parts, ".")); !errors.Is(err, actor.ErrUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestCapabilitiesAreBoundedInLifeAndNumber(t *testing.T) {
	a := newHome(t).agent("bot", "tool:*")
	mint := func(life time.Duration) (actor.Decision, error) {
		_, _, d, err := a.caller().Mint([]string{"tool:ls"}, life)
		return d, err
	}
	if d, err := mint(maxCapabilityLife + time.Second); err == nil || d.Allowed {
		t.Errorf("got %+v, %v", d, err)
	}
	for range maxCapabilities {
		a.wants(must(mint(maxCapabilityLife)), actor.Granted)
	}
	a.wants(must(mint(0)), actor.LimitReached)
	a.wait(maxCapabilityLife)
	a.wants(must(mint(0)), actor.Granted)
}

func TestWaitingPairingsAreBounded(t *testing.T) {
	h := newHome(t)
	for n := range maxPairings + 1 {
		_, key, _ := ed25519.GenerateKey(nil)
		if _, err := h.RequestPairing(actor.NewPairRequest("bot", actor.Agent, key)); errors.Is(err, actor.ErrBusy) != (n == maxPairings) {
			t.Errorf("pairing %d: %v", n, err)
		}
	}
}

func TestAChargeInOneScopePaysForNoOther(t *testing.T) {
	a := newHome(t).shopper()
	a.grant(actor.Terms{DailyCap: usd("100")}, "spend:other")
	a.wants(a.ask(actor.ViaCheck, "spend:other", `{"amount": 10, "currency": "USD"}`, ""), actor.WithinDailyCap)
	a.pays(actor.ViaHook, "10", "", actor.WithinDailyCap)
}

func TestAnApprovalDoesNotCoverAnAmountThatThePolicyNowReadsOtherwise(t *testing.T) {
	h := newHome(t)
	a := h.shopper()
	a.grant(actor.Terms{Hold: true}, "tool:*")
	h.whileHeld(func() { a.pays(actor.ViaHook, "20", "", actor.ApprovalTimedOut) }, func(held actor.Held) {
		h.setPolicy(func(p *actor.Policy) { p.Spending[0].Minor = true })
		h.answering(true)(held)
	})
	a.hasSpent("0")
}

// holds lists a call for the owner, and does not wait for the answer.
func (a agent) holds(input string, want actor.Reason) *question {
	a.t.Helper()
	q := a.caller().prepare(actor.Call{Via: actor.ViaHook, Scope: "rm", Input: []byte(input)})
	a.wants(must(a.caller().settle(q)), want)
	return q
}

func TestHeldCallsAreBoundedInSizeAndNumber(t *testing.T) {
	a := newHome(t).agent("bot")
	a.grant(actor.Terms{Hold: true}, "tool:*")
	a.holds(strings.Repeat("x", maxHeldInput+1), actor.LimitReached)
	for range maxHeld {
		a.holds("{}", actor.HeldForOwner)
	}
	a.holds("{}", actor.LimitReached)
}

func TestAnApprovalAllowsNothingOnceItsCallerHasLeft(t *testing.T) {
	a := newHome(t).agent("bot")
	a.grant(actor.Terms{Hold: true}, "tool:*")
	q := a.holds("{}", actor.HeldForOwner)
	must(a.Answer("owner", q.held, true))
	gone, leave := context.WithCancel(t.Context())
	leave()
	if got := a.caller().awaitOwner(gone, q); got != actor.ApprovalTimedOut {
		t.Errorf("got %s", got)
	}
}
