package core

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

func TestSpendAddsUpExactlyAndOutlastsEverythingButTheDay(t *testing.T) {
	h := newHome(t)
	a := h.shopper()
	a.pays(actor.ViaHook, "99.7", "", actor.WithinDailyCap)
	a.pays(actor.ViaHook, "0.1", "", actor.WithinDailyCap)
	h.restart()
	a.pays(actor.ViaHook, "0.21", "", actor.SpendCapExceeded)
	a.pays(actor.ViaHook, "0.2", "", actor.WithinDailyCap)

	a.revoke("spend:*")
	a.pays(actor.ViaHook, "0", "", actor.ScopeRevoked)
	must(h.Remove("owner", a.name))
	a = h.shopper()
	a.hasSpent("100")
	h.wait(-48 * time.Hour)
	a.pays(actor.ViaHook, "0.01", "", actor.SpendCapExceeded)
	h.wait(60 * time.Hour)
	a.pays(actor.ViaHook, "100", "", actor.WithinDailyCap)
}

func TestADayEndsInTheOwnersZone(t *testing.T) {
	h := newHome(t)
	h.setPolicy(func(p *actor.Policy) { p.Zone = time.FixedZone("east", 9*3600) })
	a := h.shopper()
	h.wait(3*time.Hour - time.Second)
	a.pays(actor.ViaCheck, "100", "", actor.WithinDailyCap)
	a.pays(actor.ViaCheck, "1", "", actor.SpendCapExceeded)
	h.wait(time.Second)
	// Yesterday's check does not pay for today's act.
	a.pays(actor.ViaHook, "100", "", actor.WithinDailyCap)
	a.hasSpent("100")
}

func TestParallelPaymentsNeverPassTheCap(t *testing.T) {
	a := newHome(t).shopper()
	var paid atomic.Int64
	var all sync.WaitGroup
	for range 200 {
		all.Go(func() {
			if a.ask(actor.ViaHook, "pay", `{"amount": 3}`, "").Allowed {
				paid.Add(3)
			}
		})
	}
	all.Wait()
	if a.hasSpent("99"); paid.Load() != 99 {
		t.Errorf("%d was allowed", paid.Load())
	}
}

func TestOneChargeCarriesOneActThroughEachGateOnce(t *testing.T) {
	h := newHome(t)
	a := h.shopper()
	a.wants(a.ask(actor.ViaCheck, "spend:shop", `{"amount": "10.00", "currency": "usd"}`, ""), actor.WithinDailyCap)
	h.restart()
	a.pays(actor.ViaWire, "11", "other", actor.WithinDailyCap)
	a.pays(actor.ViaWire, "10", "call", actor.AlreadyCharged)
	a.pays(actor.ViaHook, "10", "another call", actor.WithinDailyCap)
	a.pays(actor.ViaHook, "10", "call", actor.AlreadyCharged)
	a.pays(actor.ViaHook, "10", "call", actor.WithinDailyCap)
	a.hasSpent("41")

	a.pays(actor.ViaCheck, "5", "", actor.WithinDailyCap)
	a.pays(actor.ViaCheck, "5", "", actor.WithinDailyCap)
	a.revoke("spend:shop")
	a.pays(actor.ViaHook, "5", "", actor.ScopeRevoked)
	a.grant(actor.Terms{DailyCap: usd("50")}, "spend:shop")
	a.pays(actor.ViaHook, "5", "", actor.SpendCapExceeded)
	a.grant(actor.Terms{DailyCap: usd("100")}, "spend:shop")
	a.pays(actor.ViaHook, "5", "", actor.AlreadyCharged)
	h.wait(actLife)
	a.pays(actor.ViaHook, "5", "", actor.WithinDailyCap)
}

func TestACheckInTheSameReplyAsItsPaymentIsNotChargedAgain(t *testing.T) {
	a := newHome(t).shopper()
	a.pays(actor.ViaWire, "30", "call", actor.WithinDailyCap)
	a.pays(actor.ViaCheck, "30", "", actor.AlreadyCharged)
	a.pays(actor.ViaWire, "30", "second", actor.WithinDailyCap)
	a.pays(actor.ViaHook, "30", "call", actor.AlreadyCharged)
	a.pays(actor.ViaHook, "30", "second", actor.AlreadyCharged)
	a.pays(actor.ViaCheck, "30", "", actor.WithinDailyCap)
	a.hasSpent("90")
}

func TestAPaymentNeedsItsScopesItsAmountAndItsCurrency(t *testing.T) {
	h := newHome(t)
	h.agent("tools", "tool:*").pays(actor.ViaHook, "1", "", actor.NotGranted)
	a := h.shopper()
	a.runs("PAY", actor.MissingAmount)
	a.pays(actor.ViaHook, "-1", "", actor.NegativeAmount)
	a.wants(a.ask(actor.ViaCheck, "spend:shop", `{"amount": 1, "currency": "EUR"}`, ""), actor.CurrencyMismatch)
	a.hasSpent("0")
}

func TestTokensAreSetAsideAndGivenBack(t *testing.T) {
	a := newHome(t).agent("bot")
	a.grant(actor.Terms{DailyTokens: 1000}, "model:*")
	begin := func(tokens int64, want actor.Reason) *ModelCall {
		t.Helper()
		call, decision, _ := a.caller().BeginModelCall(t.Context(), "local", actor.SHA256(nil), tokens)
		a.wants(decision, want)
		return call
	}
	first := begin(600, actor.Granted)
	begin(401, actor.TokenCapExceeded)
	must(0, first.End("answered", 100))
	begin(900, actor.Granted)
	a.restart()
	begin(1, actor.TokenCapExceeded)
}

func TestAHeldCallWaitsForTheOwner(t *testing.T) {
	h := newHome(t)
	a := h.shopper()
	a.grant(actor.Terms{DailyCap: usd("100"), HoldAbove: usd("10")}, "spend:shop")
	a.pays(actor.ViaHook, "10", "", actor.WithinDailyCap)
	a.pays(actor.ViaHook, "91", "", actor.SpendCapExceeded)
	h.whileHeld(func() { a.pays(actor.ViaHook, "20", "", actor.OwnerDenied) }, h.answering(false))
	h.whileHeld(func() { a.pays(actor.ViaHook, "90", "", actor.SpendCapExceeded) }, func(held actor.Held) {
		a.pays(actor.ViaHook, "1", "", actor.WithinDailyCap)
		h.answering(true)(held)
	})
	h.whileHeld(func() { a.pays(actor.ViaHook, "20", "", actor.ScopeRevoked) }, func(actor.Held) { a.revoke("tool:shop__pay") })
	a.hasSpent("11")

	h.setPolicy(func(p *actor.Policy) { p.HoldTimeout = time.Millisecond })
	a.wants(a.ask(actor.ViaHook, "pay", `{"amount": 20}`, ""), actor.ApprovalTimedOut)
	if len(h.Held()) != 0 {
		t.Errorf("still held: %+v", h.Held())
	}
}

func TestAnApprovalCoversThatVeryCallOnce(t *testing.T) {
	h := newHome(t)
	a := h.shopper()
	a.grant(actor.Terms{DailyCap: usd("100"), Hold: true}, "spend:shop")
	const toAda = `{"amount": 20, "to": "ada"}`
	h.whileHeld(func() { a.wants(a.ask(actor.ViaCheck, "pay", toAda, ""), actor.OwnerApproved) }, h.answering(true))
	h.whileHeld(func() { a.wants(a.ask(actor.ViaHook, "pay", `{"amount": 20, "to": "eve"}`, ""), actor.OwnerDenied) }, h.answering(false))
	a.wants(a.ask(actor.ViaHook, "pay", `{"to":"\u0061da","amount":20}`, ""), actor.OwnerApproved)
	h.whileHeld(func() { a.wants(a.ask(actor.ViaHook, "pay", toAda, ""), actor.OwnerDenied) }, h.answering(false))
	a.hasSpent("20")
}
