package evidence

import (
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
)

func TestRequiredTestMustBeProven(t *testing.T) {
	for name, c := range map[string]struct {
		spoil   func(*Evidence)
		verdict receipt.Verdict
		reason  Code
	}{
		"passed":          {func(*Evidence) {}, receipt.Approve, ""},
		"failed":          {func(e *Evidence) { e.Test.Outcome = Failed }, receipt.Approve, TestFailed},
		"unfinished":      {func(e *Evidence) { e.Test.Outcome = Unfinished }, receipt.Incomplete, TestUnfinished},
		"skipped":         {func(e *Evidence) { e.Test = nil }, receipt.Incomplete, TestUnfinished},
		"no outcome":      {func(e *Evidence) { e.Test.Outcome = "" }, receipt.Incomplete, TestUnfinished},
		"unknown outcome": {func(e *Evidence) { e.Test.Outcome = "fine" }, receipt.Incomplete, TestUnfinished},
		"no sandbox":      {func(e *Evidence) { e.Test.Sandbox = nil }, receipt.Incomplete, TestUnfinished},
		"no probes":       {func(e *Evidence) { e.Test.Probes = nil }, receipt.Incomplete, ProbeFailed},
		"sandbox left":    {func(e *Evidence) { e.Test.Sandbox.Gone = false }, receipt.Incomplete, TeardownFailed},
	} {
		e := approved()
		e.Policy.Test = &TestPolicy{}
		e.Test = &Test{Sandbox: &Sandbox{Gone: true}, Probes: e.Probes, TestResult: TestResult{Outcome: Passed}}
		c.spoil(e)
		if e.Judge(); e.Verdict != c.verdict || e.Authorizes != (c.reason == "") || !e.Authorizes && (len(e.Reasons) != 1 || !e.Has(c.reason)) {
			t.Errorf("%s: got %s for %v", name, e.Verdict, e.Reasons)
		}
	}
}
