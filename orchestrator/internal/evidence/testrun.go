package evidence

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/probes"
)

// TestPolicy is how the candidate's tests are run.
type TestPolicy struct {
	Command string `json:"command"`
	// Runtime is the digest of the toolchain.
	Runtime string   `json:"runtime"`
	Copy    TestCopy `json:"copy"`
	// Caches are names. What they hold is the operator's to keep, and is not pinned.
	Caches       []string `json:"caches,omitempty"`
	Env          []string `json:"env,omitempty"`
	Milliseconds int64    `json:"milliseconds"`
	Memory       int64    `json:"memory"`
	Disk         int64    `json:"disk"`
	Processes    int      `json:"processes"`
}

// TestCopy says what the tests are given.
type TestCopy string

const (
	// CopyPacket is the packet's files. The output can then tell nothing of the
	// repository that the reviewer could not read.
	CopyPacket TestCopy = "packet"
	// CopyCommit is every file as it was committed. Only the outcome comes out.
	CopyCommit TestCopy = "commit"
)

// TestOutcome is how a test run ended.
type TestOutcome string

// The outcomes. A run that never began, or was interrupted, has none.
const (
	Passed     TestOutcome = "passed"
	Failed     TestOutcome = "failed"
	Unfinished TestOutcome = "unfinished"
)

// Test is a run of the candidate's tests, in a sandbox of its own.
type Test struct {
	// Name is the config's, and empty for a command that was given on the command line.
	Name    string          `json:"name,omitempty"`
	Sandbox *Sandbox        `json:"sandbox,omitempty"`
	Probes  []probes.Result `json:"probes,omitempty"`
	TestResult
}

// TestResult is what came of the command.
type TestResult struct {
	Entry   uint64      `json:"entry,omitempty"`
	Outcome TestOutcome `json:"outcome"`
	// Detail is an exit status, or why the run did not finish.
	Detail       string `json:"detail,omitempty"`
	Milliseconds int64  `json:"milliseconds,omitempty"`
	// Output is the head and the tail of what the candidate's code printed, with
	// secrets masked. OutputBytes counts all that it printed.
	Output      string `json:"output,omitempty"`
	OutputBytes int64  `json:"output_bytes,omitempty"`
	// Withheld, if set, says why there is no Output.
	Withheld string `json:"withheld,omitempty"`
}

// TestOutcome returns "" if no test ran to an outcome.
func (e *Evidence) TestOutcome() TestOutcome {
	if e.Test == nil {
		return ""
	}
	return e.Test.Outcome
}

// demandTest asks for proof that the policy's test ran in a proven sandbox.
func (e *Evidence) demandTest() {
	if e.Policy.Test == nil {
		return
	}
	if e.Test == nil || e.Test.Sandbox == nil {
		e.note(TestUnfinished, nil, "the policy requires a test, and no sandbox was started for it")
		return
	}
	switch err := probes.Admit(e.Test.Probes, e.Policy.Probes); {
	case err != nil:
		e.FailTest(ProbeFailed, err)
	case !e.Test.Sandbox.Gone:
		e.FailTest(TeardownFailed, errors.New("the sandbox was not seen to end"))
	case e.Test.Outcome != Passed && e.Test.Outcome != Failed:
		e.note(TestUnfinished, nil, "the policy requires a test, and it has no outcome")
	}
}

// FailTest is Fail for a step of the test's sandbox.
func (e *Evidence) FailTest(code Code, err error) { e.Fail(code, fmt.Errorf("for the tests: %w", err)) }

// NoteUnfinishedTest gives the reason for a test that did not finish, once.
func (e *Evidence) NoteUnfinishedTest() {
	if e.TestOutcome() == Unfinished && !e.Has(TestUnfinished) {
		var cure []string
		if !e.Has(Cancelled) {
			cure = []string{"if the tests need more time, memory, disk or processes, raise that under `tests` in config.yaml"}
		}
		e.note(TestUnfinished, cure, "the tests did not finish: %s", e.Test.Detail)
	}
}

// judgeTest holds a recorded outcome against the job, whatever happened after it.
func (e *Evidence) judgeTest() {
	e.NoteUnfinishedTest()
	if e.TestOutcome() == Failed {
		e.note(TestFailed, []string{"mend the change; if the test is flaky, another review runs it again"}, "the tests failed: %s", e.Test.Detail)
	}
}

// Last returns about the last n bytes of the output, from the start of a line if it can.
func (r TestResult) Last(n int) string {
	if len(r.Output) <= n {
		return r.Output
	}
	last := r.Output[safetext.Boundary(r.Output, len(r.Output)-n):]
	if _, lines, _ := strings.Cut(last, "\n"); lines != "" {
		return lines
	}
	return last
}
