package audit

import (
	"slices"

	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// QualificationProven is the rule of a qualification's records.
const QualificationProven Rule = "qualification"

// trial is what a job has if it is a qualification.
type trial struct {
	Host, Route string
	// Call is the one that was answered.
	Call   int  `json:",omitempty"`
	Passed bool `json:",omitempty"`
}

func (p *replay) qualification(e *entry.Qualification) {
	p.checkProbes(&entry.Attempt{Head: e.Head, Identity: e.Identity})
	if p.isNewJob(e.Job, p.index) {
		p.jobs.put(e.Job, &job{place: place{Start: p.index}, Trial: &trial{Host: e.Host, Route: e.Route}})
	}
}

func (p *replay) transport(e *entry.Transport) {
	j := p.jobs.find(e.Job)
	if j == nil || j.Trial == nil || j.Ended {
		p.violate(QualificationProven, "job %s has a transport record, and is no open qualification", e.Job)
		return
	}
	j.Ended, j.Statement = true, p.index
	passed := len(e.Reasons) == 0
	switch {
	case j.Sent > 1:
		p.violate(QualificationProven, "the qualification %s sent %d calls", e.Job, j.Sent)
	case j.InFlight > 0 && !slices.Contains(e.Reasons, interrupted):
		p.violate(CallOrder, "job %s ends with a call in flight, and was not interrupted", e.Job)
	case passed && !e.Proves(&entry.Qualification{Head: e.Head, Route: j.Trial.Route}):
		p.violate(QualificationProven, "the qualification %s passes without a key and a call on the route that it reserved", e.Job)
	case passed && e.Call != j.Trial.Call:
		p.violate(QualificationProven, "the qualification %s passes on call %d, which was not answered", e.Job, e.Call)
	}
	j.Trial.Passed = passed
}
