package service

import (
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/report"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// lostWithWorker is the outcome of an attempt whose worker died.
func lostWithWorker(id string) *Outcome {
	return &Outcome{Report: report.Report{Evidence: &evidence.Evidence{
		Job: id, Verdict: receipt.Incomplete, Attempt: 1, Worker: &evidence.Worker{}, Reasons: []evidence.Reason{{Code: evidence.Interrupted}},
	}}}
}

// lose returns the job that replaces id, if any.
func (r *rig) lose(id string) string {
	r.Helper()
	r.next(id).end <- func() (*Outcome, error) { return lostWithWorker(id), nil }
	return r.ends(id, wire.Done).ReplacedBy
}

func TestLostJobIsReplacedTwiceAndEachAttemptIsCharged(t *testing.T) {
	r := newRig(t, nil)
	first := r.queue(ann)
	second := r.lose(first)
	if job, err := r.Get(ann, second); err != nil || job.Replaces != first || job.Submitter != ann.Name {
		t.Fatalf("got %+v, %v", job, err)
	}
	if fourth := r.lose(r.lose(second)); fourth != "" {
		t.Error("it was replaced a third time")
	}
	r.wantUsage(ann, config.Allowance{Jobs: 1, Tokens: 300, Money: 3000})
}

func TestReplacementKeepsToTheBudget(t *testing.T) {
	r := newRig(t, func(s *config.Serve) { s.Daily.Tokens = 150 })
	r.ends(r.lose(r.queue(ann)), wire.Failed)
	r.wantUsage(ann, config.Allowance{Jobs: 1, Tokens: 100, Money: 1000})
}

func TestCancelGoesOnToTheReplacementAndAllowsNoOther(t *testing.T) {
	r := newRig(t, nil)
	first := r.queue(ann)
	second := r.next(r.lose(first)).ID
	r.verdicts.Store(second, lostWithWorker(second)) // Its worker dies before it hears.
	if job, err := r.Cancel(ann, first); err != nil || job.ID != second {
		t.Fatalf("got %+v, %v", job, err)
	}
	if job := r.ends(second, wire.Done); job.ReplacedBy != "" {
		t.Error("a cancelled job was replaced")
	}
}

func TestJobThatIsLostWithTheDaemonIsReplacedOnce(t *testing.T) {
	r := newRig(t, nil)
	first := r.next(r.queue(ann)).ID
	r.crash()
	r.verdicts.Store(first, lostWithWorker(first))
	r.open()
	r.approve(r.next(r.ends(first, wire.Done).ReplacedBy), 10)
	r.wantUsage(ann, config.Allowance{Jobs: 1, Tokens: 110, Money: 1100})
}
