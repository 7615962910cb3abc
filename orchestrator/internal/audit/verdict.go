package audit

import (
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// The reasons that an ending depends on.
const (
	cancelled      = "cancelled"
	interrupted    = "interrupted"
	providerFault  = "provider_fault"
	accountChanged = "account_changed"
	tooLarge       = "too_large"
)

// maxReasons of a job are listed.
const maxReasons = 8

// conclude judges a job's end, which is the previous entry, and its statement.
func (p *replay) conclude(end *entry.End, s receipt.Statement) {
	j := p.jobs.find(end.Job)
	if j != nil && j.Ended {
		p.violateAt(p.index-1, JobOnce, "job %s has ended already, in entry %d", end.Job, j.Statement)
		return
	}
	if j != nil && j.SeatOf != "" {
		p.violateAt(p.index-1, JobOnce, "job %s is a seat of job %s, and has no verdict of its own", end.Job, j.SeatOf)
		return
	}
	if j != nil && j.Trial != nil {
		p.violate(QualificationProven, "job %s is a qualification, and can have no verdict", end.Job)
		return
	}
	p.checkAuthorsShown(end.Job, j, s)
	want, proven := entry.Uncounted, j != nil || end.Restates != ""
	switch {
	case j != nil:
		want = p.closeReserved(j, end, s)
	case end.Restates != "":
		j = p.addUnreserved(KindRestatement, end, s, p.restatement(end, s))
	default:
		p.refusal(end, s)
		j = p.addUnreserved(KindRefusal, end, s, "")
	}
	if end.Ending != want {
		p.violateAt(p.index-1, EndingMatches, "job %s ends as %s, but what happened makes it %s", end.Job, end.Ending, want)
	}
	if s.Artifact != "" {
		p.violate(ReleaseMatches, "the verdict of job %s names an artifact, and is no release", end.Job)
	}
	p.checkAuthority(end, s)

	j.Facts, j.Statement, j.Ended = factsOf(s), p.index, true
	j.Reasons, j.Proven = p.reasonsAgainst(j, end), proven
	p.totals.count(s)
	p.list.update(j.place, p.index, func(row *Job) {
		row.Open, row.Verdict, row.Authorizes, row.Statement = false, s.Verdict, s.Authorizes, p.index
		row.Ending, row.Reasons = end.Ending, end.Reasons[:min(len(end.Reasons), maxReasons)]
	})
}

// closeReserved returns the ending that the job must have.
func (p *replay) closeReserved(j *job, end *entry.End, s receipt.Statement) entry.Ending {
	p.totals.Open--
	if lines := j.Facts.differ(factsOf(s), "evidence", "verdict", "authorizes"); lines != "" {
		p.violate(VerdictMatches, "the verdict of job %s differs from its reservation in %s", end.Job, lines)
	}
	if end.Restates != "" {
		p.violateAt(p.index-1, RestatementMatches, "job %s has a reservation of its own, yet restates job %s", end.Job, end.Restates)
	}
	p.checkTestShown(j, end, s)
	p.checkTerminalShown(j, end)
	if j.Facts.Attempt == 0 {
		return entry.Uncounted
	}
	p.checkUnknownShown(end.Job, j.Lineage, s)
	p.checkStillAdmitted(end.Job, s)
	if j.InFlight > 0 && !slices.Contains(end.Reasons, interrupted) {
		p.violateAt(p.index-1, CallOrder, "job %s ends with a call in flight, and was not interrupted", end.Job)
	}
	if j.Tally != nil {
		p.recount(j, end, s.Verdict)
	} else {
		p.checkAnswer(j, end.Job, s.Verdict)
	}
	if c := p.contents.at(j.Facts.Content); c.Running == end.Job {
		c.Running = ""
	}
	want := endingOf(j, end.Reasons, s.Authorizes)
	if want == entry.Abandoned {
		p.bar(j, p.index-1)
	}
	return want
}

// checkAnswer allows a revise that no model submitted, as the checks give one too.
func (p *replay) checkAnswer(j *job, id string, verdict receipt.Verdict) {
	switch {
	case objects(j.Gravest) && verdict != j.Gravest:
		p.violate(ObjectionShown, "the model of job %s said %s, but the verdict is %s", id, j.Gravest, verdict)
	case (verdict == receipt.Approve || verdict == receipt.Reject) && verdict != j.Gravest:
		p.violate(VerdictEarned, "the verdict of job %s is %s, which its model never submitted", id, verdict)
	case verdict == receipt.Approve && !j.Answered:
		p.violate(VerdictEarned, "job %s approves, but none of its calls was answered", id)
	}
}

func endingOf(j *job, reasons []string, authorizes bool) entry.Ending {
	has := func(reason string) bool { return slices.Contains(reasons, reason) }
	switch {
	case authorizes:
		return entry.Authorized
	case has(cancelled) && (j.Output || j.Decisions > 0 || j.Submissions > 0):
		return entry.Abandoned
	case has(reasonTestFailed), has(reasonTestUnfinished), has(terminalAttached):
		return entry.Spent
	case j.Submissions == 0 && (has(providerFault) || has(interrupted) || has(cancelled) || has(accountChanged) || has(tooLarge)):
		return entry.Fault
	}
	return entry.Spent
}

func (p *replay) refusal(end *entry.End, s receipt.Statement) {
	if s.Verdict != receipt.Incomplete || s.Attempt != 0 || s.Round != 0 || s.Basis != receipt.BasisNone {
		p.violate(VerdictReserved, "job %s has no reservation, yet its verdict is %s with attempt %d, round %d and basis %s",
			end.Job, s.Verdict, s.Attempt, s.Round, s.Basis)
	}
}

func (p *replay) addUnreserved(kind Kind, end *entry.End, s receipt.Statement, lineage string) *job {
	j := &job{Restates: kind == KindRestatement}
	j.place = p.list.add(p.index-1, Job{
		ID: end.Job, Kind: kind, Time: moment(end.Time), Commit: s.Commit, Content: s.Content, Lineage: lineage,
		Worker: p.workerOf(end.Job), Attempt: s.Attempt, Round: s.Round, Restates: end.Restates,
	})
	p.jobs.put(end.Job, j)
	p.totals.Jobs++
	return j
}

// checkAuthority needs no look at the job's own objections: they bar its content.
func (p *replay) checkAuthority(end *entry.End, s receipt.Statement) {
	switch bar := p.barOf(s.Content); {
	case !s.Authorizes && len(end.Reasons) == 0:
		p.violate(AuthorityEarned, "job %s does not authorize, and gives no reason", end.Job)
	case s.Authorizes && len(end.Reasons) > 0:
		p.violate(AuthorityEarned, "job %s authorizes despite the reason %s", end.Job, end.Reasons[0])
	case s.Authorizes && bar != 0:
		p.violate(AuthorityEarned, "job %s authorizes content that has an objection, a blocker or an abandoned attempt in entry %d", end.Job, bar)
	}
}

func (p *replay) barOf(digest string) uint64 {
	if c := p.contents.peek(digest); c != nil {
		return c.firstBar()
	}
	return 0
}
