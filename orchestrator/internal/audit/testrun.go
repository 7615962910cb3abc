package audit

import (
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// The states of a job's test: due until it has an outcome.
const (
	testDue        = "due"
	testPassed     = "passed"
	testFailed     = "failed"
	testUnfinished = "unfinished"
)

// The reasons that a test's outcome gives.
const (
	reasonTestFailed     = "test_failed"
	reasonTestUnfinished = "test_unfinished"
)

func (p *replay) test(e *entry.Test) {
	p.checkProbes(&entry.Attempt{Head: e.Head, Identity: e.Identity})
	j := p.jobs.find(e.Job)
	switch {
	case j == nil || j.Ended || j.SeatOf != "":
		p.violate(TestOrder, "a test names job %s, which is not open", e.Job)
		return
	case j.Test != "":
		p.violate(TestOrder, "job %s has a second test", e.Job)
		return
	case j.Called:
		p.violate(TestOrder, "job %s has its test after a call to the provider", e.Job)
	}
	p.setTest(j, testDue)
}

func (p *replay) testOutcome(e *entry.TestOutcome) {
	j := p.jobs.find(e.Job)
	if j == nil || j.Ended || j.Test != testDue {
		p.violate(TestOrder, "job %s has no test that waits for its outcome", e.Job)
		return
	}
	p.setTest(j, e.Outcome)
}

func (p *replay) setTest(j *job, state string) {
	j.Test = state
	p.list.update(j.place, p.index, func(row *Job) { row.Test = state })
}

// checkTestedFirst takes the id of a job that makes a call, or of a seat's panel.
func (p *replay) checkTestedFirst(id string) {
	j := p.jobs.find(id)
	if !j.Called && (j.Test == testDue || j.Test == testUnfinished) {
		p.violate(TestOrder, "job %s calls the provider while its test is %s", id, j.Test)
	}
	j.Called = true
}

// checkTestShown holds a reserved job's end to its test.
func (p *replay) checkTestShown(j *job, end *entry.End, s receipt.Statement) {
	has := func(reason string) bool { return slices.Contains(end.Reasons, reason) }
	switch {
	case s.Authorizes && j.Test != "" && j.Test != testPassed:
		p.violate(TestShown, "job %s authorizes, though its test is %s", end.Job, j.Test)
	case (j.Test == testDue || j.Test == testUnfinished) && (s.Verdict == receipt.Approve || s.Verdict == receipt.Checked):
		p.violate(TestShown, "the verdict of job %s is %s, though its test is %s", end.Job, s.Verdict, j.Test)
	case (j.Test == testFailed) != has(reasonTestFailed), j.Test == testUnfinished && !has(reasonTestUnfinished):
		p.violateAt(p.index-1, TestShown, "the reasons of job %s do not agree with the outcome of its test", end.Job)
	}
}
