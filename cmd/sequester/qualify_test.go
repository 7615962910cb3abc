package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/orchestrator"
)

const needsQualification = "admission: {qualified_within: 1h}\n"

func (w *world) qualify(args ...string) []orchestrator.Qualification {
	w.Helper()
	var printed struct{ Qualifications []orchestrator.Qualification }
	w.must(json.Unmarshal([]byte(w.run(0, append([]string{"qualify", "--json"}, args...)...)), &printed))
	return printed.Qualifications
}

func TestReviewNeedsAQualificationThatPassed(t *testing.T) {
	bothWays(t, needsQualification, func(w *world) {
		w.refusedFor("not_qualified")
		w.model(func(provider.Request) provider.Reply { return provider.Reply{Status: 500, Text: "down"} })
		w.wantIn(w.run(3, "qualify"), "Not qualified", "provider_fault")
		w.wantRequests(1) // It is not tried again.
		w.refusedFor("not_qualified")

		w.model(submits(submission("reject"))) // Whatever it says counts for nothing.
		q := w.qualify()[0]
		w.wantRequests(2)
		w.model(approves)
		o := w.authorizes()
		w.wantAttempt(o, 1, 1)
		w.wantIn(w.read(o.Evidence), q.Job)
		if asked := string(w.provider.Requests()[1].Body); strings.Contains(asked, "add.py") || !strings.Contains(asked, `"max_tokens":1024`) {
			w.Errorf("the qualification asked %s", asked)
		}

		w.putKey("another-made-up-credential")
		w.startReview("--again").concludes(3, "incomplete", "account_changed")
		w.wantRequests(3)
		digest := w.assign(w.draft())
		w.wantIn(w.refusedFor("account_changed", "--assignment", digest).Reasons[0], "qualified with another")
		w.qualify()
		w.authorizes("--assignment", digest)
	})
}

func TestQualificationIsOnRecordAndGivesNoStatement(t *testing.T) {
	w := newWorld(t)
	w.start("qualify").refuses(2, "nothing to qualify")
	w.model(func(provider.Request) provider.Reply { return provider.Reply{Text: "ready"} })
	for _, api := range apis {
		q := w.qualify("--host", "builtin", "--provider", api)[0]
		var kinds []string
		for line := range strings.Lines(w.run(0, "ledger", "log", "--raw", "--job", q.Job)) {
			if !strings.Contains(line, "stage refused") { // The host may ask again before it is stopped.
				kinds = append(kinds, strings.Split(line, "/")[1])
			}
		}
		if got := strings.Join(kinds, " "); got != "probes qualification call call transport" {
			t.Errorf("the entries are %s", got)
		}
	}
	w.wantRequests(len(apis))
	if log := w.run(0, "ledger", "log", "--raw"); strings.Contains(log, "verdict") || strings.Contains(log, madeUpKey) {
		t.Errorf("the log is\n%s", log)
	}
}

func TestQualificationCoversOneRouteForAWhile(t *testing.T) {
	w := newWorld(t)
	w.qualify("--host", "builtin")
	for config, args := range map[string][]string{
		needsQualification:                                                                  {"--model", "another"},
		needsQualification + "provider: openai":                                             nil,
		"admission: {qualified_within: 1ms}":                                                nil,
		needsQualification + "providers: {anthropic: {key_env: OPENAI_API_KEY}}":            nil,
		needsQualification + "providers: {anthropic: {base_url: " + w.provider.URL + "/x}}": nil,
	} {
		w.configure(config)
		w.refusedFor("not_qualified", args...)
	}
	w.configure("")
	without := w.run(0, "policy", "digest", "--host", "builtin")
	w.configure(needsQualification)
	if w.run(0, "policy", "digest", "--host", "builtin") == without {
		t.Error("the requirement is not in the policy")
	}
	w.authorizes()
}

func TestEachMemberOfAPanelNeedsItsOwnQualificationAndKey(t *testing.T) {
	w := newWorld(t)
	w.configure(panelConfig + needsQualification)
	w.qualify("--reviewer", "a")
	w.startPanel("both").concludes(3, "incomplete", "not_qualified")
	if done := w.qualify("--reviewer", "both"); len(done) != 2 {
		t.Errorf("got %+v", done)
	}
	w.startPanel("both", "--assignment", w.fileOf(w.draft("--reviewer", "both"))).concludes(0, "approve")

	w.env = append(w.env, "OPENAI_API_KEY=another-made-up-credential")
	w.startPanel("both", "--again").concludes(3, "incomplete", "account_changed")
	w.wantRequests(1 + 2 + 2 + 1)
}

func TestKilledQualificationIsClosedAndProvesNothing(t *testing.T) {
	w := newWorld(t)
	w.configure(needsQualification)
	w.model(stalls)
	p := w.start("qualify", "--host", "builtin")
	w.eventually("the call is made", func() bool { return len(w.provider.Requests()) == 1 })
	w.must(p.Process.Kill())
	_ = p.Wait()
	w.refusedFor("not_qualified")
	w.wantIn(w.run(0, "ledger", "log", "--raw"), "sequester/transport/v1", "reason interrupted")
}
