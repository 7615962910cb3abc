package audit

import (
	"context"
	"errors"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
)

// look is one look at a log.
type look struct {
	*Auditor
	source tiles.Source
	trust  *receipt.Trust
	report *Report
	reader *tiles.Reader
}

// open reads the latest checkpoint, and holds it to the trust file.
func (l *look) open(ctx context.Context) (err error) {
	if l.reader, err = tiles.NewReader(ctx, l.source, l.trust); err != nil {
		return fromSource(err)
	}
	now := l.reader.Checkpoint()
	if l.origin != "" && l.origin != now.Origin {
		return problem.Refused("the log was %q, and is now %q", l.origin, now.Origin).Hint("audit the new log from its start")
	}
	l.origin = now.Origin
	l.report.Origin, l.report.Size, l.report.Root = now.Origin, now.Size, now.Root[:]
	for _, log := range l.trust.Logs() {
		if log.Origin == now.Origin && log.Standing == receipt.Retired && now.Size > log.Size {
			return breached(Retired, "the log was retired with %d entries, and its key has since signed for %d", log.Size, now.Size)
		}
	}
	return nil
}

// checkHistory compares the log with what was seen of it before, and remembers it.
// No lock is held while the log is read, so a slow log delays no other audit.
func (l *look) checkHistory(ctx context.Context) error {
	m := l.folder.memoryOf(l.origin)
	for done := false; !done; {
		old, err := m.recall(l.trust)
		if err != nil {
			return err
		}
		if old != nil && old.Size > l.reader.Checkpoint().Size {
			// Another audit may have seen the log grow since this one read the checkpoint.
			if err := l.open(ctx); err != nil {
				return err
			}
		}
		if err := l.extends(ctx, old); err != nil {
			return err
		}
		if done, err = m.advance(ctx, old, l.reader.Checkpoint()); err != nil {
			return err
		}
		if old != nil {
			l.report.Remembered = &old.Size
		}
	}
	// The replay goes on from its own checkpoint, whatever became of the file.
	return l.extends(ctx, l.replayed)
}

// extends keeps the proof if the log does not continue old.
func (l *look) extends(ctx context.Context, old *receipt.Checkpoint) error {
	if old == nil {
		return nil
	}
	err := l.reader.Extends(ctx, old)
	if !errors.Is(err, tiles.ErrConflict) {
		return fromSource(err)
	}
	rule, now := NoFork, l.reader.Checkpoint()
	if now.Size < old.Size {
		rule = NoRollback
	}
	if own, ok := l.source.(*ledger.Ledger); ok && own.Sealed() && rule == NoRollback { // It does not claim to be whole.
		return SourceError{problem.Refused("the ledger is a restored copy with %d entries, and an earlier audit saw %d", now.Size, old.Size).
			Hint("audit it after `sequester ledger catch-up EXPORT`")}
	}
	if unkept := l.folder.memoryOf(l.origin).keep(rule, old, now); unkept != nil {
		return breached(rule, "%v; the proof could not be kept: %v", err, unkept)
	}
	return errProven
}

// errProven stops a look at a breach that the memory now holds the proof of.
var errProven = errors.New("the log conflicts with an earlier checkpoint")

func (l *look) checkWitnesses(ctx context.Context) error {
	if l.trust.Quorum() == "" {
		return nil
	}
	witnessed, err := l.reader.Witnessed(ctx)
	if errors.Is(err, tiles.ErrConflict) {
		return l.proveWitnessedFork(ctx, err)
	}
	if err != nil {
		return fromSource(err)
	}
	w := &Witnessing{Quorum: l.trust.Quorum(), Absent: l.reader.Checkpoint().Absent}
	if witnessed != nil {
		w.Met, w.Size, w.Absent = true, witnessed.Size, witnessed.Absent
	}
	w.Absent = append([]string{}, w.Absent...)
	l.report.Witnessing = w
	return nil
}

// proveWitnessedFork fetches the checkpoint that the witnesses were shown. The
// breach stands even if the log will not give it again.
func (l *look) proveWitnessedFork(ctx context.Context, conflict error) error {
	signed, _ := l.source.ReadFile(ctx, "witnessed")
	if shown, err := l.trust.OpenCheckpoint(signed); err == nil && shown.Size <= l.report.Size {
		if err := l.extends(ctx, shown); errors.Is(err, errProven) {
			return err
		}
	}
	return breached(NoFork, "%v", conflict)
}
