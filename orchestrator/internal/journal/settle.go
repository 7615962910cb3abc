package journal

import (
	"errors"

	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// Settle returns the verdict of a job that no longer runs, or nil if the job has
// left no trace. An attempt that it left open is closed as interrupted first. If
// the evidence is no longer kept, the record has only what the statement says.
func (j *Journal) Settle(job string) (*Record, error) {
	open, err := j.log.Get(openPrefix + job)
	if err == nil && open != nil {
		err = j.closeOpen(openPrefix+job, open)
	}
	if err != nil {
		return nil, err
	}
	if place, err := j.log.Get(verdictKey(job)); place == nil {
		return nil, err
	}
	index, err := j.findStatement(job)
	if err != nil {
		return nil, err
	}
	e, encoded, err := j.readEvidence(job)
	if errors.Is(err, errEvidenceGone) {
		s, err := j.readStatement(job)
		e = &evidence.Evidence{Job: job, Verdict: s.Verdict, Authorizes: s.Authorizes, Attempt: s.Attempt, Round: s.Round}
		return &Record{Evidence: e, Index: index}, err
	}
	if err != nil {
		return nil, err
	}
	return j.record(e, encoded, index)
}

// Err returns the failure that stopped the ledger, or nil.
func (j *Journal) Err() error {
	_, err := j.log.Get(openPrefix)
	return err
}
