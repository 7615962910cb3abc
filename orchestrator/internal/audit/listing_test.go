package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// listed checks the log, and tells each job that is shown by its name in the story.
func listed(t *testing.T, a *Auditor, log *testLog) []string {
	t.Helper()
	wantPassed(t, must(a.Check(t.Context(), log, log.trust))(t))
	var lines []string
	for job, err := range a.Jobs(t.Context()) {
		must(0, err)(t)
		name := strings.IndexFunc("abcdefgh", func(r rune) bool { return jobID(string(r)) == job.ID })
		line := fmt.Sprintf("%c %s %s %s", 'a'+name, job.Kind, job.Verdict, job.Shares)
		if job.Open {
			line += " open " + string(job.Submitted)
		}
		if job.SupersededBy > 0 {
			line += fmt.Sprint(" until ", job.SupersededBy)
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func wantListed(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
}

func TestRejectionUnderAnotherCommitShows(t *testing.T) {
	s := newStory()
	a := s.rejected("a", "first try")
	b := s.approved("b", "second try")
	s.reserve("c", "elsewhere", "other").says(approve)
	squashed := b.restated("d")
	squashed.released()
	hidden := s.reserve("e", "second try", "hidden")
	objection := s.indexOf(hidden.says(reject))
	s.refused("f", "first try").statement.Commit = a.attempt.Commit
	a.repeated("g", "another")
	log, until := logOf(t, s), fmt.Sprint(" until ", objection)

	for _, limit := range []int{heldBytes, 1} {
		list := func(commit string) []string {
			a := newAuditor(t, Options{Commit: commit})
			a.replay.limit = limit
			return listed(t, a, log)
		}
		wantListed(t, list(""), "a attempt reject", "f refusal incomplete", "b attempt approve"+until, "c attempt open approve",
			"d restatement approve"+until, "d release approve"+until, "e attempt open reject", "a repeat reject")
		wantListed(t, list(objectID("d")), "a attempt reject lineage", "b attempt approve content"+until,
			"d restatement approve commit"+until, "d release approve commit"+until, "e attempt content open reject")
		wantListed(t, list(objectID("g")), "a attempt reject content", "f refusal incomplete content", "a repeat reject commit")
		wantListed(t, list(objectID("never reviewed")))
	}
}

func TestFollowerIsShownOnlyWhatChanged(t *testing.T) {
	s := newStory()
	s.rejected("a", "x")
	b := s.reserve("b", "y", "other")
	log, all, chosen := logOf(t, s), newAuditor(t, Options{}), newAuditor(t, Options{Commit: objectID("c")})
	wantListed(t, listed(t, all, log), "a attempt reject", "b attempt open")
	wantListed(t, listed(t, chosen, log))
	wantListed(t, listed(t, all, log))

	b.says(revise)
	s.approved("c", "z")
	log.write(s)
	wantListed(t, listed(t, all, log), "b attempt open revise", "c attempt approve")
	wantListed(t, listed(t, chosen, log), "a attempt reject lineage", "c attempt approve commit")

	s.approved("d", "w")
	log.write(s)
	wantListed(t, listed(t, all, log), "d attempt approve")
	wantListed(t, listed(t, chosen, log), "d attempt approve lineage")
}
