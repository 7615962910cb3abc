package core

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/vault"
	"github.com/sequester/sequester/ledger"
)

// home is an authority on a real ledger, with a clock and a policy that a test can set.
type home struct {
	*Authority
	t      *testing.T
	dir    string
	ledger *ledger.Ledger

	mu      sync.Mutex
	clock   time.Time
	rules   *actor.Policy
	records []actor.Record
}

func newHome(t *testing.T) *home {
	t.Parallel()
	h := &home{t: t, dir: t.TempDir(), clock: time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)}
	h.setPolicy(func(*actor.Policy) {})
	h.open()
	t.Cleanup(func() { _ = h.ledger.Close() })
	return h
}

func (h *home) open() {
	h.ledger = must(ledger.Open(h.t.Context(), ledger.Options{Dir: filepath.Join(h.dir, "ledger")}))
	h.Authority = must(Open(Options{Log: h, Vault: must(vault.Open(h.dir, "")), Dir: h.dir, Policy: h.currentPolicy, Now: h.time, Logger: slog.New(slog.DiscardHandler)}))
}

func (h *home) restart() {
	must(0, h.ledger.Close())
	h.open()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (h *home) Append(b actor.Batch) (uint64, error) {
	var batch ledger.Batch
	for _, r := range b.Records {
		batch.Entries = append(batch.Entries, fmt.Appendf(nil, "sequester/test/v1\n%+v\n", r))
	}
	for _, v := range b.Set {
		batch.Set = append(batch.Set, ledger.Value(v))
	}
	h.mu.Lock()
	h.records = append(h.records, b.Records...)
	h.mu.Unlock()
	return h.ledger.Append(batch)
}

func (h *home) Get(key string) ([]byte, error) { return h.ledger.Get(key) }

func (h *home) Values(prefix string) iter.Seq2[actor.Value, error] {
	return func(yield func(actor.Value, error) bool) {
		for v, err := range h.ledger.Values(prefix) {
			if !yield(actor.Value(v), err) {
				return
			}
		}
	}
}

func (h *home) time() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.clock
}

func (h *home) wait(d time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock = h.clock.Add(d)
}

func (h *home) currentPolicy() (*actor.Policy, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.rules == nil {
		return nil, errors.New("unreadable")
	}
	return h.rules, nil
}

// setPolicy takes nil for one that cannot be read.
func (h *home) setPolicy(change func(*actor.Policy)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.rules = nil; change != nil {
		h.rules = &actor.Policy{Zone: time.UTC, Spending: []actor.Spending{{Scope: "spend:shop", Tools: []actor.Scope{"tool:*pay"}, AmountAt: "amount", Currency: "USD"}}}
		change(h.rules)
	}
}

func (h *home) pair(name string, kind actor.Kind) ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	must(h.ApprovePairing("owner", must(h.RequestPairing(actor.NewPairRequest(name, kind, key))).Code, ""))
	return key
}

// agent is a bearer token.
type agent struct {
	*home
	name, token string
}

func (h *home) agent(name string, scopes ...string) agent {
	a := agent{h, name, actor.Token(h.pair(name, actor.Agent))}
	if scopes != nil {
		a.grant(actor.Terms{}, scopes...)
	}
	return a
}

// shopper may pay 100 USD a day.
func (h *home) shopper() agent {
	a := h.agent("bot")
	a.grant(actor.Terms{DailyCap: usd("100")}, "tool:*", "spend:shop")
	return a
}

func usd(amount string) actor.Money { return must(actor.ParseAmount(amount, "USD")) }

func (a agent) grant(terms actor.Terms, scopes ...string) {
	must(a.Grant("owner", a.name, scopes, terms))
}

func (a agent) revoke(scopes ...string) { must(a.Revoke("owner", a.name, scopes)) }

func (a agent) caller() *Caller { return must(a.Authenticate(a.token)) }

func (a agent) ask(via actor.Via, scope, input, id string) actor.Decision {
	return must(a.caller().Decide(a.t.Context(), actor.Call{Via: via, Scope: scope, Input: []byte(input), ID: id}))
}

func (a agent) runs(tool string, want actor.Reason) {
	a.t.Helper()
	a.wants(a.ask(actor.ViaHook, tool, "{}", ""), want)
}

func (a agent) pays(via actor.Via, amount, id string, want actor.Reason) {
	a.t.Helper()
	a.wants(a.ask(via, "shop__pay", `{"amount": `+amount+`}`, id), want)
}

func (h *home) wants(got actor.Decision, want actor.Reason) {
	h.t.Helper()
	allowed := want == actor.Granted || want == actor.WithinDailyCap || want == actor.AlreadyCharged || want == actor.OwnerApproved || want == actor.OwnTool
	if got.Reason != want || got.Allowed != allowed {
		h.t.Errorf("got %+v, want %s", got, want)
	}
}

func (a agent) hasSpent(amount string) {
	a.t.Helper()
	for _, grant := range must(a.Actor(a.name)).Grants {
		if grant.Scope == "spend:shop" && grant.SpentToday == usd(amount) {
			return
		}
	}
	a.t.Errorf("want %s spent in %+v", amount, must(a.Actor(a.name)).Grants)
}

// whileHeld runs a call, and meanwhile does something to it once it is held.
func (h *home) whileHeld(call func(), meanwhile func(actor.Held)) {
	h.t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
	}()
	for len(h.Held()) == 0 {
		select {
		case <-done:
			h.t.Fatal("the call was not held")
		case <-time.After(time.Millisecond):
		}
	}
	meanwhile(h.Held()[0])
	<-done
}

func (h *home) answering(approve bool) func(actor.Held) {
	return func(held actor.Held) { must(h.Answer("owner", held.ID, approve)) }
}
