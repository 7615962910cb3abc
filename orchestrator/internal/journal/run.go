package journal

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

const (
	runningPrefix = "v1/running/" // by id, a run that is open
	runPrefix     = "v1/run/"     // by id, one that ended with a change
	tracePrefix   = "v1/trace/"   // then a content, a tree or a file's trace, a slash and the run that left it
	// maxTraces of a change's files are kept, so that its entry stays small.
	maxTraces = 256
)

// keptRun is what a review needs to know of a run.
type keptRun struct {
	evidence.Author
	Content string `json:"content,omitempty"`
}

// Run is an author's attempt.
type Run struct {
	ID, Host, Model  string
	Repository, Base string
}

// Written is a run's change. Files are as packets.Traces has them.
type Written struct {
	Tree, Content string
	Files         []string
}

// BeginRun takes the index of the entry in which the run's sandbox was proven. It uses up
// the run's id, and returns the index of its own entry.
func (j *Journal) BeginRun(r Run, proven uint64) (uint64, error) {
	found, err := readEntry(j.log, proven)
	var sandbox actor.SandboxRecord
	if e, ok := found.(*entry.OfAuthority); ok {
		sandbox, _ = e.Record.(actor.SandboxRecord)
	}
	if sandbox.Stage != actor.StageProven {
		return 0, cmp.Or(err, fmt.Errorf("entry %d proves no sandbox for run %s", proven, r.ID))
	}
	begun := &entry.Run{
		Identity: sandbox.Identity, Actor: sandbox.Actor, Host: r.Host, Model: j.modelID(r.Model),
		Repo: evidence.Candidate{Repository: r.Repository}.Repo(), Base: r.Base,
	}
	batch := ledger.Batch{Entries: [][]byte{stamp(r.ID, begun)}}
	batch.Set, batch.Claim = replayRun(begun, 0)
	return j.log.Append(batch)
}

// EndRun closes the run whose entry is at begun. From here on, a review finds it by what it
// wrote, which is the zero value if it changed nothing.
func (j *Journal) EndRun(r Run, begun uint64, outcome entry.RunOutcome, wrote Written) error {
	end := &entry.RunEnd{Outcome: outcome, Tree: wrote.Tree, Content: wrote.Content}
	for _, file := range wrote.Files[:min(len(wrote.Files), maxTraces)] {
		end.Traces = append(end.Traces, j.traceID(file))
	}
	return j.endRun(evidence.Author{Run: r.ID, Entry: begun, Host: r.Host, Model: r.Model, ModelID: j.modelID(r.Model)}, end)
}

func (j *Journal) endRun(author evidence.Author, end *entry.RunEnd) error {
	j.counting.Lock() // A reservation that follows this entry must have seen it.
	defer j.counting.Unlock()
	written := stamp(author.Run, end)
	_, err := j.log.Append(ledger.Batch{Entries: [][]byte{written}, Set: valuesOfRunEnd(author, end)})
	return err
}

// closeInterruptedRuns ends each run whose process died. Its change was never read out.
func (j *Journal) closeInterruptedRuns() error {
	for open, err := range j.log.Values(runningPrefix) {
		if err == nil {
			err = j.endRun(evidence.Author{Run: open.Key[len(runningPrefix):]}, &entry.RunEnd{Outcome: entry.RunInterrupted})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) modelID(name string) string { return j.hide("models", evidence.FoldModel(name)) }

func (j *Journal) traceID(file string) string { return j.hide("traces", file) }

func valuesOfRunEnd(author evidence.Author, end *entry.RunEnd) []ledger.Value {
	set := []ledger.Value{{Key: runningPrefix + end.Job}}
	if end.Content == "" {
		return set
	}
	author.Outcome = string(end.Outcome)
	for _, trace := range append([]string{end.Content, end.Tree}, end.Traces...) {
		set = append(set, value(tracePrefix+trace+"/"+end.Job, end.Job))
	}
	return append(set, value(runPrefix+end.Job, keptRun{author, end.Content}))
}

func replayRun(e *entry.Run, index uint64) (set []ledger.Value, claim []string) {
	return []ledger.Value{value(runningPrefix+e.Job, evidence.Author{Run: e.Job, Entry: index, Host: e.Host, ModelID: e.Model})},
		[]string{jobClaim(&evidence.Evidence{Job: e.Job})}
}

func replayRunEnd(e *entry.RunEnd, read reader) ([]ledger.Value, error) {
	author, err := get[*evidence.Author](read, runningPrefix+e.Job)
	if author == nil {
		return nil, errors.Join(err, fmt.Errorf("run %s is not open", e.Job))
	}
	return valuesOfRunEnd(*author, e), nil
}
