package orchestrator

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/report"
	"github.com/sequester/sequester/packets"
)

const (
	markdownName = "report.md"
	sarifName    = "report.sarif"
)

// Result is a verdict that is in the ledger.
type Result struct {
	Verdict    receipt.Verdict
	Authorizes bool
	report     report.Report
}

// Passes is true of a verdict that authorizes, and of a checked whose tests did not fail.
func (r *Result) Passes() bool { return r.report.Passes() }

// Text returns the report for a terminal.
func (r *Result) Text(colour bool) []byte { return r.report.Terminal(colour) }

// JSON returns the report for programs.
func (r *Result) JSON() ([]byte, error) { return r.report.JSON() }

func (j *job) outcome(record *journal.Record) *outcome {
	return &outcome{Record: record, diff: j.diff, report: report.Report{
		Evidence: record.Evidence, Stored: j.stored, Notes: j.notes(record), Index: record.Index, Key: j.journal.Ledger().Key(),
		ReceiptPath: filepath.Join(record.Dir, journal.ReceiptName), EvidencePath: filepath.Join(record.Dir, journal.EvidenceName),
	}}
}

// deliver writes a verdict's files to out, if that is set.
func deliver(record *journal.Record, r report.Report, out string) (*Result, error) {
	if out != "" {
		r.ReceiptPath, r.EvidencePath = filepath.Join(out, journal.ReceiptName), filepath.Join(out, journal.EvidenceName)
		if err := writeOut(out, record, r); err != nil {
			return nil, problem.Refused("write to --out: %w", err).
				Hint("the verdict, %s, is recorded; its receipt and evidence are in %s", r.Verdict, record.Dir)
		}
	}
	return &Result{Verdict: r.Verdict, Authorizes: r.Authorizes, report: r}, nil
}

func candidateNotes(c *packets.Candidate) []string {
	notes := slices.Clone(c.Notes)
	if c.Uncommitted {
		notes = append(notes, "uncommitted changes were not reviewed; --worktree reviews a snapshot of them")
	}
	return notes
}

func (j *job) notes(record *journal.Record) []string {
	notes := candidateNotes(j.candidate)
	if j.stored {
		notes = append(notes, fmt.Sprintf("this is the stored verdict of attempt %d on the same content; --again spends a new attempt", record.Evidence.Attempt))
	}
	if j.settings.Witnesses != "" {
		notes = append(notes, "no witness has cosigned this receipt yet; `sequester receipt refresh RECEIPT` asks them")
	}
	if reviewed := record.Evidence.Candidate.Commit; reviewed != j.candidate.Commit {
		notes = append(notes, "the receipt is for commit "+reviewed+", which made the same change")
	}
	return notes
}

// clearOut makes sure of the folder before an attempt is spent, and removes an
// earlier review's files, so that they cannot pass for those of one that fails.
func clearOut(dir string) error {
	if dir == "" {
		return nil
	}
	unusable := func(err error) error {
		return problem.Input("use --out %s: %w", dir, err).Hint("name a folder that you can write to")
	}
	if err := home.CheckOut(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return unusable(err)
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return unusable(err)
	}
	for _, name := range []string{journal.ReceiptName, journal.EvidenceName, markdownName, sarifName} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unusable(err)
		}
	}
	return nil
}

// writeOut writes the receipt last, so that its presence means all are there.
func writeOut(dir string, record *journal.Record, r report.Report) error {
	sarif, err := r.SARIF()
	if err != nil {
		return err
	}
	for _, file := range []struct {
		name string
		data []byte
	}{{journal.EvidenceName, record.Encoded}, {markdownName, r.Markdown()}, {sarifName, sarif}, {journal.ReceiptName, record.Receipt}} {
		if err := home.Replace(filepath.Join(dir, file.name), file.data); err != nil {
			return err
		}
	}
	return nil
}
