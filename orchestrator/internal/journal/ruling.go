package journal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	liftPrefix     = "v1/lift/"
	decisionFormat = "sequester/decision-note/v1"
	decisionPrefix = "decision-"
	maxDecisions   = 100 // on one job; the owner's are not bounded, lest an operator shut it out
)

// lift is a job's latest owner statement. It stands until its content has another
// attempt or is ruled out again, since the owner could know of neither.
type lift struct {
	From     uint64 `json:"from"` // its ruling is this entry or a later one
	Attempts int    `json:"attempts"`
	RuledOut int    `json:"ruled_out"`
}

func liftOf(from uint64, c contentCounts) lift { return lift{from, c.Attempts, c.History.RuledOut} }

// decisionNote keeps the words that the ledger must not hold.
type decisionNote struct {
	Format string `json:"format"`
	wire.Decision
}

// Decide records a person's decision on a job's verdict. Revise and discard bar the
// content. An owner's keep lifts whatever keeps the verdict from authorizing.
func (j *Journal) Decide(job string, by wire.Caller, choice entry.Choice, reason string) (*wire.Decision, error) {
	j.counting.Lock()
	defer j.counting.Unlock()
	if err := cmp.Or(j.CheckUnsealed(), j.checkKnown(job)); err != nil {
		return nil, err
	}
	if by.Role != wire.Owner && len(j.decisionPaths(job)) >= maxDecisions {
		return nil, problem.Refused("job %s has had %d decisions", job, maxDecisions).Hint("ask the owner to decide")
	}
	of, end, statement, err := j.readEnd(job)
	if err != nil {
		return nil, err
	}
	content, err := get[contentCounts](j.log.Get, contentPrefix+statement.Content)
	if err != nil {
		return nil, err
	}
	if content.Running != "" {
		return nil, problem.Refused("job %s is reviewing the same content", content.Running).Hint("wait for it to end, or cancel it")
	}

	d := &wire.Decision{
		Job: job, Choice: string(choice), Reason: reason, By: by.Name, Role: by.Role,
		Time: time.Now().UTC().Truncate(time.Second), Salt: NewSalt(), Lifted: []string{},
	}
	ruling := &entry.Ruling{Of: of, Content: statement.Content, Choice: choice, Role: string(by.Role), Detail: entry.Commit(d.Salt, "ruling", d.By, d.Reason)}
	if choice == entry.Keep && by.Role == wire.Owner {
		if ruling.Lifts, err = j.reasonsToLift(end, statement.Attempt, content); err != nil {
			return nil, err
		}
	}
	batch := ledger.Batch{Entries: [][]byte{stamp(job, ruling)}, Set: valuesOfRuling(ruling, j.log.Size(), content)}
	if len(ruling.Lifts) > 0 {
		statement.Basis, statement.Authorizes, statement.Time = receipt.BasisOwner, true, d.Time
		lifted, err := statement.Marshal()
		if err != nil {
			return nil, err
		}
		batch.Entries, d.Lifted = append(batch.Entries, lifted), ruling.Lifts
	}
	if d.Index, err = j.log.Append(batch); err != nil {
		return nil, err
	}
	return d, j.keepDecision(d)
}

func (j *Journal) checkKnown(job string) error {
	if place, err := j.log.Get(verdictKey(job)); place == nil {
		return cmp.Or(err, UnknownJob(job))
	}
	return nil
}

// readEnd returns a job's statement, its index and the entry before it. They outlast
// the evidence.
func (j *Journal) readEnd(job string) (index uint64, end *entry.End, s receipt.Statement, err error) {
	if s, err = j.readStatement(job); err != nil {
		return 0, nil, s, err
	}
	if index, err = j.findStatement(job); err != nil {
		return 0, nil, s, err
	}
	before, err := readEntry(j.log, index-1)
	if end, _ = before.(*entry.End); end == nil {
		err = cmp.Or(err, fmt.Errorf("the statement of job %s follows no end", job))
	}
	return index, end, s, err
}

// reasonsToLift returns the job's own reasons, and those that its content has
// gained since, so that the owner is told of each. A restatement ran nothing, so it
// answers for all that went wrong in the job that it restates.
func (j *Journal) reasonsToLift(end *entry.End, attempt int, content contentCounts) ([]string, error) {
	reasons, history := slices.Clone(end.Reasons), content.History
	if end.Restates != "" {
		var err error
		if _, end, _, err = j.readEnd(end.Restates); err != nil {
			return nil, err
		}
		reasons = append(reasons, end.Reasons...)
	}
	for code, holds := range map[evidence.Code]bool{
		evidence.EarlierObjection: content.objectedApartFrom(end.Job, attempt),
		evidence.EarlierCancel:    history.Cancelled > 0,
		evidence.RuledOut:         history.RuledOut > 0,
	} {
		if holds {
			reasons = append(reasons, string(code))
		}
	}
	slices.Sort(reasons)
	reasons = slices.Compact(reasons)
	if fixed := slices.DeleteFunc(slices.Clone(reasons), entry.Liftable); len(fixed) > 0 {
		return nil, problem.Refused("nobody can lift %s, so nothing was recorded", strings.Join(fixed, " or ")).
			Hint("mend the cause and review again; a review by the checks alone is enough to decide on")
	}
	return reasons, nil
}

// objectedApartFrom reports whether another attempt than a job's own has objected.
func (c contentCounts) objectedApartFrom(job string, attempt int) bool {
	another := func(n int) bool { return n != 0 && n != attempt }
	return another(c.History.Objected) || another(c.History.Blocked) || c.Objector != "" && c.Objector != job
}

func valuesOfRuling(r *entry.Ruling, from uint64, content contentCounts) []ledger.Value {
	switch {
	case r.Choice != entry.Keep:
		content.History.RuledOut++
		return []ledger.Value{value(contentPrefix+r.Content, content)}
	case len(r.Lifts) > 0:
		return []ledger.Value{value(liftPrefix+r.Job, liftOf(from, content))}
	}
	return nil
}

func replayRuling(r *entry.Ruling, index uint64, read reader) ([]ledger.Value, error) {
	content, err := get[contentCounts](read, contentPrefix+r.Content)
	return valuesOfRuling(r, index, content), err
}

func (j *Journal) keepDecision(d *wire.Decision) error {
	if len(d.Lifted) > 0 {
		proof, err := j.log.Receipt(d.Index + 1)
		if err != nil {
			return err
		}
		d.Receipt = string(proof)
	}
	note, _ := json.Marshal(decisionNote{decisionFormat, *d}) // Plain values always encode.
	path := filepath.Join(j.state.Job(d.Job), fmt.Sprintf("%s%020d.json", decisionPrefix, d.Index))
	if err := home.ReplaceDurably(path, note); err != nil {
		return problem.Refused("the decision is entry %d of the ledger, but its words could not be kept: %w", d.Index, err)
	}
	return nil
}

// Decisions returns those on a job whose notes are still kept, oldest first.
func (j *Journal) Decisions(job string) ([]wire.Decision, error) {
	if err := j.checkKnown(job); err != nil {
		return nil, err
	}
	decisions := []wire.Decision{}
	for _, path := range j.decisionPaths(job) {
		var note decisionNote
		data, err := os.ReadFile(path)
		if err = cmp.Or(err, later.Format(path, data, decisionFormat), json.Unmarshal(data, &note)); err != nil {
			return nil, fmt.Errorf("read a decision on job %s: %w", job, err)
		}
		decisions = append(decisions, note.Decision)
	}
	return decisions, nil
}

func (j *Journal) decisionPaths(job string) (paths []string) {
	files, _ := os.ReadDir(j.state.Job(job)) // The folder may have been deleted.
	for _, file := range files {
		if strings.HasPrefix(file.Name(), decisionPrefix) {
			paths = append(paths, filepath.Join(j.state.Job(job), file.Name()))
		}
	}
	return paths
}
