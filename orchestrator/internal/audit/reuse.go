package audit

import (
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// ended returns the job that a later entry builds on, or nil if it has no verdict.
func (p *replay) ended(id string) *job {
	if j := p.jobs.peek(id); j != nil && j.Ended {
		return j
	}
	return nil
}

// restatement returns the lineage of the attempt that is restated.
func (p *replay) restatement(end *entry.End, s receipt.Statement) (lineage string) {
	old := p.ended(end.Restates)
	if old == nil || old.Restates || old.Facts.Attempt == 0 || old.Facts.Verdict == receipt.Incomplete {
		p.violate(RestatementMatches, "job %s restates job %s, which is no finished review by a model", end.Job, end.Restates)
		return ""
	}
	may := []string{"repo", "commit", "evidence", "authorizes", "x-author"}
	if objects(old.Facts.Verdict) { // It stands against the content, wherever that turns up.
		may = append(may, "tree", "base", "policy")
	}
	switch lines := old.Facts.differ(factsOf(s), may...); {
	case lines != "":
		p.violate(RestatementMatches, "job %s restates job %s, but differs in %s", end.Job, end.Restates, lines)
	case s.Authorizes && !old.Facts.Authorizes:
		p.violate(RestatementMatches, "job %s authorizes, and job %s, which it restates, did not", end.Job, end.Restates)
	case s.Authorizes && old.Facts.Authors != "" && evidence.AuthorLine(s) == "":
		p.violate(AuthorShown, "job %s names no author, and job %s, which it restates, did", end.Job, end.Restates)
	case s.Authorizes:
		p.checkChange(end.Job, factsOf(s))
	}
	p.checkUnknownShown(end.Job, old.Lineage, s)
	return old.Lineage
}

func (p *replay) repeat(e *entry.Repeat) {
	old := p.ended(e.Job)
	if old == nil || old.Facts.Attempt == 0 || !objects(old.Facts.Verdict) {
		p.violate(RepeatMatches, "job %s has no model's revise or reject to repeat", e.Job)
		return
	}
	p.list.add(p.index, Job{
		ID: e.Job, Kind: KindRepeat, Time: moment(e.Time), Commit: e.Commit, Content: old.Facts.Content, Lineage: e.Lineage,
		Attempt: old.Facts.Attempt, Round: old.Facts.Round, Verdict: old.Facts.Verdict, Statement: old.Statement,
	})
}

func (p *replay) grant(e *entry.Grant) {
	switch j := p.ended(e.Job); {
	case j == nil:
		p.violate(GrantMatches, "the grant names job %s, which has no verdict", e.Job)
	case e.Content != j.Facts.Content, j.Lineage != "" && e.Lineage != j.Lineage:
		p.violate(GrantMatches, "the grant is not for the content and the lineage of job %s", e.Job)
	case e.Attempts == 0:
		p.violate(GrantMatches, "the grant for job %s is of no attempts", e.Job)
	}
	p.totals.Grants++
}

func (p *replay) release(e *entry.Release, s receipt.Statement) {
	p.totals.Releases++
	row := Job{
		ID: e.Job, Kind: KindRelease, Time: moment(e.Time), Commit: s.Commit, Content: s.Content, Attempt: s.Attempt, Round: s.Round,
		Verdict: s.Verdict, Authorizes: s.Authorizes, Statement: p.index, Artifact: s.Artifact,
	}
	p.list.add(p.index-1, row)

	old, bar, found := p.authorityAt(p.ended(e.Job), e.Of)
	if !found {
		p.violate(ReleaseMatches, "the release builds on entry %d, which is no authorizing verdict of job %s", e.Of, e.Job)
		return
	}
	switch lines := old.differ(factsOf(s)); {
	case lines != "":
		p.violate(ReleaseMatches, "the release differs from the verdict of job %s in %s", e.Job, lines)
	case s.Artifact != e.Artifact:
		p.violate(ReleaseMatches, "the statement does not name the artifact of its release entry")
	case bar != 0:
		p.violate(ReleaseMatches, "the release builds on the verdict of job %s, which entry %d superseded", e.Job, bar)
	}
}
