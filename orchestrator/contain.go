package orchestrator

import (
	"fmt"
	"runtime"
)

// contain, when deferred, turns a panic into an error. A goroutine that a job starts
// needs it, or one job's bug would end the daemon.
func contain(err *error) {
	switch value := recover().(type) {
	case nil:
	case runtime.Error:
		*err = fmt.Errorf("met a bug: %w", value)
	default: // Its text may quote source or a model.
		*err = fmt.Errorf("met a bug: panic with a %T", value)
	}
}

// concealPaths takes the daemon's paths out of the evidence, which submitters read.
func (j *job) concealPaths() {
	if j.conceal == nil {
		return
	}
	for i := range j.evidence.Reasons {
		reason := &j.evidence.Reasons[i]
		reason.Message = j.conceal(reason.Message)
		for n, line := range reason.Cure {
			reason.Cure[n] = j.conceal(line)
		}
	}
	for _, seat := range j.seats {
		seat.concealPaths()
	}
}
