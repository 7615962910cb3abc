package core

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

func TestAPairingNeedsItsCodeInTime(t *testing.T) {
	h := newHome(t)
	_, key, _ := ed25519.GenerateKey(nil)
	ask := func() string { return must(h.RequestPairing(actor.NewPairRequest("bot", actor.Agent, key))).Code }
	authenticates := func(want error) {
		t.Helper()
		if _, err := h.Authenticate(actor.Token(key)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	code := ask()
	if authenticates(actor.ErrPending); h.Pairings()[0].Code != "" {
		t.Error("the list shows the code")
	}
	h.wait(pairingLife)
	if _, err := h.ApprovePairing("owner", code, ""); !errors.Is(err, actor.ErrNotFound) {
		t.Errorf("an old code: %v", err)
	}
	authenticates(actor.ErrUnknown)

	h.agent("bot", "tool:*")
	if _, err := h.ApprovePairing("owner", ask(), ""); err == nil {
		t.Error("a stranger took an actor's name")
	}
	must(h.ApprovePairing("owner", " "+strings.ToLower(ask()), "Second"))
	agent{h, "second", actor.Token(key)}.runs("ls", actor.NotGranted)
	if _, err := h.ApprovePairing("owner", ask(), "third"); err == nil {
		t.Error("one key became two actors")
	}
}

func TestNoCallAfterARevocationIsAllowed(t *testing.T) {
	h := newHome(t)
	a := h.agent("bot", "tool:*")
	connected := a.caller()
	var revoked atomic.Bool
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for after := false; !after; {
				after = revoked.Load()
				if d := must(connected.Decide(t.Context(), actor.Call{Via: actor.ViaHook, Scope: "Bash"})); after && d.Allowed {
					t.Error("allowed after the revocation")
				}
			}
		})
	}
	a.runs("bash", actor.Granted)
	a.revoke("tool:bash")
	revoked.Store(true)
	all.Wait()
	seen := false
	for _, r := range h.records {
		scope, _ := r.(actor.ScopeRecord)
		permission, _ := r.(actor.PermissionRecord)
		if seen = seen || scope.Change == actor.ChangeRevoked; seen && permission.Allowed {
			t.Fatal("the ledger has an allowed call after the revocation")
		}
	}

	h.restart()
	a.runs("bash", actor.ScopeRevoked)
	a.runs("ls", actor.Granted)
	a.runs(actor.GateProbe, actor.GateProven)
	a.runs("rm *", actor.BadRequest)
	a.revoke("*")
	a.runs("mcp__sequester__memory_get", actor.OwnTool)
	a.runs("mcp__sequester__other", actor.ScopeRevoked)
	must(h.Remove("owner", "bot"))
	h.agent("bot", "tool:*")
	a.runs("mcp__sequester__memory_get", actor.Removed)
}

func TestNothingIsAllowedWithoutPolicyOrLedger(t *testing.T) {
	h := newHome(t)
	a := h.agent("bot", "tool:*")
	h.setPolicy(nil)
	a.runs("ls", actor.PolicyUnreadable)
	a.revoke("tool:rm")
	h.setPolicy(func(*actor.Policy) {})
	a.runs("rm", actor.ScopeRevoked)
	must(0, h.ledger.Close())
	if d, err := a.caller().Decide(t.Context(), actor.Call{Via: actor.ViaHook, Scope: "ls"}); err == nil || d.Allowed {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestRulesOnlyTakeAway(t *testing.T) {
	h := newHome(t)
	h.setPolicy(func(p *actor.Policy) {
		p.Rules = `@hold forbid (principal, action, resource == Name::"bash") when { context.input.command like "git push*" };
		@reason("no force") forbid (principal == Actor::"bot", action == Action::"tool", resource) when { context.text like "*--force*" };
		forbid (principal, action, resource) when { context has amount && context.amount.greaterThan(decimal("9.99")) };`
	})
	a := h.shopper()
	bash := func(input string, want actor.Reason) {
		t.Helper()
		a.wants(a.ask(actor.ViaHook, "Bash", input, ""), want)
	}
	bash(`{"command": "ls", "more": [null, 1.5, {"a": 1}]}`, actor.Granted)
	bash(`{"command": "git push --force"}`, actor.Forbidden)
	bash(`{"command": "git push --\u0066orce"}`, actor.Forbidden)
	bash(`{"cmd": "git push"}`, actor.RuleFailed)
	bash(`{"command": "git push", "command": "ls"}`, actor.RuleFailed)
	h.whileHeld(func() { bash(`{"command": "git push"}`, actor.OwnerApproved) }, h.answering(true))
	a.pays(actor.ViaHook, "9.99", "", actor.WithinDailyCap)
	a.pays(actor.ViaHook, "10", "", actor.Forbidden)
	if CheckRules("permit (principal, action, resource);") == nil {
		t.Error("a permit rule passes")
	}
}

func TestARuleOnASpendScopeMeetsTheToolsThatSpendFromIt(t *testing.T) {
	h := newHome(t)
	h.setPolicy(func(p *actor.Policy) {
		p.Rules = `@hold forbid (principal, action == Action::"tool", resource) when { context.amount.greaterThan(decimal("5.0")) };
		forbid (principal, action == Action::"spend", resource == Name::"shop") when { context.amount.greaterThan(decimal("9.0")) };`
		p.HoldTimeout = time.Millisecond
	})
	a := h.shopper()
	a.pays(actor.ViaHook, "5", "", actor.WithinDailyCap)
	a.pays(actor.ViaHook, "9", "", actor.ApprovalTimedOut)
	a.pays(actor.ViaHook, "10", "", actor.Forbidden)
}

func TestNoEscapeHidesTextFromARule(t *testing.T) {
	h := newHome(t)
	h.setPolicy(func(p *actor.Policy) {
		p.Rules = `forbid (principal, action, resource) when { context.text like "*> /etc*" };`
	})
	a := h.agent("bot", "tool:*")
	for input, want := range map[string]actor.Reason{
		`echo > /etc/x`: actor.Forbidden, `"echo \u003e /etc/x"`: actor.Forbidden, `["echo > \/etc/x"]`: actor.Forbidden,
		`"\ud800 \u003e /etc"`: actor.RuleFailed, `"echo > /tmp/x"`: actor.Granted, `[ -f x ]`: actor.Granted, ``: actor.Granted,
	} {
		a.wants(a.ask(actor.ViaHook, "exec", input, ""), want)
	}
}

func TestARuleThatCanNeverMatchIsRefused(t *testing.T) {
	for _, rule := range []string{
		`(principal, action, resource == Name::"Bash")`, `(principal, action, resource == Name::"tool:bash")`,
		`(principal, action, resource in Name::"git_*")`, `(principal, action, resource == Tool::"bash")`,
		`(principal, action, resource is Tool)`, `(principal == Name::"bot", action, resource)`,
		`(principal == Actor::"Claude", action, resource)`, `(principal, action in [Action::"tool", Action::"memory"], resource)`,
		`(principal, action, resource) when { [Name::"bash", Name::"Write"].contains(resource) }`,
		`(principal, action, resource == Name::"mcp__sequester__memory_put")`,
	} {
		if err := CheckRules("\nforbid " + rule + ";"); err == nil || !strings.Contains(err.Error(), "line 2") || !strings.Contains(err.Error(), "never matches") {
			t.Errorf("%s: %v", rule, err)
		}
	}
	must(0, CheckRules(`forbid (principal is Actor, action in [Action::"memory:read", Action::"model"], resource) unless { resource == Name::"a.b" };`))
}

func TestARecallIsBoundedAndNamesWhatItOmits(t *testing.T) {
	h := newHome(t)
	for i := range actor.MaxRecall/actor.MaxMemory + 1 {
		must(0, h.SetMemory("owner", fmt.Sprintf("n%02d", i), strings.Repeat("x", actor.MaxMemory), false))
	}
	recalled, size := must(h.agent("bot", "memory:*").caller().Recall()), 0
	for _, memory := range recalled {
		size += len(memory.Content)
	}
	briefing := actor.BriefingWithin(recalled, 2*actor.MaxRecall)
	if size != actor.MaxRecall || !recalled[16].Omitted || !strings.Contains(briefing, "by its namespace: n16\n") {
		t.Errorf("%d bytes, and the briefing ends in %q", size, briefing[len(briefing)-200:])
	}
}

func TestMemoryNamesNoOtherWriter(t *testing.T) {
	h := newHome(t)
	a := h.agent("bot", "memory:*")
	must(0, h.SetMemory("token:laptop", "a", "text", false))
	must(h.agent("other", "memory:b").caller().PutMemory(t.Context(), "b", "text", false))
	must(a.caller().PutMemory(t.Context(), "c", "text", false))
	recalled := must(a.caller().Recall())
	for i, want := range []string{actor.ByOwner, actor.ByAnother, "bot"} {
		got, _, err := a.caller().GetMemory(t.Context(), recalled[i].Namespace)
		if err != nil || got.By != want || recalled[i].By != want {
			t.Errorf("got %+v and %+v, %v; want %s", got, recalled[i], err, want)
		}
	}
	if by := must(h.Memory("b")).By; by != "other" {
		t.Errorf("the owner is told %q", by)
	}
}

func TestAnActorSeesOnlyItsMemory(t *testing.T) {
	h := newHome(t)
	a := h.agent("bot", "memory:travel", "memory:read:shared-*")
	for _, namespace := range []string{"diagnosis", "shared-notes"} {
		must(0, h.SetMemory("owner", namespace, "text of "+namespace, false))
	}
	for _, line := range []string{"window seat", "no red-eyes"} {
		a.wants(must(a.caller().PutMemory(t.Context(), "Travel", line, true)), actor.Granted)
	}
	a.wants(must(a.caller().PutMemory(t.Context(), "shared-notes", "", false)), actor.NotGranted)
	if _, err := a.caller().PutMemory(t.Context(), "travel", strings.Repeat("x", actor.MaxMemory), true); err == nil {
		t.Error("a namespace grew past its limit")
	}
	h.restart()
	if got := must(a.caller().Recall()); len(got) != 2 || got[0].Content != "text of shared-notes" || got[1].Content != "window seat\nno red-eyes" {
		t.Errorf("got %+v", got)
	}
	denied := func(namespace string) string {
		memory, d, err := a.caller().GetMemory(t.Context(), namespace)
		d.Entry = 0
		return strings.ReplaceAll(fmt.Sprint(memory, d, err), namespace, "NAME")
	}
	if there, absent := denied("diagnosis"), denied("nothing"); there != absent || !strings.Contains(there, string(actor.NotGranted)) {
		t.Errorf("%s differs from %s", there, absent)
	}

	must(0, filepath.WalkDir(h.dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		for _, secret := range []string{"diagnosis", "window seat", "travel"} {
			if bytes.Contains(append(data, path...), []byte(secret)) {
				t.Errorf("%s shows %q", path, secret)
			}
		}
		return err
	}))
}

func TestACapabilityIsNeverWiderThanItsMinter(t *testing.T) {
	h := newHome(t)
	a := h.shopper()
	mint := func(by agent, life time.Duration, want actor.Reason, scopes ...string) (agent, string) {
		t.Helper()
		token, capability, d, err := by.caller().Mint(scopes, life)
		if h.wants(must(d, err), want); (token != "") != d.Allowed {
			t.Errorf("the token is %q", token)
		}
		return agent{h, by.name, token}, capability.ID
	}
	mint(a, 0, actor.NotGranted, "tool:ls", "memory:read:*")
	child, childID := mint(a, time.Minute, actor.Granted, "tool:git_*", "tool:shop__pay", "spend:shop")
	mint(child, 0, actor.OutsideCapability, "tool:g*")
	grandchild, _ := mint(child, 30*time.Minute, actor.Granted, "tool:git_*")
	h.restart()

	child.runs("ls", actor.OutsideCapability)
	child.pays(actor.ViaHook, "60", "", actor.WithinDailyCap)
	a.pays(actor.ViaHook, "60", "", actor.SpendCapExceeded)
	a.revoke("tool:git_push")
	grandchild.runs("git_push", actor.ScopeRevoked)
	grandchild.runs("git_log", actor.Granted)
	if got := must(grandchild.caller().WhoAmI()); len(got.Grants) != 1 || got.Grants[0].Scope != "tool:git_*" {
		t.Errorf("got %+v", got)
	}
	if _, err := h.Authenticate(strings.Replace(child.token, ".e", ".f", 1)); !errors.Is(err, actor.ErrUnknown) {
		t.Errorf("a changed token: %v", err)
	}

	h.wants(must(grandchild.caller().RevokeCapability(childID)), actor.CapabilityUnknown)
	h.wants(must(h.agent("other").caller().RevokeCapability(childID)), actor.CapabilityUnknown)
	h.wait(time.Minute)
	grandchild.runs("git_log", actor.CapabilityExpired)
	h.wait(-time.Minute)
	h.wants(must(a.caller().RevokeCapability(childID)), actor.Granted)
	h.restart()
	grandchild.runs("git_log", actor.CapabilityRevoked)
}

func TestADevicesNonceGetsOneAnswer(t *testing.T) {
	h := newHome(t)
	key := h.pair("lamp", actor.Device)
	lamp := agent{h, "lamp", actor.Token(key)}
	asks := func(nonce byte, want actor.Reason) {
		t.Helper()
		request := actor.Request{Key: actor.KeyOf(key), Nonce: [32]byte{nonce}, Scope: "unlock", Params: "{}"}
		before, admitted := len(h.records), false
		index, d, err := must(h.ReadDeviceRequest(request.Sign(key))).Answer(t.Context(), func(*Caller) error {
			admitted = true
			return nil
		})
		if want == actor.NonceReplayed {
			if !errors.Is(err, actor.ErrReplayed) || admitted || len(h.records) != before {
				t.Errorf("a replay gave %v and %d entries; admitted: %t", err, len(h.records)-before, admitted)
			}
			return
		}
		h.wants(must(d, err), want)
		permit := actor.PermitRecord{Key: request.Key, Request: request.Digest(), Nonce: request.NonceDigest(), Allowed: d.Allowed, Reason: want, Expires: h.time().Unix() + 30}
		if h.records[index] != permit {
			t.Errorf("got %+v, want %+v", h.records[index], permit)
		}
	}
	asks(1, actor.NotGranted)
	lamp.grant(actor.Terms{}, "tool:unlock")
	asks(2, actor.Granted)
	lamp.runs("unlock", actor.Removed) // A device has no bearer token.
	h.restart()
	asks(1, actor.NonceReplayed)
	asks(2, actor.NonceReplayed)
	must(h.Remove("owner", "lamp"))
	asks(3, actor.Removed)
}

func TestEachStoryOpensItsEntry(t *testing.T) {
	h := newHome(t)
	a := h.shopper()
	a.pays(actor.ViaHook, "1", "", actor.WithinDailyCap)
	h.wait(24 * time.Hour)
	must(a.caller().Claim("I paid nobody"))
	told := 0
	for story, err := range h.Stories(time.Time{}) {
		if told++; !strings.Contains(fmt.Sprint(h.records[must(story, err).Entry]), story.Detail()) {
			t.Errorf("%+v does not open its entry", story)
		}
	}
	if told != len(h.records) {
		t.Errorf("%d stories for %d entries", told, len(h.records))
	}
	must(0, h.ForgetStories(h.time()))
	for story, err := range h.Stories(time.Time{}) {
		if must(story, err).Type != "claim" {
			t.Errorf("%+v is kept", story)
		}
	}
}
