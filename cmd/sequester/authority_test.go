package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

// payingConfig makes the tool pay spend, in a zone whose day does not end during a test.
func payingConfig(more string) string {
	return fmt.Sprintf("authority: {time_zone: Etc/GMT%+d, spending: [{scope: payments, tools: [pay]}], %s}", time.Now().UTC().Hour()-12, more)
}

func dollars(amount string) string { return `{"amount":"` + amount + `","currency":"USD"}` }

// payer pairs an agent that may pay 100 USD a day, on further terms.
func (d *daemonProcess) payer(name string, terms ...string) *pairedAgent {
	d.w.Helper()
	a := d.pairAgent(name, "tool:*")
	d.w.run(0, append([]string{"grant", name, "spend:payments", "--daily-cap", "100 USD"}, terms...)...)
	return a
}

func (w *world) runJSON(into any, args ...string) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.run(0, append(args, "--json")...)), into))
}

func (w *world) wantSpent(amount string) {
	w.Helper()
	w.wantIn(w.run(0, "actors", "show", "shopper"), " "+amount+" of 100.00 USD spent today")
}

func TestTwoHundredParallelPaymentsNeverPassTheCap(t *testing.T) {
	w := newWorld(t)
	d := w.serve(payingConfig(""))
	a := d.payer("shopper")

	reasons := map[actor.Reason]int{}
	var mu sync.Mutex
	var payments sync.WaitGroup
	for range 200 {
		payments.Go(func() {
			decision, err := a.Hook(t.Context(), "pay", []byte(dollars("0.70")), "")
			if err != nil {
				t.Error(err)
			}
			mu.Lock()
			defer mu.Unlock()
			reasons[decision.Reason]++
		})
	}
	payments.Wait()
	if want := (map[actor.Reason]int{actor.WithinDailyCap: 142, actor.SpendCapExceeded: 58}); !maps.Equal(reasons, want) {
		t.Errorf("got %v, want %v", reasons, want)
	}
	w.wantSpent("99.40")
	a.hooks("pay", dollars("0.61"), actor.SpendCapExceeded)
	a.hooks("pay", dollars("0.60"), actor.WithinDailyCap)
	w.wantIn(d.request("GET", "/metrics", "").wants(http.StatusOK),
		`sequester_actor_decisions_total{allowed="true",reason="within_daily_cap",via="hook"} 143`,
		`sequester_actor_decisions_total{allowed="false",reason="daily_spend_cap_exceeded",via="hook"} 59`)
}

func TestSpendAndRevocationsOutlastAStopAndAKill(t *testing.T) {
	w := newWorld(t)
	d := w.serve(payingConfig(""))
	a := d.payer("shopper")
	a.hooks("pay", dollars("40"), actor.WithinDailyCap)
	d.stop()
	w.wantSpent("40.00")
	w.run(0, "revoke", "shopper", "tool:shell") // with no daemon

	d = w.serve("")
	a.Close()
	a.hooks("shell", "{}", actor.ScopeRevoked)
	w.run(0, "revoke", "shopper", "tool:mail")
	a.hooks("pay", dollars("40"), actor.WithinDailyCap)
	d.kill()

	d = w.serve("")
	a.Close()
	a.hooks("mail", "{}", actor.ScopeRevoked)
	a.hooks("pay", dollars("20.01"), actor.SpendCapExceeded)

	// Nor does pairing anew under the name free anything.
	w.run(0, "actors", "remove", "shopper")
	a.hooks("pay", dollars("1"), actor.Removed)
	again := d.payer("shopper")
	again.hooks("pay", dollars("20.01"), actor.SpendCapExceeded)
	again.hooks("pay", dollars("20"), actor.WithinDailyCap)
}

func TestCheckingAndThenActingChargesOnce(t *testing.T) {
	w := newWorld(t)
	a := w.serve(payingConfig("")).payer("shopper")
	a.uses("permission_check", `{"scope":"tool:pay","params":`+dollars("60")+`}`, actor.WithinDailyCap)
	a.hooks("pay", dollars("60.00"), actor.AlreadyCharged)
	w.wantSpent("60.00")
	a.hooks("pay", dollars("60.00"), actor.SpendCapExceeded)
}

func TestARevocationHoldsFromTheVeryNextCall(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	a := d.pairAgent("helper", "tool:*")
	for range 20 {
		d.request("POST", "/v1/actors/grant", `{"name":"helper","scopes":["tool:shell"]}`).wants(http.StatusOK)
		a.hooks("shell", "{}", actor.Granted)
		d.request("POST", "/v1/actors/revoke", `{"name":"helper","scopes":["tool:shell"]}`).wants(http.StatusOK)
		a.hooks("shell", "{}", actor.ScopeRevoked)
	}

	delegate, id := a.mints(`{"scope":"tool:search"}`)
	delegate.hooks("search", "{}", actor.Granted)
	w.wantIn(w.run(0, "actors", "show", "helper"), id)
	w.wantIn(w.run(0, "revoke", "helper", "--capability", id), "Revoked the capability "+id)
	delegate.hooks("search", "{}", actor.CapabilityRevoked)
	a.hooks("search", "{}", actor.Granted)
	w.start("revoke", "helper", "--capability", id).refuses(2, "no live capability")
}

// paysHeld makes a payment that must wait. It returns the call's id, and a wait for its reason.
func (a *pairedAgent) paysHeld(d *daemonProcess, input string) (id string, ends func(actor.Reason)) {
	w := a.w
	w.Helper()
	decided := make(chan actor.Decision, 1)
	go func() {
		decision, _ := a.Hook(w.Context(), "pay", []byte(input), "") // An error leaves no reason.
		decided <- decision
	}()
	var waiting actor.Waiting
	w.eventually("the call is held", func() bool {
		d.request("POST", "/v1/approvals/list", "{}").into(http.StatusOK, &waiting)
		return len(waiting.Calls) > 0 || len(decided) > 0
	})
	if len(waiting.Calls) == 0 {
		w.Fatalf("%s was not held: %+v", input, <-decided)
	}
	return waiting.Calls[0].ID, func(want actor.Reason) {
		w.Helper()
		if got := <-decided; got.Reason != want {
			w.Fatalf("got %+v, want %s", got, want)
		}
	}
}

func TestAHeldCallWaitsForTheOwnersAnswer(t *testing.T) {
	w := newWorld(t)
	d := w.serve(payingConfig("hold_timeout: 4m"))
	a := d.payer("shopper", "--hold-above", "10 USD")
	a.hooks("pay", dollars("10"), actor.WithinDailyCap)

	long := strings.Repeat("x", 50_000)
	id, ends := a.paysHeld(d, "{\"amount\":30,\"currency\":\"USD\",\"memo\":\"\u202e\u009b2J"+long+"end\",\n\"for\":\r\"tool:harmless\"}")
	w.wantIn(w.run(0, "approvals"), id, `  | {"amount":30,"currency":"USD","memo":"\u{202e}\u{9b}2J`+long+"end\",\n  | \"for\":\\x0d\"tool:harmless\"}\n", "for:   tool:pay, 30.00 USD", "above 10.00 USD")
	w.start("actors").refuses(0, "sequester approvals")
	w.wantIn(w.run(0, "approvals", "approve", id), "Approved", "30.00 USD")
	ends(actor.OwnerApproved)
	w.start("approvals", "deny", id).refuses(2, "no call waits")

	id, ends = a.paysHeld(d, dollars("30"))
	w.run(0, "approvals", "deny", id)
	ends(actor.OwnerDenied)

	_, ends = a.paysHeld(d, dollars("30"))
	w.run(0, "revoke", "shopper", "tool:pay")
	ends(actor.ScopeRevoked)

	w.run(0, "grant", "shopper", "tool:pay")
	w.mergeConfig("authority: {hold_timeout: 50ms}")
	a.hooks("pay", dollars("30"), actor.ApprovalTimedOut)
	w.wantSpent("40.00")
	w.wantIn(w.run(0, "actors", "log"), "HELD tool:pay for 30.00 USD", "approved the held tool:pay for 30.00 USD by the owner", "denied the held")
}

func TestAnEditOfThePolicyHoldsFromTheNextCall(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	a := d.payer("shopper")
	a.hooks("pay", dollars("500"), actor.Granted)
	w.mergeConfig(payingConfig(""))
	a.hooks("pay", dollars("500"), actor.SpendCapExceeded)

	rules := filepath.Join(w.state, "rules.cedar")
	w.mergeConfig("authority: {rules: rules.cedar}")
	a.hooks("shell", "{}", actor.PolicyUnreadable)
	for _, edit := range []struct {
		rules string
		want  actor.Reason
	}{
		{`forbid (principal, action, resource == Name::"shell");`, actor.Forbidden},
		{`forbid (principal, action, resource == Name::"other");`, actor.Granted},
		{`forbid (principal, action, resource == Name::"other")?`, actor.PolicyUnreadable},
	} {
		w.must(os.WriteFile(rules, []byte(edit.rules), 0o600))
		a.hooks("shell", "{}", edit.want)
	}
	w.start("actors").refuses(0, "every call is denied", "rules.cedar")

	// The owner can still see and revoke, with the daemon and without.
	w.run(0, "revoke", "shopper", "tool:shell")
	d.stop()
	w.run(0, "revoke", "shopper", "tool:mail")
	w.start("actors").refuses(0, "every call is denied", "rules.cedar")
	w.start("serve").refuses(2, "rules.cedar")
}

func TestNothingOfAnActorIsInPlainAtRest(t *testing.T) {
	w := newWorld(t)
	w.configure("authority: {spending: [{scope: allowance, tools: ['*teller']}]}")
	d := w.serve("")
	a := d.pairAgent("quartermaster", "tool:autoteller", "memory:itinerary")
	w.run(0, "grant", "quartermaster", "spend:allowance", "--daily-cap", "98765.43 USD")
	w.run(0, "memory", "put", "itinerary", "Lands in Ulaanbaatar.")
	a.hooks("autoteller", `{"amount":"12345.67","currency":"USD","to":"Marigold"}`, actor.WithinDailyCap)
	a.hooks("autoteller", dollars("87654.32"), actor.SpendCapExceeded)
	a.uses("memory_put", `{"namespace":"itinerary","content":"Then on to Samarkand.","append":true}`, actor.Granted)
	a.uses("memory_get", `{"namespace":"diagnoses"}`, actor.NotGranted)
	a.uses("audit_append", `{"event":"booked the caravanserai"}`, actor.Granted)
	told := w.run(0, "actors", "log") + w.run(0, "actors") + w.run(0, "memory", "get", "itinerary")
	secrets := []string{"quartermaster", "autoteller", "itinerary", "allowance", "diagnoses", "98765.43", "12345.67", "87654.32", "Ulaanbaatar", "Samarkand", "caravanserai"}
	w.wantIn(told, secrets...)
	secrets = append(secrets, "Marigold", "1234567000000", "9876543000000", a.token)

	export, entries := w.keeps("export"), w.run(0, "ledger", "log")
	d.kill() // The store's own log is then still there, uncompressed.
	w.wantIn(entries, "sequester/permission/v1", "reason daily_spend_cap_exceeded", "sequester/claim/v1")
	files := map[string]string{"ledger log": entries}
	for _, root := range []string{w.state, export} {
		w.must(filepath.WalkDir(root, func(path string, file fs.DirEntry, err error) error {
			if files[path] = ""; err == nil && file.Type().IsRegular() && file.Name() != "config.yaml" {
				files[path] = w.read(path)
			}
			return err
		}))
	}
	sawEntries := false
	for path, content := range files {
		sawEntries = sawEntries || strings.HasPrefix(path, w.state) && strings.Contains(content, "reason within_daily_cap")
		for _, secret := range secrets {
			if strings.Contains(path+content, secret) {
				t.Errorf("%s shows %s", path, secret)
			}
		}
	}
	if !sawEntries {
		t.Error("the search cannot read the store, and so shows nothing")
	}

	elsewhere := filepath.Join(w.TempDir(), "master.key")
	w.must(os.Rename(filepath.Join(w.state, "authority", "master.key"), elsewhere))
	w.start("memory", "get", "itinerary").refuses(3, "master key", "authority.key_file")
	w.wantIn(w.run(0, "memory", "get", "itinerary", "--config", w.newFile(fmt.Sprintf("authority: {key_file: %q}", elsewhere))), "Samarkand")
}

func TestARestoreBringsBackNoScopeAndResetsNoSpend(t *testing.T) {
	w := newWorld(t)
	d := w.serve(payingConfig(""))
	curbed, spender, idle := d.payer("curbed"), d.payer("spender"), d.payer("idle")
	idle.hooks("pay", dollars("70"), actor.WithinDailyCap)
	w.run(0, "memory", "put", "notes", "written before the backup")
	backup, saved := w.keeps("backup"), filepath.Join(w.TempDir(), "authority")
	w.must(exec.CommandContext(t.Context(), "cp", "-a", filepath.Join(w.state, "authority"), saved).Run())
	w.run(0, "revoke", "curbed", "tool:shell")
	spender.hooks("pay", dollars("90"), actor.WithinDailyCap)
	export := w.keeps("export")
	d.stop()

	w.must(os.RemoveAll(w.state))
	w.must(os.Mkdir(w.state, 0o700))
	w.must(os.Rename(saved, filepath.Join(w.state, "authority")))
	w.mergeConfig(payingConfig(""))
	w.run(0, "ledger", "restore", backup)
	w.start("serve").refuses(3, "ledger catch-up")
	w.start("grant", "idle", "tool:x").refuses(3, "ledger catch-up")
	w.run(0, "ledger", "catch-up", export)
	d = w.serve("")
	for _, a := range []*pairedAgent{curbed, spender, idle} {
		a.Close()
	}
	curbed.hooks("shell", "{}", actor.Removed)
	w.wantIn(w.run(0, "actors", "log", "curbed"), "removed by a restore")
	spender.hooks("pay", dollars("90"), actor.SpendUnknown)
	spender.hooks("shell", "{}", actor.Granted)
	idle.hooks("pay", dollars("30.01"), actor.SpendCapExceeded)
	idle.hooks("pay", dollars("30"), actor.WithinDailyCap)

	// A succession keeps the memory and the stories, and no actor.
	d.stop()
	w.run(0, "ledger", "succeed", "--retire")
	w.start("actors").refuses(0, "there are no actors")
	w.wantIn(w.run(0, "memory", "get", "notes"), "written before the backup")
	w.wantIn(w.run(0, "actors", "log", "idle"), "allowed tool:pay for 30.00 USD")
}
