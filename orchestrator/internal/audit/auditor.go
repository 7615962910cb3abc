package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
)

// Options are what an audit needs besides the log.
type Options struct {
	// Dir holds the remembered checkpoints and the scratch files. It is made if need be.
	Dir string
	// Commit, if set, narrows the list of jobs. All entries are judged regardless.
	Commit string
}

// Auditor audits one log, and goes on from where it was each time it is asked.
type Auditor struct {
	folder     folder
	scratchDir *os.File
	replay     *replay

	origin   string
	replayed *receipt.Checkpoint // what the entries so far were proven against
}

// New returns an Auditor that has seen no entry.
func New(ctx context.Context, options Options) (*Auditor, error) {
	f := folder(options.Dir)
	if err := f.make(); err != nil {
		return nil, err
	}
	dir, err := f.newScratchDir(ctx)
	if err != nil {
		return nil, err
	}
	s, err := openScratch(dir.Name())
	if err != nil {
		removeScratchDir(dir)
		return nil, err
	}
	return &Auditor{folder: f, scratchDir: dir, replay: newReplay(s, options.Commit)}, nil
}

// Close removes the scratch files.
func (a *Auditor) Close() {
	a.replay.close()
	removeScratchDir(a.scratchDir)
}

// Check judges what is new in the log, and reports on all of it. Whatever is wrong
// with the log is in the report. After a [SourceError], Check may be called again.
func (a *Auditor) Check(ctx context.Context, source tiles.Source, trust *receipt.Trust) (*Report, error) {
	l := &look{Auditor: a, source: source, trust: trust, report: &Report{}}
	var stop error
	for _, step := range []func(context.Context) error{l.open, l.checkHistory, l.replayNew, l.checkWitnesses, l.comparePredecessor} {
		if stop = step(ctx); stop != nil {
			break
		}
	}
	return a.finish(l.report, stop)
}

// Unreadable is Check for a log that could not even be opened.
func (a *Auditor) Unreadable(cause error) (*Report, error) {
	return a.finish(&Report{}, fromSource(cause))
}

// finish gives a report even after an error, if a rule is known to be broken: a
// log must not escape a finding by falling silent.
func (a *Auditor) finish(r *Report, stop error) (*Report, error) {
	p := a.replay
	if err := p.err(); err != nil {
		return nil, err
	}
	whole := []Violation{}
	if a.origin != "" {
		proven, err := a.folder.memoryOf(a.origin).breaches()
		if err != nil {
			return nil, err
		}
		whole = append(whole, proven...)
	}
	if b, ok := errors.AsType[*breach](stop); ok {
		whole = append(whole, b.Violation)
	}
	r.Totals, r.Predecessor, r.Unknown = p.totals, p.predecessor, p.unknown
	r.Totals.Entries = p.index
	if p.unknown != nil {
		r.Totals.Entries = p.unknown.Entry
	}
	r.Totals.Violations += uint64(len(whole))
	whole = append(whole, p.violations...)
	r.Violations = whole
	if r.decide(); stop != nil && r.Outcome != Failed {
		return nil, stop
	}
	return r, nil
}

func (l *look) replayNew(ctx context.Context) error {
	l.replayed = l.reader.Checkpoint()
	for e, err := range l.reader.Entries(ctx, l.replay.index) {
		if err != nil {
			return fromSource(err)
		}
		if err := l.replay.take(e.Data); err != nil {
			return err
		}
	}
	return nil
}

// Jobs yields, by commit, the jobs that are new or have changed since the last
// time that it ran to its end. An error comes last.
func (a *Auditor) Jobs(ctx context.Context) iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		p := a.replay
		for job := range p.list.show(ctx, p.index) {
			if job.Authorizes {
				job.SupersededBy = p.barAfter(job.Content, job.Statement)
			}
			if p.err() != nil {
				break
			}
			if !yield(job, nil) {
				return
			}
		}
		if err := cmp.Or(p.err(), context.Cause(ctx)); err != nil {
			yield(Job{}, err)
		}
	}
}

// SourceError is a failure to read a log, which proves nothing against it.
type SourceError struct{ error }

func (e SourceError) Unwrap() error { return e.error }

// breach is a violation after which no more of the log can be believed.
type breach struct{ Violation }

func (b *breach) Error() string { return b.Message }

func breached(rule Rule, format string, args ...any) error {
	return &breach{Violation{Rule: rule, Message: fmt.Sprintf(format, args...)}}
}

// fromSource tells a log that is wrong from one that cannot be read.
func fromSource(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, receipt.ErrNotVerified):
		message := strings.TrimPrefix(err.Error(), receipt.ErrNotVerified.Error()+": ") // This is no receipt.
		return &breach{Violation{Rule: Signed, Message: message, Hints: problem.Hints(err)}}
	case errors.Is(err, tiles.ErrCorrupt), errors.Is(err, ledger.ErrDamaged):
		return &breach{Violation{Rule: Intact, Message: err.Error(), Hints: problem.Hints(err)}}
	}
	return SourceError{err}
}
