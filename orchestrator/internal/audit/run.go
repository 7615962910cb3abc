package audit

import (
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// The rules of authors.
const (
	RunOrder    Rule = "run-order"
	AuthorShown Rule = "author-shown"
	Independent Rule = "independent"
)

// run is an author's attempt.
type run struct {
	Host, Model string
	Ended       bool   `json:",omitempty"`
	Content     string `json:",omitempty"`
}

// runs is by id. runSandboxes has the identities in which one has begun.
func (p *replay) runs() table[run]          { return table[run]{p.scratch, "U"} }
func (p *replay) runSandboxes() table[bool] { return table[bool]{p.scratch, "V"} }

func (p *replay) run(e *entry.Run) {
	if !p.isNewJob(e.Job, p.index) {
		return
	}
	sandbox, used := p.tenancies().peek(e.Identity), p.runSandboxes().at(e.Identity)
	if !sandbox.isOpen() || sandbox.Actor != e.Actor || *used {
		p.violate(RunOrder, "run %s has no proven sandbox of its own open", e.Job)
	}
	*used = true
	// As a job it has ended, so that no review's entry can bear its id.
	p.jobs.put(e.Job, &job{place: place{Start: p.index}, Ended: true, Statement: p.index})
	p.runs().put(e.Job, &run{Host: e.Host, Model: e.Model})
}

func (p *replay) runEnd(e *entry.RunEnd) {
	r := p.runs().find(e.Job)
	if r == nil || r.Ended {
		p.violate(RunOrder, "run %s ends, and is not open", e.Job)
		return
	}
	if changed := e.Content != ""; changed != (e.Tree != "") || changed != (len(e.Traces) > 0) {
		p.violate(RunOrder, "run %s gives a part of its change: it has a tree, a content and traces, or none of them", e.Job)
	}
	if r.Ended, r.Content = true, e.Content; e.Content != "" {
		p.contents.at(e.Content).Authored = true
	}
}

// author returns a run that has ended with a change, or nil.
func (p *replay) author(id string) *run {
	if r := p.runs().peek(id); r != nil && r.Content != "" {
		return r
	}
	return nil
}

func (p *replay) authorship(e *entry.Authorship) {
	attempt, _ := p.previous.(*entry.Attempt)
	j := p.jobs.find(e.Job)
	if attempt == nil || attempt.Job != e.Job || j.Ended {
		p.violate(AuthorShown, "the authors of job %s do not follow its attempt", e.Job)
		return
	}
	j.Facts.Authors = evidence.StateAuthors(e.Runs)
	if e.Independent && len(e.Models) == 0 {
		p.violate(Independent, "job %s claims independent reviewers, and names no model", e.Job)
	}
	for _, id := range e.Runs {
		r := p.author(id)
		if r == nil {
			p.violate(AuthorShown, "job %s names the author %s, which is no run that made a change", e.Job, id)
			continue
		}
		j.AuthorDue = j.AuthorDue && r.Content != j.Facts.Content
		if !e.Independent {
			continue
		}
		if r.Host == attempt.Host || slices.Contains(e.Models, r.Model) {
			p.violate(Independent, "job %s has the host or a model of its author, run %s", e.Job, id)
		}
		*p.barredHosts().at(e.Job + r.Host) = true
	}
}

// barredHosts is by a job's id and a host that none of its seats may have.
func (p *replay) barredHosts() table[bool] { return table[bool]{p.scratch, "H"} }

func (p *replay) checkSeatIndependent(e *entry.Seat) {
	if p.barredHosts().peek(e.Panel+e.Host) != nil {
		p.violate(Independent, "seat %s has the host of an author of job %s", e.Job, e.Panel)
	}
}

// checkAuthorsShown takes the job's reservation, or nil if it has none. With one, the
// statement's authors are among the facts that it must repeat.
func (p *replay) checkAuthorsShown(id string, reserved *job, s receipt.Statement) {
	if reserved != nil {
		if reserved.AuthorDue {
			p.violate(AuthorShown, "a run wrote the content of job %s, which does not name it", id)
		}
		return
	}
	runs, _ := evidence.StatedAuthors(s)
	for _, run := range runs {
		if p.author(run) == nil {
			p.violate(AuthorShown, "job %s names the author %.40q, which is no run that made a change", id, run)
		}
	}
}
