package report

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// So much of the end of the tests' output is shown. The evidence has more.
const terminalTestBytes, markdownTestBytes = 2 << 10, 8 << 10

// testJSON is how the test was to run, and what came of it.
type testJSON struct {
	Command string            `json:"command"`
	Runtime string            `json:"runtime"`
	Copy    evidence.TestCopy `json:"copy"`
	evidence.Test
}

func (r Report) testJSON() *testJSON {
	p := r.Policy.Test
	if p == nil {
		return nil
	}
	return &testJSON{Command: p.Command, Runtime: p.Runtime, Copy: p.Copy, Test: *cmp.Or(r.Test, &evidence.Test{})}
}

// Passes reports whether the verdict is one on which a command may exit 0.
func (r Report) Passes() bool {
	return r.Authorizes || r.Verdict == receipt.Checked && !r.Has(evidence.TestFailed)
}

func (r Report) testsRun() string {
	t := r.testJSON()
	if t == nil {
		return "none; the candidate's code was not run"
	}
	command := cmp.Or(safetext.Clip(t.Command, 200), "a command that is no longer known")
	if t.Outcome == "" {
		return "no outcome of " + command
	}
	text := fmt.Sprintf("%s (%s): %s", t.Outcome, safetext.Clip(t.Detail, 200), command)
	if t.Milliseconds > 0 {
		text += "; " + (time.Duration(t.Milliseconds) * time.Millisecond).Round(10*time.Millisecond).String()
	}
	if t.Withheld != "" {
		text += "; no output, as " + t.Withheld
	}
	return text
}

func (r Report) testOutput(limit int) string {
	if r.Test == nil {
		return ""
	}
	return r.Test.Last(limit)
}

func (t *terminal) testOutput(r Report) {
	if output := r.testOutput(terminalTestBytes); output != "" && r.TestOutcome() != evidence.Passed {
		t.heading("The end of the tests' output")
		t.quote("  ", output)
	}
}

func writeTestOutput(b *bytes.Buffer, r Report) {
	if output := r.testOutput(markdownTestBytes); output != "" {
		fmt.Fprintf(b, "\n## The end of the tests' output\n\n%s", fence(output))
	}
}

func (r Report) testResults() []sarifResult {
	if outcome := r.TestOutcome(); outcome == "" || outcome == evidence.Passed {
		return nil
	}
	return []sarifResult{r.result("test", "error", "tests "+r.testsRun(), "", 0)}
}
