package service

import (
	"context"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/report"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Engine reviews changes and keeps the ledger.
type Engine interface {
	// Plan finds the configured reviewer and test that a request asks for. It is quick.
	Plan(wire.Submit) (Plan, error)
	// Inspect finds the change that a task names, and records nothing.
	Inspect(context.Context, Task) (Change, error)
	// Run reviews it. A cause of evidence.ErrInterrupted tells a drain from a cancel,
	// and to fail with it puts the job back in the queue.
	Run(context.Context, Task) (*Outcome, error)
	// Settle returns the verdict of a job that no longer runs, closing its attempt
	// if need be. It returns nil if the job never reserved one.
	Settle(id string) (*Outcome, error)
	// Err returns the failure that stopped the ledger, or nil.
	Err() error
}

// Plan is who will review, and the most that it can cost.
type Plan struct {
	Reviewer    string
	Reservation config.Allowance
}

// Task is a job as the engine needs it. Exactly one of Folder and Upload is set.
type Task struct {
	ID, Submitter string
	// Request names the reviewer. For Run it has the Change that Inspect found.
	Request wire.Submit
	// Folder is that of a configured repository.
	Folder string
	// Upload is a path.
	Upload     string
	UploadKind wire.UploadKind
	Progress   func(step string)
}

// Change is what a job is pinned to, however its branches move while it waits.
type Change struct {
	Commit, Base, Lineage string
}

// Outcome is a verdict that is in the ledger.
type Outcome struct {
	Report report.Report
	// Evidence and Receipt are the files. They and Diff are empty where they are not known.
	Evidence, Receipt []byte
	Diff              string
}

func (o *Outcome) result() *wire.Result {
	r := o.Report
	result := &wire.Result{
		Verdict: r.Verdict, Authorizes: r.Authorizes, Attempt: r.Attempt, Round: r.Round, Job: r.Job, Stored: r.Stored, Index: r.Index,
		Reasons: []string{}, Notes: append([]string{}, r.Notes...),
	}
	for _, reason := range r.Reasons {
		result.Reasons = append(result.Reasons, string(reason.Code))
	}
	return result
}
