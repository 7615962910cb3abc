package audit

import (
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// The rules of what a job is admitted on.
const (
	AssignmentOnce    Rule = "assignment-once"
	AssignmentCurrent Rule = "assignment-current"
	AdmissionFits     Rule = "admission"
	PacketOrigin      Rule = "packet-origin"
)

// assigned is an assignment. UsedBy is a job.
type assigned struct {
	Lineage    string
	Generation int64
	UsedBy     string `json:",omitempty"`
}

// admitted is what a job's admission said.
type admitted struct {
	Assignment *assigned `json:",omitempty"`
	Uploaded   bool      `json:",omitempty"`
	// Host is the one that is qualified, or the panel's if there are several.
	Host string `json:",omitempty"`
}

func (p *replay) assignments() table[assigned] { return table[assigned]{p.scratch, "A"} }

func (p *replay) admissions() table[admitted] { return table[admitted]{p.scratch, "M"} }

func (p *replay) assignment(e *entry.Assignment) {
	if p.assignments().peek(e.Assignment) != nil {
		p.violate(AssignmentOnce, "an assignment is handed over a second time")
		return
	}
	p.assignments().put(e.Assignment, &assigned{Lineage: e.Lineage, Generation: e.Generation})
	l := p.lineages.at(e.Lineage)
	l.Generation = max(l.Generation, e.Generation)
}

func (p *replay) admission(e *entry.Admission) {
	if p.jobs.peek(e.Job) != nil || p.admissions().peek(e.Job) != nil {
		p.violate(AdmissionFits, "job %s is admitted twice, or after it began", e.Job)
		return
	}
	record := &admitted{Uploaded: e.Uploaded}
	if e.Assignment != "" {
		record.Assignment = p.useAssignment(e)
	}
	for i, id := range e.Qualifications {
		switch q := p.jobs.peek(id); {
		case q == nil || q.Trial == nil || !q.Trial.Passed:
			p.violate(AdmissionFits, "job %s is admitted on job %s, which is no qualification that passed", e.Job, id)
		case i > 0:
			record.Host = entry.PanelHost
		default:
			record.Host = q.Trial.Host
		}
	}
	p.admissions().put(e.Job, record)
}

func (p *replay) useAssignment(e *entry.Admission) *assigned {
	a := p.assignments().find(e.Assignment)
	switch {
	case a == nil:
		p.violate(AssignmentOnce, "job %s uses an assignment that was never handed over", e.Job)
		return &assigned{}
	case a.UsedBy != "":
		p.violate(AssignmentOnce, "job %s uses the assignment that job %s used", e.Job, a.UsedBy)
	case p.isStale(a):
		p.violate(AssignmentCurrent, "job %s is admitted on an assignment of generation %d, which is stale", e.Job, a.Generation)
	}
	a.UsedBy = e.Job
	return &assigned{Lineage: a.Lineage, Generation: a.Generation}
}

func (p *replay) isStale(a *assigned) bool {
	l := p.lineages.peek(a.Lineage)
	return l != nil && a.Generation < l.Generation
}

// checkAdmitted holds an attempt to what it was admitted on.
func (p *replay) checkAdmitted(e *entry.Attempt) {
	switch m := p.admissions().peek(e.Job); {
	case m == nil:
	case m.Assignment != nil && m.Assignment.Lineage != "" && e.Lineage != "" && e.Lineage != m.Assignment.Lineage:
		p.violate(AdmissionFits, "job %s is not in the lineage of its assignment", e.Job)
	case m.Host != "" && m.Host != e.Host:
		p.violate(AdmissionFits, "job %s has the host %s, and the qualification of %s", e.Job, e.Host, m.Host)
	}
}

// checkStillAdmitted judges the verdict of a reserved job.
func (p *replay) checkStillAdmitted(id string, s receipt.Statement) {
	switch m := p.admissions().peek(id); {
	case m == nil || !s.Authorizes:
	case m.Uploaded && m.Assignment == nil:
		p.violate(PacketOrigin, "job %s authorizes an uploaded packet that no assignment names", id)
	case m.Assignment != nil && p.isStale(m.Assignment):
		p.violate(AssignmentCurrent, "job %s authorizes, though its assignment had become stale", id)
	}
}
