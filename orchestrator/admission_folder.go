package orchestrator

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/report"
)

// prepareReceiptFolder makes sure of an assignment's folder, if it has one. Its error
// does not give the path, which is the owner's business.
func prepareReceiptFolder(dir string) error {
	if dir == "" {
		return nil
	}
	err := home.CheckOut(dir)
	if err != nil {
		err = errors.New("it leads through a link in a git work tree")
	} else if err = os.MkdirAll(dir, 0o750); err == nil {
		err = unix.Access(dir, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		return evidence.Refuse(evidence.ReceiptFolder, problem.Refused("the assignment's receipt folder cannot be used: %w", withoutPath(err)).
			Hint("the owner can mend the folder, or assign another"))
	}
	return nil
}

func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return failed.Err
	}
	return err
}

// fileVerdict writes a verdict's files to the assignment's folder, if it has one. Each job
// has a folder of its own there, so that a refused replay cannot replace a receipt.
func fileVerdict(a *journal.Assigned, record *journal.Record, r report.Report) error {
	if a == nil || a.ReceiptFolder == "" {
		return nil
	}
	dir := filepath.Join(a.ReceiptFolder, record.Evidence.Job)
	if err := prepareReceiptFolder(dir); err != nil {
		return err
	}
	r.ReceiptPath, r.EvidencePath = filepath.Join(dir, journal.ReceiptName), filepath.Join(dir, journal.EvidenceName)
	return withoutPath(writeOut(dir, record, r))
}

// fileWithOwner cannot take a verdict back, so a failure is only told.
func (j *job) fileWithOwner(done *outcome) *outcome {
	if err := fileVerdict(j.assigned, done.Record, done.report); err != nil {
		done.report.Notes = append(done.report.Notes, "the verdict is recorded, but its files are not in the assignment's receipt folder: "+err.Error())
	}
	return done
}

// fileInterrupted does the same for the attempts that a crash had left open. Nobody
// waits for them, and their files are in the state folder in any case.
func fileInterrupted(j *journal.Journal) {
	for _, job := range j.Interrupted() {
		record, _ := j.Settle(job)
		if record == nil || !record.Evidence.Admission.Assigned() {
			continue
		}
		assigned, _ := j.Assignment(record.Evidence.Admission.Assignment.Digest)
		_ = fileVerdict(assigned, record, report.Report{Evidence: record.Evidence, Index: record.Index, Key: j.Ledger().Key()})
	}
}
