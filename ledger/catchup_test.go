package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sequester/sequester/ledger/tiles"
)

// replaySteps redoes what step did. It fails unless it sees the step before.
func replaySteps(e Entry, get func(string) ([]byte, error)) ([]Value, []string, error) {
	count, err := get("count")
	if err == nil && e.Index > 0 && string(count) != fmt.Sprint(e.Index) {
		err = fmt.Errorf("the count is %q", count)
	}
	b := step(e.Index)
	// The ballast makes a write of every eight entries.
	return append(b.Set, Value{"ballast", make([]byte, groupSize/8)}, Value{"ballast", nil}), b.Claim, err
}

// behind returns a ledger of size steps, and a backup from when it had 5.
func behind(t *testing.T, size int) (original *Ledger, backup folder) {
	original = mustOpen(t, newFolder(t))
	advance(t, original, 5)
	backup = backupOf(t, original)
	advance(t, original, size-5)
	return original, backup
}

func wantCaughtUp(t *testing.T, l, original *Ledger) {
	t.Helper()
	must(t, readSteps(t, l))
	got, err := l.Checkpoint(l.Size())
	want, wantErr := original.Checkpoint(original.Size())
	if must(t, errors.Join(err, wantErr)); string(got) != string(want) || l.Sealed() {
		t.Fatalf("sealed: %v, at the checkpoint\n%s", l.Sealed(), got)
	}
	if _, err := l.Append(step(l.Size() - 1)); !errors.Is(err, ErrClaimed) {
		t.Errorf("a replayed claim gave %v", err)
	}
	advance(t, l, 1)
}

func TestCatchUpSignsNothingUntilItIsComplete(t *testing.T) {
	t.Parallel()
	original, backup := behind(t, 60)
	l := mustOpen(t, backup)
	steps := map[uint64]bool{}
	must(t, l.CatchUp(t.Context(), readerOf(t, original), func(e Entry, get func(string) ([]byte, error)) ([]Value, []string, error) {
		wantSealed(t, l)
		_, beyond := l.ReadFile(t.Context(), "tile/entries/000.p/6")
		size, err := ReadSize(string(backup))
		if must(t, err); size != 5 || readerOf(t, l).Checkpoint().Size != 5 || len(allEntries(t, l)) != 5 || beyond == nil {
			t.Errorf("at entry %d the ledger shows more than its 5 signed entries", e.Index)
		}
		stored, _ := l.state.Load().Stored()
		steps[stored] = true
		return replaySteps(e, get)
	}))
	if len(steps) < 7 {
		t.Errorf("55 large entries were gathered into %d writes", len(steps))
	}
	must(t, l.Close())
	wantCaughtUp(t, mustOpen(t, backup), original)
}

func TestAnExportWithNothingNewUnseals(t *testing.T) {
	t.Parallel()
	for _, size := range []int{0, 3} {
		original := mustOpen(t, newFolder(t))
		advance(t, original, size)
		l := mustOpen(t, backupOf(t, original))
		for range 2 {
			must(t, l.CatchUp(t.Context(), readerOf(t, original), nil))
		}
		advance(t, l, 1)
	}
}

func TestCatchUpRefusesAWrongExportAndChangesNothing(t *testing.T) {
	t.Parallel()
	dir, stranger := newFolder(t), mustOpen(t, newFolder(t))
	advance(t, stranger, 9)
	run(t, dir, 2)
	shorter, fork, twin := mustOpen(t, clone(t, dir)), mustOpen(t, clone(t, dir)), mustOpen(t, clone(t, dir))
	for l, size := range map[*Ledger]uint64{fork: 9, twin: 4} {
		_, err := l.Append(Batch{Entries: [][]byte{entry(99)}})
		must(t, err)
		grow(t, l, size)
	}
	original := mustOpen(t, dir)
	advance(t, original, 2)

	for _, l := range []*Ledger{mustOpen(t, backupOf(t, original)), original} {
		state, head := l.state.Load(), string(contents(t, l.dir.head()))
		for export, want := range map[*Ledger]string{
			stranger: "not signed by this ledger's key", shorter: "at least 4 entries", fork: "is a fork", twin: "is a fork",
		} {
			wantRefusal(t, l.CatchUp(t.Context(), readerOf(t, export), replaySteps), want)
		}
		if l.store.State() != state || string(contents(t, l.dir.head())) != head {
			t.Error("a refused catch-up changed the ledger")
		}
	}
}

func TestAnInterruptedCatchUpGoesOnButNeverSettlesForLess(t *testing.T) {
	t.Parallel()
	original, backup := behind(t, 280)
	stale := readerOf(t, original)
	advance(t, original, 20)
	export := filepath.Join(t.TempDir(), "export")
	must(t, tiles.Export(t.Context(), readerOf(t, original), export))
	flip(t, filepath.Join(export, "tile/entries/001.p/44"), 40) // in entry 257
	damaged, err := readExport(export, original.Key())
	must(t, err)

	l := mustOpen(t, backup)
	err = l.CatchUp(t.Context(), damaged, replaySteps)
	if wantRefusal(t, err, "entry 257", "stays sealed"); !errors.Is(err, tiles.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
	must(t, l.Close())

	// The progress and the target survive even a backup and a restore.
	restored := newFolder(t)
	_, err = Restore(t.Context(), string(backup), Options{Dir: string(restored)})
	must(t, err)
	l = mustOpen(t, restored)
	wantRefusal(t, l.CatchUp(t.Context(), stale, replaySteps), "at least 300 entries")
	var first uint64
	err = l.CatchUp(t.Context(), readerOf(t, original), func(e Entry, _ func(string) ([]byte, error)) ([]Value, []string, error) {
		first = e.Index
		return nil, nil, os.ErrInvalid
	})
	if wantSealed(t, l); !errors.Is(err, os.ErrInvalid) || first < 250 || first > 257 {
		t.Errorf("the catch-up went on at entry %d, and gave %v", first, err)
	}
	must(t, l.CatchUp(t.Context(), readerOf(t, original), replaySteps))
	wantCaughtUp(t, l, original)
}

func TestALedgerThatWasRolledBackByHandCanCatchUp(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	run(t, dir, 2)
	l, original := mustOpen(t, clone(t, dir)), mustOpen(t, dir)
	advance(t, original, 3)
	must(t, l.CatchUp(t.Context(), readerOf(t, original), func(e Entry, get func(string) ([]byte, error)) ([]Value, []string, error) {
		wantSealed(t, l)
		return replaySteps(e, get)
	}))
	wantCaughtUp(t, l, original)
}

// interrupting calls before ahead of each tile that it serves.
type interrupting struct {
	tiles.Source
	before func()
}

func (s interrupting) ReadFile(ctx context.Context, path string) ([]byte, error) {
	if path != "checkpoint" {
		s.before()
	}
	return s.Source.ReadFile(ctx, path)
}

func TestCatchUpDoesNotBuildOnAnAppendThatSlipsIn(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	run(t, dir, 2)
	l, original := mustOpen(t, clone(t, dir)), mustOpen(t, dir)
	advance(t, original, 30)
	r, err := readLog(interrupting{original, func() { grow(t, l, 3) }}, l.Key())
	must(t, err)
	wantRefusal(t, l.CatchUp(t.Context(), r, replaySteps), "took an append")
}
