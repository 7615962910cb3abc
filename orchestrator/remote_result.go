package orchestrator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/report"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// askedFor is what this side knows of the change. For the rest, the job's word has to do.
type askedFor struct {
	repository, commit, content string
	packet                      string  // of one that was uploaded
	base                        *string // "" is a value too: that of a first commit
	notes                       []string
}

// askedByRange knows the commit only if the range gives its full id.
func askedByRange(repository, revisions string) askedFor {
	tip := strings.ToLower(revisions[strings.LastIndexByte(revisions, '.')+1:])
	if len(tip) != 40 && len(tip) != 64 || strings.Trim(tip, "0123456789abcdef") != "" {
		tip = ""
	}
	return askedFor{repository: repository, commit: tip}
}

// result renders a job that has ended from its evidence. Nothing that the daemon says beside
// the receipt decides the verdict.
func (d *remoteDaemon) result(ctx context.Context, job *wire.Job, asked askedFor, out string) (*Result, error) {
	switch {
	case job.State == wire.Cancelled:
		return nil, problem.Refused("job %s was cancelled before it had a verdict", job.ID)
	case job.Error != nil && job.State != wire.Done:
		return nil, client.Error(*job.Error)
	case job.State != wire.Done || job.Result == nil:
		return nil, problem.Refused("job %s is %.40s, and has no verdict", job.ID, job.State)
	}
	proof, err := d.File(ctx, job.ID, wire.ReceiptFile, receipt.MaxSize)
	if err != nil {
		return nil, lostSight(job.ID, err)
	}
	encoded, err := d.File(ctx, job.ID, wire.EvidenceFile, maxEvidenceBytes)
	if err != nil {
		return nil, lostSight(job.ID, err)
	}
	record, err := asked.check(job, d.info.Key, proof, encoded)
	if err != nil {
		return nil, problem.Refused("the daemon's answer for job %s is not to be believed: %v", job.ID, err).
			Hint("tell its owner, and check its log with `sequester ledger audit`").
			Hint("if its ledger has been succeeded since, the receipt is under the old key")
	}

	if record.Dir = "the daemon's job " + job.ID; out == "" {
		if record.Dir, err = keepHere(record); err != nil {
			return nil, problem.Refused("keep the receipt: %w", err).Hint("the verdict is recorded; fetch it with: sequester show %s --out DIR", job.ID)
		}
	}
	return deliver(record, report.Report{
		Evidence: record.Evidence, Stored: job.Result.Stored, Notes: slices.Concat(asked.notes, job.Result.Notes), Index: record.Index, Key: d.info.Key,
		ReceiptPath: filepath.Join(record.Dir, journal.ReceiptName), EvidencePath: filepath.Join(record.Dir, journal.EvidenceName),
	}, out)
}

// check demands a genuine receipt that commits to the evidence, and is for the change that was asked about.
func (a askedFor) check(job *wire.Job, key string, proof, encoded []byte) (*journal.Record, error) {
	proven, err := receipt.Verify(proof, key)
	if err != nil {
		return nil, err
	}
	s := proven.Statement
	if evidence.Digest(encoded) != s.Evidence {
		return nil, errors.New("the receipt does not commit to the evidence")
	}
	e, err := evidence.Decode(encoded)
	if err != nil {
		return nil, err
	}
	commit, base := cmp.Or(a.commit, job.Commit), *cmp.Or(a.base, &job.Base)
	// A stored objection answers for every commit that makes the same change. Nothing that passes does.
	objects := job.Result.Stored && !s.Authorizes && s.Verdict != receipt.Checked
	switch c := e.Candidate; {
	case e.Verdict != s.Verdict || e.Authorizes != s.Authorizes || c.Commit != s.Commit || c.Base != s.Base || c.Repo() != s.Repo:
		return nil, errors.New("the evidence and the receipt disagree")
	case s.Repo != evidence.Digest([]byte(cmp.Or(a.repository, job.Repository))):
		return nil, errors.New("the receipt is for another repository")
	case a.packet != "" && s.Packet != a.packet && !objects:
		return nil, errors.New("the receipt is for another packet")
	case commit == "" && e.Admission.Uploaded: // Its assignment says which commit it shows, or nothing does.
	case (s.Commit != commit || s.Base != base) && !objects:
		return nil, fmt.Errorf("the receipt is for commit %s against %s, not for %s against %s", s.Commit, cmp.Or(s.Base, "nothing"), commit, cmp.Or(base, "nothing"))
	case a.content != "" && s.Content != a.content:
		return nil, errors.New("the receipt is for another change")
	}
	return &journal.Record{Evidence: e, Encoded: encoded, Receipt: proof, Index: proven.Index}, nil
}

// keepHere returns a folder on this machine with the evidence and the receipt: the daemon's
// own if the state folder is shared, else a copy under a name that the daemon cannot choose.
func keepHere(record *journal.Record) (string, error) {
	state, err := home.FindState()
	if err != nil {
		return "", err
	}
	if _, err := client.JobPath(record.Evidence.Job); err == nil {
		dir := state.Job(record.Evidence.Job)
		if kept, err := os.ReadFile(filepath.Join(dir, journal.EvidenceName)); err == nil && bytes.Equal(kept, record.Encoded) {
			return dir, nil
		}
	}
	dir, err := state.Fetched(evidence.Digest(record.Encoded)[:32])
	if err == nil {
		err = home.Replace(filepath.Join(dir, journal.EvidenceName), record.Encoded)
	}
	if err == nil {
		err = home.Replace(filepath.Join(dir, journal.ReceiptName), record.Receipt)
	}
	return dir, err
}
