package audit

import (
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// KindDecision is a person's keep, revise or discard.
const KindDecision Kind = "decision"

// RulingMatches is the rule of decisions and of the owner's statements.
const RulingMatches Rule = "ruling"

// unliftable stands for every reason that is not liftable, so that a job's record
// stays small whatever a log holds.
const unliftable = "*"

func reasonsToKeep(reasons []string) (kept []string) {
	for _, reason := range reasons {
		if !entry.Liftable(reason) {
			reason = unliftable
		}
		if !slices.Contains(kept, reason) {
			kept = append(kept, reason)
		}
	}
	return kept
}

// reasonsAgainst returns all that a lift of a job must name. What the other entries
// show counts even if the end leaves it out.
func (p *replay) reasonsAgainst(j *job, end *entry.End) []string {
	reasons := slices.Clone(end.Reasons)
	if old := p.ended(end.Restates); old != nil {
		reasons = append(reasons, old.Reasons...)
	}
	m := p.admissions().peek(end.Job)
	if m != nil && m.Uploaded && m.Assignment == nil || j.Tally != nil && j.Tally.Void != "" {
		reasons = append(reasons, unliftable)
	}
	return reasonsToKeep(reasons)
}

func (p *replay) ruling(e *entry.Ruling) {
	j := p.ended(e.Job)
	if j == nil || j.Statement != e.Of || j.Facts.Content != e.Content {
		p.violate(RulingMatches, "the decision is on entry %d, which is no verdict of job %s on that content", e.Of, e.Job)
		return
	}
	row := Job{
		ID: e.Job, Kind: KindDecision, Time: moment(e.Time), Commit: j.Facts.Commit, Content: e.Content, Attempt: j.Facts.Attempt, Round: j.Facts.Round,
		Verdict: j.Facts.Verdict, Choice: e.Choice, Role: e.Role,
	}
	if e.Choice != entry.Keep {
		p.bar(j, p.index)
	}
	if len(e.Lifts) > 0 {
		p.checkLifts(e, j)
		row.Authorizes, row.Statement, row.Reasons = true, p.index+1, e.Lifts[:min(len(e.Lifts), maxReasons)]
	}
	p.list.add(p.index, row)
}

func (p *replay) checkLifts(e *entry.Ruling, j *job) {
	unlifted := func(reason string) bool { return !slices.Contains(e.Lifts, reason) }
	switch {
	case e.Choice != entry.Keep || e.Role != "owner":
		p.violate(RulingMatches, "only an owner's keep lifts a reason, and this is an %s's %s", e.Role, e.Choice)
	case slices.Contains(j.Reasons, unliftable), slices.Contains(reasonsToKeep(e.Lifts), unliftable):
		p.violate(RulingMatches, "job %s has a reason that nobody can lift", e.Job)
	case slices.ContainsFunc(j.Reasons, unlifted):
		p.violate(RulingMatches, "the decision does not name every reason of job %s", e.Job)
	case !j.Proven:
		p.violate(RulingMatches, "job %s was refused before any sandbox was proven", e.Job)
	}
}

// lifted judges the statement after a decision that lifts.
func (p *replay) lifted(e *entry.Ruling, s receipt.Statement) {
	j := p.jobs.find(e.Job)
	if j == nil || !j.Ended {
		return // That was told at the decision.
	}
	if lines := j.lifted().differ(factsOf(s)); lines != "" || s.Artifact != "" {
		p.violate(RulingMatches, "the owner's statement is not that of job %s with the basis owner and authority; it differs in %s", e.Job, lines)
	}
	j.Lift = p.index
}

// lifted returns the facts of the job's statement, as an owner may give it again.
func (j *job) lifted() facts {
	f := j.Facts
	f.Basis, f.Authorizes = receipt.BasisOwner, true
	return f
}

// authorityAt returns the facts of the job's authorizing statement at an index, and
// the entry that has superseded it, if any.
func (p *replay) authorityAt(j *job, index uint64) (f facts, bar uint64, found bool) {
	switch {
	case j == nil:
	case index == j.Statement && j.Facts.Authorizes:
		return j.Facts, p.barOf(j.Facts.Content), true
	case index == j.Lift && index != 0:
		return j.lifted(), p.barAfter(j.Facts.Content, index), true
	}
	return facts{}, 0, false
}

// barAfter returns an entry after index that stands against a content, or 0.
func (p *replay) barAfter(digest string, index uint64) uint64 {
	switch c := p.contents.peek(digest); {
	case c == nil || max(c.LastBar, c.Dissent) < index:
		return 0
	case c.firstBar() > index:
		return c.firstBar()
	default:
		return max(c.LastBar, c.Dissent)
	}
}
