package journal

import (
	"bytes"
	"fmt"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// Release records someone's claim that an artifact was built from the commit of an
// authorizing verdict, and returns the index of the new statement. The caller
// vouches for the role.
func (j *Journal) Release(proven *receipt.Receipt, artifact, role string) (uint64, error) {
	j.counting.Lock()
	defer j.counting.Unlock()
	if err := j.CheckUnsealed(); err != nil {
		return 0, err
	}
	statement := proven.Statement
	job, of, err := j.locate(proven)
	if err != nil {
		return 0, err
	}
	if err := j.checkStands(job, of, statement); err != nil {
		return 0, err
	}

	statement.Artifact, statement.Time = artifact, time.Now()
	released, err := statement.Marshal()
	if err != nil {
		return 0, err
	}
	release := stamp(job, &entry.Release{Of: of, Artifact: artifact, Role: role})
	first, err := j.log.Append(ledger.Batch{Entries: [][]byte{release, released}})
	return first + 1, err
}

// locate returns the job of a statement, and the index of that job's verdict.
func (j *Journal) locate(proven *receipt.Receipt) (job string, verdict uint64, err error) {
	encoded, err := proven.Statement.Marshal()
	if err != nil {
		return "", 0, err
	}
	var before entry.Entry
	for found, err := range j.log.Entries(max(proven.Index, 1) - 1) {
		if err != nil {
			return "", 0, err
		}
		if found.Index < proven.Index {
			before, _ = entry.Parse(found.Data)
			continue
		}
		if !bytes.Equal(found.Data, encoded) {
			break
		}
		switch e := before.(type) {
		case *entry.End:
			return e.Job, proven.Index, nil
		case *entry.Ruling:
			return e.Job, proven.Index, nil
		case *entry.Release:
			return e.Job, e.Of, nil
		}
		return "", 0, fmt.Errorf("entry %d follows no job's end", proven.Index)
	}
	return "", 0, problem.Refused("this ledger's key signed the receipt, but its entry %d is not in the store", proven.Index).
		Hint("the ledger's folder was put back to an earlier state; stop using it, and see `sequester ledger succeed --help`")
}

// checkStands refuses a statement that does not authorize, or no longer does.
func (j *Journal) checkStands(job string, index uint64, s receipt.Statement) error {
	content, err := get[contentCounts](j.log.Get, contentPrefix+s.Content)
	if err != nil {
		return err
	}
	lifted, err := get[lift](j.log.Get, liftPrefix+job)
	byOwner := s.Basis == receipt.BasisOwner
	switch {
	case err != nil:
		return err
	case !s.Authorizes:
		return problem.Refused("the receipt is genuine, but its verdict, %s, does not authorize", s.Verdict).
			Hint("release from a review that exited 0 with a model as its host")
	case byOwner && (index < lifted.From || lifted != liftOf(lifted.From, content)):
		return problem.Refused("the content has had another attempt or decision since the owner kept it").
			Hint("to keep it still, run `sequester decide %s keep` again, and release from that receipt", job)
	case !byOwner && content.History != evidence.History{}:
		return problem.Refused("the receipt is superseded: a later attempt on the same content objected or was cancelled, or a person ruled it out").
			Hint("`sequester ledger audit --commit %s` lists the attempts", s.Commit)
	case content.Running != "":
		return problem.Refused("job %s is reviewing the same content again", content.Running).Hint("wait for it to end")
	}
	return nil
}
