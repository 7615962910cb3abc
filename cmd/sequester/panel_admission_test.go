package main

import (
	"strings"
	"testing"
)

func TestEveryMemberNeedsItsOwnQualificationAndAccount(t *testing.T) {
	w := newWorld(t)
	w.configure(panelConfig + "admission: {qualified_within: 1h}")
	w.model(mumbles)
	w.run(0, "qualify", "--reviewer", "both")
	refused := w.startPanel("most").concludes(3, "incomplete", "not_qualified")
	w.wantAttempt(refused, 0, 0)
	w.wantRequests(2)
	w.run(0, "qualify", "--reviewer", "c")

	// The other two would be a quorum, but a member on another account voids the panel.
	w.model(approves)
	w.env = append(w.env, "ANTHROPIC_API_KEY="+madeUpKey+"-2")
	w.startPanel("most").concludes(3, "incomplete", "account_changed")
	for _, r := range w.provider.Requests()[3:] {
		if r.Model == "a" {
			t.Error("the other account was used")
		}
	}
	w.env = append(w.env, "ANTHROPIC_API_KEY="+madeUpKey)
	w.startPanel("most").concludes(0, "approve")
}

func TestDaemonRunsNamedPanelsAndReservesForEveryMember(t *testing.T) {
	w := newPanelWorld(t)
	w.serve("budget: {tokens: 1_000_000}\nserve: {daily: {tokens: 2_500_000}}")
	w.startPanel("most").refuses(3, "room for the 3000000 tokens")
	w.startPanel("nobody").refuses(2, "both, c, most")
	w.wantRequests(0)

	w.members(approves, revises)
	p := w.startPanel("both")
	if o := p.concludes(1, "revise", "no_quorum", "not_approved"); p.panelReport().votes() != "a=approve b=revise" {
		t.Errorf("got %+v", o)
	}
	if text := w.run(1, "review", "--reviewer", "both"); !strings.Contains(text, "Member b: revise") {
		t.Errorf("got\n%s", text)
	}
}

func TestEveryMemberIsToldOfOneTestRun(t *testing.T) {
	w := newPanelWorld(t)
	o := w.startPanel("most", "--test", "echo $((6*7)) sums are wrong; exit 1").concludes(3, "approve", "test_failed")
	w.wantRequests(3)
	for _, r := range w.provider.Requests() {
		w.wantIn(string(r.Body), "42 sums are wrong")
	}
	if log, all := w.run(0, "ledger", "log", "--job", o.Job, "--raw"), w.run(0, "ledger", "log"); log != all {
		t.Errorf("the job's entries are\n%s\nof\n%s", log, all)
	}
}
