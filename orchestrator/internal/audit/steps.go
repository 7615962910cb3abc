package audit

import (
	"cmp"
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// The words of a call that the rules depend on.
const (
	stageSent    = "sent"
	stageSettled = "settled"
	answered     = "answered"
)

// running returns the job of a step, or nil if no model's attempt is open for it.
func (p *replay) running(e entry.Record) *job {
	id := e.Header().Job
	switch j := p.jobs.find(id); {
	case j == nil:
		p.violate(InAttempt, "this %s is of job %s, which has no reservation", e.Type(), id)
	case j.Ended:
		p.violate(InAttempt, "this %s is of job %s, which ended in entry %d", e.Type(), id, j.Statement)
	case j.Facts.Attempt == 0 && j.Trial == nil:
		p.violate(InAttempt, "this %s is of job %s, which counts as no attempt", e.Type(), id)
	case p.maySit(j, e):
		return j
	}
	return nil
}

// call asks no order of the numbers, as calls overlap and are numbered on arrival.
func (p *replay) call(e *entry.Call) {
	j := p.running(e)
	if j == nil {
		return
	}
	p.checkTestedFirst(cmp.Or(j.SeatOf, e.Job))
	known := p.calls.peek(j.step(e.Call))
	inFlight := known != nil && known.InFlight
	switch {
	case e.Stage == stageSettled && !inFlight:
		p.violate(CallOrder, "call %d of job %s settles, but is not in flight", e.Call, e.Job)
	case e.Stage != stageSettled && (known != nil || e.Call == 0):
		p.violate(CallOrder, "job %s cannot begin a call with the number %d", e.Job, e.Call)
		return
	case (e.Stage == stageSent) != (e.Outcome == ""), e.Stage != stageSettled && (e.Output || e.Outcome == answered):
		p.violate(CallOrder, "the outcome or output of call %d of job %s is impossible at the stage %s", e.Call, e.Job, e.Stage)
	}
	p.calls.put(j.step(e.Call), &call{InFlight: e.Stage == stageSent})
	switch {
	case e.Stage == stageSent:
		j.Sent++
		j.InFlight++
	case inFlight:
		j.InFlight--
	}
	j.Output = j.Output || e.Output
	j.Answered = j.Answered || e.Outcome == answered
	if j.Trial != nil && e.Outcome == answered {
		j.Trial.Call = e.Call
	}
}

func (p *replay) decision(e *entry.Decision) {
	j := p.running(e)
	if j == nil {
		return
	}
	if e.Decision != j.Decisions+1 {
		p.violate(DecisionOrder, "job %s has decision %d, where %d was next", e.Job, e.Decision, j.Decisions+1)
	}
	j.Decisions = e.Decision
}

func (p *replay) hook(e *entry.Hook) {
	j := p.running(e)
	if j == nil {
		return
	}
	if e.Hook != j.Hooks+1 {
		p.violate(HookOrder, "job %s has hook event %d, where %d was next", e.Job, e.Hook, j.Hooks+1)
	}
	j.Hooks = e.Hook
}

func (p *replay) result(e *entry.Result) {
	j := p.running(e)
	if j == nil {
		return
	}
	switch earlier := p.results.peek(j.step(e.Decision)); {
	case e.Decision == 0 || e.Decision > j.Decisions:
		p.violate(ResultDecided, "a tool result of job %s names decision %d, which has not been made", e.Job, e.Decision)
	case earlier != nil:
		p.violate(ResultDecided, "decision %d of job %s had its result in entry %d", e.Decision, e.Job, *earlier)
	default:
		*p.results.at(j.step(e.Decision)) = p.index
	}
}

// submission asks for no call in flight: what was in a failed reply is recorded
// after the call has settled.
func (p *replay) submission(e *entry.Submission) {
	j := p.running(e)
	if j == nil {
		return
	}
	switch {
	case e.Content != j.Facts.Content:
		p.violate(SubmissionFits, "the submission names other content than job %s reserved", e.Job)
	case j.Sent == 0:
		p.violate(SubmissionFits, "job %s has a submission before any call was sent", e.Job)
	}
	j.Submissions++
	j.Gravest, j.Blocker = graver(j.Gravest, e.Verdict), j.Blocker || e.Blocker
	if j.SeatOf != "" {
		p.memberSubmitted(j, e)
		return
	}
	if e.Objects() || e.Blocker {
		p.bar(j, p.index)
	}
	p.list.update(j.place, p.index, func(row *Job) { row.Submitted, row.Blocker = j.Gravest, j.Blocker })
}

// bar notes that after an entry the job's content can never authorize.
func (p *replay) bar(j *job, at uint64) {
	c := p.contents.at(j.Facts.Content)
	c.Bar, c.LastBar = cmp.Or(c.Bar, at), max(c.LastBar, at)
}

func graver(a, b receipt.Verdict) receipt.Verdict {
	order := []receipt.Verdict{receipt.Approve, receipt.Revise, receipt.Reject}
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}
