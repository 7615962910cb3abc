package journal

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// The files in a job's folder.
const (
	EvidenceName = "evidence.json"
	ReceiptName  = "receipt.tlog-proof"
)

// Record is a verdict that is in the ledger.
type Record struct {
	Evidence *evidence.Evidence
	// Encoded is evidence.json, which the statement commits to.
	Encoded []byte
	Receipt []byte
	// Index is the statement's place in the ledger.
	Index uint64
	// Dir holds the evidence and the receipt as files.
	Dir string
}

// Conclude judges e and records its verdict, together with the counts that
// follow from it. It serves reserved attempts and refused jobs alike.
func (j *Journal) Conclude(e *evidence.Evidence) (*Record, error) {
	j.concluding.Lock()
	defer j.concluding.Unlock()
	j.counting.Lock()
	defer j.counting.Unlock()

	open, err := j.log.Get(openPrefix + e.Job)
	if err == nil && open != nil {
		err = e.NoteRefusal(j.checkGeneration(e))
	}
	if err != nil {
		return nil, err
	}
	e.Judge()
	if open == nil {
		if e.Attempt > 0 || e.Verdict != receipt.Incomplete {
			return nil, fmt.Errorf("job %s has no open attempt to conclude", e.Job)
		}
		if err := j.takeBack(e); err != nil {
			return nil, err
		}
		batch := ledger.Batch{Claim: []string{jobClaim(e)}}
		if e.Sandbox != nil && len(e.Probes) > 0 {
			batch.Entries = [][]byte{probesEntry(refusedSandbox(e))}
		}
		return j.publish(e, entry.Uncounted, batch)
	}

	batch := ledger.Batch{Set: []ledger.Value{{Key: openPrefix + e.Job}}}
	if e.Attempt == 0 {
		return j.publish(e, entry.Uncounted, batch)
	}
	c, err := j.readCounts(e)
	if err != nil {
		return nil, err
	}
	closeSeats(e, &batch)
	how := endingOf(e)
	c.settle(e, how)
	batch.Set = append(batch.Set, c.values()...)
	switch {
	case e.Has(evidence.TestFailed): // It may be flaky, so the next review runs it again.
		batch.Set = append(batch.Set, ledger.Value{Key: settledKey(e)})
	case e.Verdict != receipt.Incomplete:
		batch.Set = append(batch.Set, value(settledKey(e), e.Job))
	}
	return j.publish(e, how, batch)
}

func endingOf(e *evidence.Evidence) entry.Ending {
	var submitted, heard bool
	for _, r := range e.Reviews() {
		submitted = submitted || len(r.Submissions) > 0
		heard = heard || submitted || len(r.Decisions) > 0 || slices.ContainsFunc(r.Calls, func(c evidence.Call) bool { return c.Output })
	}
	switch {
	case e.Authorizes:
		return entry.Authorized
	case e.Has(evidence.Cancelled) && heard:
		return entry.Abandoned
	case e.Has(evidence.TestFailed, evidence.TestUnfinished, evidence.TerminalAttached):
		return entry.Spent
	case !submitted && e.Has(evidence.ProviderFault, evidence.Interrupted, evidence.Cancelled, evidence.AccountChanged, evidence.TooLarge):
		return entry.Fault
	}
	return entry.Spent
}

func (c *counts) settle(e *evidence.Evidence, how entry.Ending) {
	c.content.Running = ""
	history := &c.content.History
	switch how {
	case entry.Fault:
		c.content.Faults++
	case entry.Abandoned:
		history.Cancelled = cmp.Or(history.Cancelled, e.Attempt)
		fallthrough
	case entry.Spent:
		c.content.Spent++
		c.lineage.Spent++
	}

	if e.Blocked() {
		history.Blocked = cmp.Or(history.Blocked, e.Attempt)
	}
	outvoted := e.Panel != nil && e.Verdict == receipt.Approve
	if objection := e.Objection(); objection != "" && !outvoted {
		history.Objected = cmp.Or(history.Objected, e.Attempt)
		if c.content.Objection != receipt.Reject || objection == receipt.Reject {
			c.content.Objection, c.content.Objector, c.content.ObjectorPolicy = objection, e.Job, &e.Policy
		}
	}
	switch {
	case e.Verdict == receipt.Revise || e.Verdict == receipt.Reject:
		c.lineage.SentBack = e.Job
	case e.Authorizes:
		c.lineage.SentBack = ""
	}
}

// publish stores the evidence, and only then the statement that commits to it.
func (j *Journal) publish(e *evidence.Evidence, how entry.Ending, batch ledger.Batch) (*Record, error) {
	e.Time, e.Succeeds = time.Now().UTC().Truncate(time.Second), j.succeeds
	encoded, err := e.Encode()
	if err != nil {
		return nil, err
	}
	statement, err := e.Statement(encoded).Marshal()
	if err != nil {
		return nil, err
	}
	if err := home.ReplaceDurably(filepath.Join(j.state.Job(e.Job), EvidenceName), encoded); err != nil {
		return nil, fmt.Errorf("store the evidence: %w", err)
	}
	batch.Entries = append(batch.Entries, endEntry(e, how), statement)
	batch.Set = append(batch.Set, value(verdictKey(e.Job), verdictPlace{From: j.log.Size(), Statement: string(statement)}))
	first, err := j.log.Append(batch)
	if err != nil {
		return nil, err
	}
	// The evidence has all that these held.
	_ = os.Remove(j.trailPath(e.Job))
	_ = os.Remove(j.sparePath(e.Job))
	j.sweepSeats(e)
	return j.record(e, encoded, first+uint64(len(batch.Entries))-1)
}

func (j *Journal) record(e *evidence.Evidence, encoded []byte, index uint64) (*Record, error) {
	proof, err := j.log.Receipt(index)
	if err != nil {
		return nil, err
	}
	dir := j.state.Job(e.Job)
	if err := home.Replace(filepath.Join(dir, ReceiptName), proof); err != nil {
		return nil, fmt.Errorf("job %s is in the ledger, but its receipt could not be saved: %w", e.Job, err)
	}
	return &Record{Evidence: e, Encoded: encoded, Receipt: proof, Index: index, Dir: dir}, nil
}
