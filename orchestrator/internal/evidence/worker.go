package evidence

import (
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
)

// NoWorker refuses a job that no worker took, or that none could prepare.
const NoWorker Code = "no_worker"

// Worker is the machine that held the job's sandboxes and its provider keys.
type Worker struct {
	// Name is the one in the daemon's config, and Key is what the ledger has.
	Name string `json:"name"`
	Key  string `json:"key"`
	// Generation counts the times that the job was handed to a worker.
	Generation int `json:"generation"`
	// Version is the worker's word.
	Version string `json:"version"`
}

// Lost reports whether a worker's job was interrupted, or could not be prepared, before
// anything came of it, so that to run it again is no shopping for a verdict.
func (e *Evidence) Lost() bool {
	answered := slices.ContainsFunc(e.Reviews(), func(r *Evidence) bool { return len(r.Submissions) > 0 })
	return e.Worker != nil && e.Verdict == receipt.Incomplete && e.Has(Interrupted, NoWorker) && !answered && !e.Has(Cancelled, TestFailed, TestUnfinished)
}
