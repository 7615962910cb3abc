package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// verdictPlace finds a job's statement. It is written in the statement's own
// batch, before the index is known, so it holds where to start looking.
type verdictPlace struct {
	From      uint64 `json:"from"`
	Statement string `json:"statement"`
}

// errEvidenceGone means that a job's evidence was deleted or altered. Evidence
// may be deleted; the counts do not depend on it.
var errEvidenceGone = errors.New("its evidence is no longer kept")

func verdictKey(job string) string { return "v1/verdict/" + job }

// Stored returns the verdict that answers the new job e without an attempt, or
// nil: a revise or reject of the same content, else a finished review of the
// same tree and base under the same policy.
func (j *Journal) Stored(e *evidence.Evidence) (*Record, error) {
	j.counting.Lock()
	defer j.counting.Unlock()
	c, err := j.readCounts(e)
	if err != nil {
		return nil, err
	}
	settled, err := get[string](j.log.Get, settledKey(e))
	job := cmp.Or(c.content.Objector, settled)
	if err != nil || job == "" {
		return nil, err
	}
	record, err := j.repeat(job, e, c.content)
	if err != nil || c.content.Objector == "" || c.lineage.SentBack == record.Evidence.Job {
		return record, err
	}
	// This lineage has now been sent back too, whichever one spent the attempt.
	c.lineage.SentBack = record.Evidence.Job
	repeat := stamp(job, &entry.Repeat{Commit: e.Candidate.Commit, Lineage: c.named.ID})
	_, err = j.log.Append(ledger.Batch{Entries: [][]byte{repeat}, Set: c.values()})
	return record, err
}

// repeat answers e with an earlier job's verdict. Where only the commit differs,
// or a run has since written the same, it records a new statement.
func (j *Journal) repeat(job string, e *evidence.Evidence, content contentCounts) (*Record, error) {
	old, encoded, err := j.readEvidence(job)
	switch {
	case errors.Is(err, errEvidenceGone) && content.Objector != "":
		return j.restateObjection(e, content, errEvidenceGone)
	case errors.Is(err, errEvidenceGone):
		return nil, nil
	case err != nil:
		return nil, err
	}

	was, is := old.Candidate, e.Candidate
	samePacket := was.Tree == is.Tree && was.Base == is.Base && was.Worktree == is.Worktree
	if was.Repository != is.Repository {
		if !samePacket { // A report may be published, and must not tell of another repository.
			return j.restateObjection(e, content, errors.New("that review was of another repository"))
		}
		old.Lineage, old.Earlier = e.Lineage, nil
	}
	authorized, authors := old.Authorizes, mergeAuthors(old.Authors, e.Authors)
	old.Rejudge(content.History)
	if samePacket && (was != is || old.Authorizes != authorized || !slices.Equal(authors, old.Authors)) {
		old.Restates, old.Job, old.Candidate, old.Authors = job, e.Job, is, authors
		return j.publish(old, entry.Uncounted, ledger.Batch{Claim: []string{jobClaim(old)}})
	}
	index, err := j.findStatement(job)
	if err != nil {
		return nil, err
	}
	return j.record(old, encoded, index)
}

// restateObjection repeats a revise or reject without its findings, and says why.
func (j *Journal) restateObjection(e *evidence.Evidence, content contentCounts, why error) (*Record, error) {
	statement, err := j.readStatement(content.Objector)
	if err != nil {
		return nil, err
	}
	e.Restates, e.Verdict, e.Attempt, e.Round = content.Objector, statement.Verdict, statement.Attempt, statement.Round
	e.Policy, e.Packet.Digest = *content.ObjectorPolicy, statement.Packet
	if slices.Contains(statement.Extensions, evidence.EarlierUnknown()) {
		e.Origin = &evidence.Origin{Earlier: evidence.PastUnknown}
	}
	e.Fail(evidence.NotApproved, fmt.Errorf("the model said %s to this content in job %s; its findings are not given, as %w", e.Verdict, e.Restates, why))
	e.JudgeOrigin()
	return j.publish(e, entry.Uncounted, ledger.Batch{Claim: []string{jobClaim(e)}})
}

// EarlierFindings returns the findings with which the lineage was last sent
// back, and notes in the evidence whose they are or that they are gone.
func (a *Attempt) EarlierFindings() ([]review.Finding, error) {
	j, e := a.journal, a.e
	c, err := j.readCounts(e)
	if err != nil || c.lineage.SentBack == "" {
		return nil, err
	}
	e.Earlier = &evidence.Earlier{Job: c.lineage.SentBack}
	earlier, _, err := j.readEvidence(c.lineage.SentBack)
	if errors.Is(err, errEvidenceGone) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	e.Earlier.Given = earlier.Findings()
	e.Earlier.Findings = len(e.Earlier.Given)
	return evidence.Plain(e.Earlier.Given), nil
}

// ReadJob reads the evidence of a job that a user named.
func (j *Journal) ReadJob(job string) (*evidence.Evidence, error) {
	if !IsJobID(job) {
		return nil, UnknownJob(job)
	}
	if place, err := j.log.Get(verdictKey(job)); place == nil {
		return nil, cmp.Or(err, UnknownJob(job))
	}
	e, _, err := j.readEvidence(job)
	if errors.Is(err, errEvidenceGone) {
		return nil, problem.Input("job %s: %w", job, err).Hint("review the change again and name the new job")
	}
	return e, err
}

// UnknownJob is the error for a job id that a user gave and the ledger lacks.
func UnknownJob(job string) error {
	return problem.Input("there is no job %q in this ledger", job).Hint("a review prints its job's id under Receipt")
}

// readEvidence believes the file only if the ledger's statement commits to it.
func (j *Journal) readEvidence(job string) (*evidence.Evidence, []byte, error) {
	statement, err := j.readStatement(job)
	if err != nil {
		return nil, nil, err
	}
	encoded, err := os.ReadFile(filepath.Join(j.state.Job(job), EvidenceName))
	if errors.Is(err, fs.ErrNotExist) || err == nil && evidence.Digest(encoded) != statement.Evidence {
		return nil, nil, errEvidenceGone
	}
	if err != nil {
		return nil, nil, err
	}
	e, err := evidence.Decode(encoded)
	return e, encoded, err
}

func (j *Journal) readStatement(job string) (receipt.Statement, error) {
	place, err := get[verdictPlace](j.log.Get, verdictKey(job))
	if err != nil {
		return receipt.Statement{}, err
	}
	return receipt.ParseStatement([]byte(place.Statement))
}

func (j *Journal) findStatement(job string) (uint64, error) {
	place, err := get[verdictPlace](j.log.Get, verdictKey(job))
	if err != nil {
		return 0, err
	}
	for found, err := range j.log.Entries(place.From) {
		if err != nil || string(found.Data) == place.Statement {
			return found.Index, err
		}
	}
	return 0, fmt.Errorf("the statement of job %s is not in the ledger", job)
}
