package audit

import (
	"maps"
	"strings"
	"testing"

	"github.com/sequester/sequester/orchestrator/internal/entry"
)

func workerKey(letter string) string { return "U" + strings.Repeat(letter, 55) }

func (s *story) handed(name, worker string, generation int) *entry.Custody {
	e := &entry.Custody{Head: entry.Head{Job: jobID(name)}, Worker: workerKey(worker), Generation: generation}
	s.add(e)
	return e
}

var custodyBreaches = []breachCase{
	{CustodyOrder, "from 0", func(s *story) entry.Entry { return s.handed("a", "A", 0) }},
	{CustodyOrder, "from another job's", func(s *story) entry.Entry { s.handed("b", "A", 1); return s.handed("a", "A", 2) }},
	{CustodyOrder, "a repeat", func(s *story) entry.Entry { s.handed("a", "A", 1); return s.handed("a", "B", 1) }},
	{CustodyOrder, "a gap, told once", func(s *story) entry.Entry {
		s.handed("a", "A", 1)
		defer s.handed("a", "C", 4)
		return s.handed("a", "B", 3)
	}},
	{CustodyOrder, "during the attempt", func(s *story) entry.Entry { s.handed("a", "A", 1); open(s); return s.handed("a", "B", 2) }},
	{CustodyOrder, "after the verdict", func(s *story) entry.Entry { s.approved("a", "x"); return s.handed("a", "A", 1) }},
	{CustodyOrder, "after a refusal", func(s *story) entry.Entry { s.refused("a", "x"); return s.handed("a", "A", 1) }},
	{WellFormed, "a worker's seed in place of its key", func(s *story) entry.Entry {
		e := s.handed("a", "A", 1)
		e.Worker = "S" + e.Worker[:55]
		return e
	}},
}

func TestJobIsListedWithItsLastWorker(t *testing.T) {
	s := newStory()
	s.handed("a", "A", 1)
	s.handed("never begun", "A", 1)
	s.handed("b", "C", 1)
	s.handed("a", "B", 2)
	s.approved("a", "x")
	s.refused("b", "y")
	s.approved("c", "z")

	log, a := logOf(t, s), newAuditor(t, Options{})
	wantPassed(t, must(a.Check(t.Context(), log, log.trust))(t))
	got := map[string]string{}
	for job, err := range a.Jobs(t.Context()) {
		must(0, err)(t)
		got[job.ID] = job.Worker
	}
	if want := map[string]string{jobID("a"): workerKey("B"), jobID("b"): workerKey("C"), jobID("c"): ""}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
