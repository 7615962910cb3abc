package journal

import (
	"errors"
	"testing"

	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/packets"
)

func TestReservationSeesARunThatEndedAfterTheJobLooked(t *testing.T) {
	j, e := open(t, home.State(t.TempDir())), newJob()
	e.Policy.Host, e.Policy.Admission.Independent = "claude", true
	if err := j.NameAuthors(e, packets.Traces{}); err != nil {
		t.Fatal(err)
	}
	wrote := Written{Tree: e.Candidate.Tree, Content: e.Candidate.Content, Files: []string{"file"}}
	if err := j.EndRun(Run{ID: NewJobID(), Host: "claude", Model: "writer"}, 0, entry.RunFinished, wrote); err != nil {
		t.Fatal(err)
	}
	_, err := j.Reserve(e, caps)
	if refusal, ok := errors.AsType[*evidence.Refusal](err); !ok || refusal.Code != evidence.NotIndependent || e.Attempt != 0 {
		t.Errorf("attempt %d, error %v", e.Attempt, err)
	}
}

func TestRunNeedsAProvenSandbox(t *testing.T) {
	j := open(t, home.State(t.TempDir()))
	if _, err := j.Reserve(newJob(), caps); err != nil {
		t.Fatal(err)
	}
	if _, err := j.BeginRun(Run{ID: NewJobID()}, 0); err == nil {
		t.Error("a run began on the entry of a review")
	}
}

func TestManyRunsHideNoHostOrModel(t *testing.T) {
	oldest := []evidence.Author{{Run: "whole", Host: "codex", ModelID: "m", Whole: true}, {Run: "host", Host: "hermes", ModelID: "m"}, {Run: "model", Host: "codex", ModelID: "n"}}
	var later []evidence.Author
	for i := range uint64(3 * maxAuthors) {
		later = append(later, evidence.Author{Run: NewJobID(), Entry: i + 1, Host: "codex", ModelID: "m"})
	}
	got := evidence.RunsOf(mergeAuthors(later, append(oldest, oldest...)))
	if len(got) != maxAuthors+2 || got[0] != "whole" || got[1] != later[len(later)-1].Run || got[maxAuthors] != "host" || got[maxAuthors+1] != "model" {
		t.Errorf("got %v", got)
	}
}
