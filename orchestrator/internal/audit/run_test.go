package audit

import (
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// author is a run of a story, by the host claude.
type author struct {
	start *entry.Run
	end   *entry.RunEnd
}

func (s *story) wrote(name, content string) author {
	head := entry.Head{Job: jobID(name)}
	enrolled(s).proves(name)
	r := author{
		&entry.Run{Head: head, Identity: name, Actor: lamp, Host: "claude", Model: digest("author's model"), Repo: digest("repo"), Base: objectID("base")},
		&entry.RunEnd{Head: head, Outcome: entry.RunFinished, Tree: objectID("tree " + content), Content: digest(content), Traces: []string{digest("file")}},
	}
	s.add(r.start, r.end)
	return r
}

func (a *player) states(runs string) *player {
	a.statement.Extensions = []receipt.Extension{{Name: "x-author", Value: runs}}
	return a
}

// names has a job that has ended name an author, as an independent reviewer.
func (a *player) names(run string) *entry.Authorship {
	named := &entry.Authorship{Head: a.head, Independent: true, Runs: []string{jobID(run)}, Models: []string{digest("reviewer's model")}}
	a.insertBefore(a.entries[a.indexOf(a.attempt)+1], named)
	a.states(jobID(run))
	return named
}

func reviewedRun(s *story) (*player, *entry.Authorship) {
	s.wrote("r", "x")
	a := s.approved("a", "x")
	return a, a.names("r")
}

var runBreaches = []breachCase{
	{JobOnce, "a run with a job's id", func(s *story) entry.Entry {
		s.approved("a", "x")
		r := s.wrote("a", "y")
		s.drop(r.end)
		return r.start
	}},
	{RunOrder, "in no sandbox", func(s *story) entry.Entry { r := s.wrote("r", "x"); r.start.Identity = "other"; return r.start }},
	{RunOrder, "in another actor's", func(s *story) entry.Entry { r := s.wrote("r", "x"); r.start.Actor = digest("other"); return r.start }},
	{RunOrder, "in a closed one", func(s *story) entry.Entry {
		r := s.wrote("r", "x")
		closed := s.sandboxIs("r", actor.StageClosed)
		s.drop(closed)
		s.insertBefore(r.start, closed)
		return r.start
	}},
	{RunOrder, "in an earlier run's", func(s *story) entry.Entry {
		s.wrote("r", "x")
		r := s.wrote("q", "y")
		r.start.Identity = "r"
		return r.start
	}},
	{RunOrder, "an end with no start", func(s *story) entry.Entry { r := s.wrote("r", "x"); s.drop(r.start); return r.end }},
	{RunOrder, "two ends", func(s *story) entry.Entry { again := *s.wrote("r", "x").end; s.add(&again); return &again }},
	{RunOrder, "a change with no tree", func(s *story) entry.Entry { r := s.wrote("r", "x"); r.end.Tree = ""; return r.end }},
	{RunOrder, "a change with no trace", func(s *story) entry.Entry { r := s.wrote("r", "x"); r.end.Traces = nil; return r.end }},

	{AuthorShown, "none named", func(s *story) entry.Entry { s.wrote("r", "x"); return s.approved("a", "x").statement }},
	{AuthorShown, "another run named", func(s *story) entry.Entry {
		s.wrote("r", "x")
		s.wrote("q", "y")
		a := s.approved("a", "x")
		a.names("q")
		return a.statement
	}},
	{AuthorShown, "a run that never was", func(s *story) entry.Entry { return s.approved("a", "x").names("r") }},
	{AuthorShown, "a run that has not ended", func(s *story) entry.Entry { s.drop(s.wrote("r", "x").end); return s.approved("a", "x").names("r") }},
	{AuthorShown, "named late", func(s *story) entry.Entry {
		_, named := reviewedRun(s)
		late := *named
		s.add(&late)
		return &late
	}},
	{AuthorShown, "dropped from a restatement", func(s *story) entry.Entry {
		a, _ := reviewedRun(s)
		return a.restated("b").statement
	}},
	{AuthorShown, "made up in a restatement", func(s *story) entry.Entry { return s.approved("a", "x").restated("b").states(jobID("r")).statement }},
	{VerdictMatches, "x-author left out", func(s *story) entry.Entry { a, _ := reviewedRun(s); a.statement.Extensions = nil; return a.statement }},
	{VerdictMatches, "x-author added", func(s *story) entry.Entry {
		s.wrote("r", "y")
		return s.approved("a", "x").states(jobID("r")).statement
	}},
	{ReleaseMatches, "x-author left out", func(s *story) entry.Entry {
		a, _ := reviewedRun(s)
		_, released := a.released()
		released.Extensions = nil
		return released
	}},

	{Independent, "the author's host", func(s *story) entry.Entry { a, named := reviewedRun(s); a.attempt.Host = "claude"; return named }},
	{Independent, "the author's model", func(s *story) entry.Entry {
		_, named := reviewedRun(s)
		named.Models = append(named.Models, digest("author's model"))
		return named
	}},
	{Independent, "a seat with the author's host", func(s *story) entry.Entry {
		s.wrote("r", "x")
		j := s.seats(2, 2)
		s.insertBefore(j.panel, &entry.Authorship{Head: j.head, Independent: true, Runs: []string{jobID("r")}, Models: []string{digest("a"), digest("b")}})
		j.members[1].seat.Host = "claude"
		return j.members[1].seat
	}},
	{Independent, "no model", func(s *story) entry.Entry { _, named := reviewedRun(s); named.Models = nil; return named }},
}

func TestRunsAndTheirReviewsPass(t *testing.T) {
	s := newStory()
	a, _ := reviewedRun(s)
	a.restated("b").states(jobID("r"))
	a.released()
	empty := s.wrote("empty", "")
	*empty.end = entry.RunEnd{Head: empty.end.Head, Outcome: entry.RunInterrupted}
	s.drop(s.wrote("open", "").end)

	own := s.approved("c", "built on x")
	own.names("r").Independent, own.attempt.Host = false, "claude"
	wantPassed(t, logOf(t, s).audit())
}

func TestRunIsNoLineOfTheList(t *testing.T) {
	s := newStory()
	reviewedRun(s)
	wantListed(t, listed(t, newAuditor(t, Options{}), logOf(t, s)), "a attempt approve")
}
