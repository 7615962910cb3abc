package audit

import (
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// needsTest adds the sandbox of a test to a job.
func (a *player) needsTest(sandbox string) (*entry.Probes, *entry.Test) {
	probes := a.newPlayer(sandbox, "", "").probes
	probes.Head = a.head
	test := &entry.Test{Head: a.head, Identity: probes.Identity, Runtime: digest("shell")}
	a.add(probes, test)
	return probes, test
}

func (a *player) testEnds(outcome string) *entry.TestOutcome {
	e := &entry.TestOutcome{Head: a.head, Outcome: outcome, Detail: digest("")}
	a.add(e)
	return e
}

// tested gives a job a test, with no outcome for testDue.
func (a *player) tested(outcome string) *player {
	if a.needsTest("tests of " + a.head.Job); outcome != testDue {
		a.testEnds(outcome)
	}
	return a
}

func approvesAfter(s *story, outcome string) *player {
	a := open(s).tested(outcome)
	a.says(receipt.Approve)
	return a
}

var testBreaches = []breachCase{
	{ProbesPassed, "a test's probe failed", func(s *story) entry.Entry {
		probes, test := open(s).needsTest("t")
		probes.Probes[0] = "files FAIL"
		return test
	}},
	{ProbesPassed, "a test without probes", func(s *story) entry.Entry { probes, test := open(s).needsTest("t"); s.drop(probes); return test }},
	{IdentityOnce, "tests in the reviewer's sandbox", func(s *story) entry.Entry { probes, _ := open(s).needsTest("a"); return probes }},
	{TestOrder, "of an ended job", func(s *story) entry.Entry { _, test := s.approved("a", "x").needsTest("t"); return test }},
	{TestOrder, "a second try", func(s *story) entry.Entry { _, test := open(s).tested(testFailed).needsTest("t"); return test }},
	{TestOrder, "a second outcome", func(s *story) entry.Entry { return open(s).tested(testFailed).testEnds(testPassed) }},
	{TestOrder, "an outcome of no test", func(s *story) entry.Entry { return open(s).testEnds(testPassed) }},
	{TestOrder, "after the model", func(s *story) entry.Entry {
		a := open(s)
		a.says(receipt.Approve)
		_, test := a.needsTest("t")
		return test
	}},
	{TestOrder, "a call before the outcome", func(s *story) entry.Entry { return open(s).tested(testDue).call(1, stageSent, "") }},
	{TestOrder, "a call after an unfinished test", func(s *story) entry.Entry { return open(s).tested(testUnfinished).call(1, stageSent, "") }},
	{TestOrder, "a member's call before the outcome", func(s *story) entry.Entry {
		panel := s.seats(2, 2)
		panel.tested(testDue)
		return panel.members[1].call(1, stageSent, "")
	}},
	{TestShown, "authorizes though it failed", func(s *story) entry.Entry {
		return approvesAfter(s, testFailed).ends(receipt.Approve, entry.Authorized).statement
	}},
	{TestShown, "checked with no outcome", func(s *story) entry.Entry {
		return s.checks("a", "x").tested(testDue).ends(receipt.Checked, entry.Uncounted, "no_model").statement
	}},
	{TestShown, "a failure goes untold", func(s *story) entry.Entry {
		return s.checks("a", "x").tested(testFailed).ends(receipt.Checked, entry.Uncounted, "no_model").end
	}},
	{TestShown, "a time-out passed off as a fault", func(s *story) entry.Entry {
		return open(s).tested(testUnfinished).ends(receipt.Incomplete, entry.Fault, interrupted).end
	}},
	{EndingMatches, "a failed test retried for free", func(s *story) entry.Entry {
		return open(s).tested(testFailed).ends(receipt.Incomplete, entry.Fault, cancelled, reasonTestFailed).end
	}},
}

func TestMissingOutcomeNeverAuthorizes(t *testing.T) {
	s := newStory()
	approvesAfter(s, testPassed).ends(receipt.Approve, entry.Authorized)
	wantPassed(t, logOf(t, s).audit())

	s = newStory()
	approvesAfter(s, testDue).ends(receipt.Approve, entry.Authorized)
	if found := logOf(t, s).audit().Violations; len(found) != 2 || found[0].Rule != TestOrder || found[1].Rule != TestShown {
		t.Errorf("got %+v", found)
	}
}
