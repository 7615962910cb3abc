package service

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/queue"
	"github.com/sequester/sequester/orchestrator/internal/report"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func (s *Service) path(id, name string) string { return filepath.Join(s.options.State.Job(id), name) }

// keepFiles completes a job's folder. A job that was answered with another's verdict
// gets copies, which retention then counts from its own end. The verdict stands
// even if this fails.
func (s *Service) keepFiles(id string, o *Outcome) {
	err := os.MkdirAll(s.options.State.Job(id), 0o700)
	if o.Report.Job != id {
		err = errors.Join(err, home.ReplaceDurably(s.path(id, wire.EvidenceFile), o.Evidence), home.ReplaceDurably(s.path(id, wire.ReceiptFile), o.Receipt))
	}
	if o.Diff != "" {
		err = errors.Join(err, home.Replace(s.path(id, wire.DiffFile), []byte(o.Diff)))
	}
	if err != nil {
		s.log.Error("a job's files could not be kept", "job", id, "error", err)
	}
}

// File returns one of the files of a job that is done. Reports are made from the
// evidence, and go with it.
func (s *Service) File(caller wire.Caller, id, name string) ([]byte, error) {
	r, err := s.find(caller, id)
	if err != nil {
		return nil, err
	}
	var data []byte
	switch name {
	case wire.ReceiptFile:
		data, err = s.readFile(r, name, "")
	case wire.DiffFile:
		data, err = s.readFile(r, name, queue.Packets)
	case wire.EvidenceFile:
		data, err = s.readFile(r, name, queue.Transcripts)
	case wire.MarkdownFile, wire.SARIFFile, wire.JSONFile:
		data, err = s.render(r, name)
	default:
		err = problem.Input("%w: a job has no file %q", wire.ErrNotFound, safetext.Clip(name, 60)).Hint("its files are %s, %s, %s, %s, %s and %s",
			wire.ReceiptFile, wire.EvidenceFile, wire.MarkdownFile, wire.SARIFFile, wire.JSONFile, wire.DiffFile)
	}
	return data, s.public(err, "job", r.ID)
}

func (s *Service) readFile(r *queue.Record, name string, kind queue.Kept) ([]byte, error) {
	if r.Result == nil {
		return nil, problem.Refused("%w: job %s is %s, and has no files", wire.ErrNotFound, r.ID, r.State).Hint("only a job that is done has files")
	}
	if when, removed := r.Removed[kind]; removed {
		return nil, problem.Refused("%w: retention removed the %s of job %s on %s", wire.ErrNotFound, name, r.ID, when.Format(time.DateOnly)).
			Hint("its verdict was %s, and `sequester ledger prove %d` prints its receipt", r.Result.Verdict, r.Result.Index).
			Hint("serve.retention.%s in the daemon's config says for how long the file is kept", kind)
	}
	data, err := os.ReadFile(s.path(r.ID, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Refused("%w: the %s of job %s is not kept", wire.ErrNotFound, name, r.ID).Hint("it was deleted, or the daemon ended before it was written")
	}
	return data, err
}

func (s *Service) render(r *queue.Record, name string) ([]byte, error) {
	encoded, err := s.readFile(r, wire.EvidenceFile, queue.Transcripts)
	if err != nil {
		return nil, err
	}
	e, err := evidence.Decode(encoded)
	if err != nil {
		return nil, err
	}
	told := report.Report{
		Evidence: e, Stored: r.Result.Stored, Notes: r.Result.Notes, Index: r.Result.Index, Key: r.Ledger,
		ReceiptPath: wire.ReceiptFile, EvidencePath: wire.EvidenceFile,
	}
	switch name {
	case wire.MarkdownFile:
		return told.Markdown(), nil
	case wire.SARIFFile:
		return told.SARIF()
	}
	return told.JSON()
}
