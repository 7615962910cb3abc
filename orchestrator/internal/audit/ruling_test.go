package audit

import (
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

func (a *player) ruled(choice entry.Choice) *entry.Ruling {
	e := &entry.Ruling{Head: a.head, Of: uint64(a.indexOf(a.statement)), Content: a.attempt.Content, Choice: choice, Role: "owner", Detail: digest("")}
	a.add(e)
	return e
}

// kept returns the job as the owner's statement has it.
func (a *player) kept() (*entry.Ruling, *player) {
	ruling, again, statement := a.ruled(entry.Keep), *a, *a.statement
	ruling.Lifts = a.end.Reasons
	statement.Basis, statement.Authorizes, again.statement = receipt.BasisOwner, true, &statement
	a.add(&statement)
	return ruling, &again
}

func spoiltKeep(spoil func(*entry.Ruling, *entry.Verdict) entry.Entry) func(*story) entry.Entry {
	return func(s *story) entry.Entry {
		ruling, kept := s.rejected("a", "x").kept()
		return spoil(ruling, kept.statement)
	}
}

var rulingBreaches = []breachCase{
	{RulingMatches, "another entry", func(s *story) entry.Entry { e := s.approved("a", "x").ruled(entry.Keep); e.Of--; return e }},
	{RulingMatches, "another content", func(s *story) entry.Entry {
		e := s.approved("a", "x").ruled(entry.Discard)
		e.Content = digest("y")
		return e
	}},
	{RulingMatches, "operator lifts", spoiltKeep(func(e *entry.Ruling, _ *entry.Verdict) entry.Entry { e.Role = "operator"; return e })},
	{RulingMatches, "discard lifts", spoiltKeep(func(e *entry.Ruling, _ *entry.Verdict) entry.Entry { e.Choice = entry.Discard; return e })},
	{RulingMatches, "reason left out", spoiltKeep(func(e *entry.Ruling, _ *entry.Verdict) entry.Entry { e.Lifts = []string{"no_model"}; return e })},
	{RulingMatches, "verdict changed", spoiltKeep(func(_ *entry.Ruling, v *entry.Verdict) entry.Entry { v.Verdict = approve; return v })},
	{RulingMatches, "commit changed", spoiltKeep(func(_ *entry.Ruling, v *entry.Verdict) entry.Entry { v.Commit = objectID("b"); return v })},
	{RulingMatches, "artifact added", spoiltKeep(func(_ *entry.Ruling, v *entry.Verdict) entry.Entry { v.Artifact = digest("b"); return v })},
	{RulingMatches, "failed gate lifted", func(s *story) entry.Entry {
		e, _ := open(s).ends(incomplete, entry.Spent, "gate_failed").kept()
		return e
	}},
	{RulingMatches, "refusal lifted", func(s *story) entry.Entry {
		e, _ := s.newPlayer("a", "a", "x").ends(incomplete, entry.Uncounted, "no_answer").kept()
		return e
	}},
	{RulingMatches, "failed gate shed by a restatement", func(s *story) entry.Entry {
		a := s.rejected("a", "x")
		again := a.restated("b")
		a.end.Reasons = []string{"gate_failed", "not_approved"}
		e, _ := again.kept()
		return e
	}},
	{RulingMatches, "a seat's failed gate left out", func(s *story) entry.Entry {
		j := s.hears(2, approve, "")
		j.members[1].vote.Reasons = []string{"gate_failed"}
		j.rules(incomplete, entry.Spent, "no_quorum")
		e, _ := j.kept()
		return e
	}},
	{RulingMatches, "an upload's origin left out", func(s *story) entry.Entry {
		s.add(&entry.Admission{Head: entry.Head{Job: jobID("a")}, Uploaded: true})
		e, _ := s.rejected("a", "x").kept()
		return e
	}},
	{Paired, "owner's statement without a lift", spoiltKeep(func(e *entry.Ruling, _ *entry.Verdict) entry.Entry { e.Lifts = nil; return e })},
	{AuthorityEarned, "approval after a discard", func(s *story) entry.Entry {
		s.approved("a", "x").ruled(entry.Discard)
		return s.approved("b", "x").statement
	}},
	{ReleaseMatches, "kept and then discarded", func(s *story) entry.Entry {
		a := s.rejected("a", "x")
		_, kept := a.kept()
		a.ruled(entry.Discard)
		_, v := kept.released()
		return v
	}},
}

func TestOwnersKeepStandsUntilALaterObjection(t *testing.T) {
	s := newStory()
	a := s.rejected("a", "x")
	_, kept := a.kept()
	kept.released()
	a.restated("b")
	log := logOf(t, s)
	proven := must(log.trust.Verify(must(log.Receipt(uint64(s.indexOf(kept.statement))))(t)))(t)
	if why := must(Superseded(t.Context(), log.reader(), proven))(t); why != "" {
		t.Errorf("superseded by what it lifted: %s", why)
	}
	a.ruled(entry.Revise)
	if why := must(Superseded(t.Context(), log.write(s).reader(), proven))(t); why == "" {
		t.Error("it stands after a decision to revise")
	}
}
