package audit

import (
	"testing"

	"github.com/sequester/sequester/orchestrator/internal/entry"
)

func (s *story) assigned(name string, generation int64) *entry.Assignment {
	e := &entry.Assignment{Assignment: digest(name), Lineage: digest("work"), Generation: generation}
	s.add(e)
	return e
}

// admitted is an approve that begins with this admission.
func (s *story) admitted(name string, e *entry.Admission) *player {
	e.Head = entry.Head{Job: jobID(name)}
	s.add(e)
	return s.approved(name, name)
}

func underA() *entry.Admission {
	return &entry.Admission{Assignment: digest("A")}
}

// qualifying begins a qualification of the builtin host.
func (s *story) qualifying() *player {
	const name = "q"
	a := s.newPlayer(name, name, name)
	s.add(a.probes, &entry.Qualification{Head: a.head, Identity: a.probes.Identity, Host: "builtin", Route: digest("route")})
	return a
}

// transported is one call that ends so, and a record that says it passed.
func (a *player) transported(outcome string) *entry.Transport {
	a.call(1, stageSent, "")
	a.call(1, stageSettled, outcome)
	e := &entry.Transport{Head: a.head, Route: digest("route"), Key: digest("key"), Call: 1}
	a.add(e)
	return e
}

func qualified() *entry.Admission {
	return &entry.Admission{Qualifications: []string{jobID("q")}}
}

var admissionBreaches = []breachCase{
	{AssignmentOnce, "handed over again", func(s *story) entry.Entry { s.assigned("A", 1); return s.assigned("A", 1) }},
	{AssignmentOnce, "never handed over", func(s *story) entry.Entry { e := underA(); s.admitted("a", e); return e }},
	{AssignmentOnce, "used twice", func(s *story) entry.Entry {
		s.assigned("A", 1)
		s.admitted("a", underA())
		e := underA()
		s.admitted("b", e)
		return e
	}},
	{AssignmentCurrent, "stale at its admission", func(s *story) entry.Entry {
		s.assigned("B", 2)
		s.assigned("A", 1)
		e := underA()
		e.Job = jobID("a")
		s.add(e)
		return e
	}},
	{AssignmentCurrent, "stale at its verdict", func(s *story) entry.Entry {
		s.assigned("A", 1)
		a := s.admitted("a", underA())
		s.insertBefore(a.end, &entry.Assignment{Assignment: digest("B"), Lineage: digest("work"), Generation: 2})
		return a.statement
	}},
	{AdmissionFits, "after the attempt", func(s *story) entry.Entry { e := &entry.Admission{Head: open(s).head}; s.add(e); return e }},
	{AdmissionFits, "another lineage", func(s *story) entry.Entry {
		s.assigned("A", 1).Lineage = digest("other")
		return s.admitted("a", underA()).attempt
	}},
	{AdmissionFits, "a review for a qualification", func(s *story) entry.Entry {
		s.approved("q", "x")
		e := qualified()
		s.admitted("a", e)
		return e
	}},
	{AdmissionFits, "a qualification that failed", func(s *story) entry.Entry {
		s.qualifying().transported("truncated").Reasons = []string{providerFault}
		e := qualified()
		s.admitted("a", e)
		return e
	}},
	{AdmissionFits, "another host", func(s *story) entry.Entry {
		s.qualifying().transported(answered)
		a := s.admitted("a", qualified())
		a.attempt.Host = "claude"
		return a.attempt
	}},
	{IdentityOnce, "the qualification's sandbox", func(s *story) entry.Entry {
		q := s.qualifying()
		q.transported(answered)
		a := s.admitted("a", qualified())
		a.probes.Identity, a.attempt.Identity = q.probes.Identity, q.probes.Identity
		return a.probes
	}},
	{PacketOrigin, "unassigned", func(s *story) entry.Entry { return s.admitted("a", &entry.Admission{Uploaded: true}).statement }},
	{ProbesPassed, "a qualification without them", func(s *story) entry.Entry { s.drop(s.qualifying().probes); return s.entries[0] }},
	{QualificationProven, "unreserved", func(s *story) entry.Entry { s.add(&entry.Transport{Head: open(s).head}); return s.entries[3] }},
	{QualificationProven, "unanswered", func(s *story) entry.Entry { return s.qualifying().transported("truncated") }},
	{QualificationProven, "another route", func(s *story) entry.Entry {
		e := s.qualifying().transported(answered)
		e.Route = digest("")
		return e
	}},
	{QualificationProven, "no key", func(s *story) entry.Entry { e := s.qualifying().transported(answered); e.Key = ""; return e }},
	{QualificationProven, "closed twice", func(s *story) entry.Entry { e := *s.qualifying().transported(answered); s.add(&e); return &e }},
	{QualificationProven, "two calls", func(s *story) entry.Entry {
		q := s.qualifying()
		q.call(2, stageSent, "")
		q.call(2, stageSettled, answered)
		return q.transported(answered)
	}},
	{QualificationProven, "with a verdict", func(s *story) entry.Entry {
		return s.qualifying().ends(incomplete, entry.Uncounted, "no_answer").statement
	}},
	{SubmissionFits, "in a qualification", func(s *story) entry.Entry { return s.qualifying().says(approve) }},
}

func TestAssignedUploadAfterAQualificationPasses(t *testing.T) {
	s := newStory()
	s.assigned("old", 1)
	s.assigned("A", 2)
	s.qualifying().transported(answered)
	s.admitted("a", &entry.Admission{Assignment: digest("A"), Uploaded: true, Qualifications: []string{jobID("q")}})
	s.assigned("B", 3)
	wantPassed(t, logOf(t, s).audit())
}
