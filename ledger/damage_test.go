package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// newest returns the store's latest file that matches pattern.
func newest(t *testing.T, dir folder, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir.store(), pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no %s in the store: %v", pattern, err)
	}
	return paths[len(paths)-1]
}

func contents(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func flip(t *testing.T, path string, offset int) {
	t.Helper()
	data := contents(t, path)
	data[offset] ^= 0x10
	must(t, os.WriteFile(path, data, 0o600))
}

func replace(t *testing.T, path, with string) {
	t.Helper()
	must(t, errors.Join(os.RemoveAll(path), os.Rename(with, path)))
}

func TestALogCutInsideItsLastRecord(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	l := mustOpen(t, dir)
	advance(t, l, 3)
	headBefore, start := contents(t, dir.head()), len(contents(t, newest(t, dir, "*.log")))
	advance(t, l, 1)
	end := len(contents(t, newest(t, dir, "*.log")))
	must(t, l.Close())

	for _, length := range []int{start + 1, (start + end) / 2, end - 1} {
		cut := clone(t, dir)
		must(t, os.Truncate(newest(t, cut, "*.log"), int64(length)))
		wantBlocked(t, cut, "damaged", "at entry 3:", "3 of 4 entries")

		// The same cut is an ordinary crash if the record was never acknowledged.
		must(t, os.WriteFile(cut.head(), headBefore, 0o600))
		wantRecovered(t, cut, vfs.Default, 3)
	}
}

func TestAFlippedByteInTheLogBlocksUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	run(t, dir, 1)
	run(t, dir, 5)
	log := newest(t, dir, "*.log")
	const endMarker = 19 // the most that Pebble writes after the last record
	for offset := 0; offset < len(contents(t, log))-endMarker; offset += 23 {
		flip(t, log, offset)
		wantBlocked(t, dir, "the ledger is damaged", "move that whole folder aside")
		flip(t, log, offset)
	}
	wantRecovered(t, dir, vfs.Default, 6)
}

func TestALostWriteOfValuesAloneBlocks(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	l := mustOpen(t, dir)
	advance(t, l, 1)
	length := len(contents(t, newest(t, dir, "*.log")))
	_, err := l.Append(Batch{Set: []Value{{"attempts", []byte("3")}}})
	must(t, errors.Join(err, l.Close(), os.Truncate(newest(t, dir, "*.log"), int64(length))))
	wantBlocked(t, dir, "acknowledged writes are lost")
}

// Pebble reads a cut manifest as an older one, and then replays the newest log
// over the gap. The latest checkpoint is there, but earlier values are not.
func TestAGapUnderTheLatestWriteBlocks(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	run(t, dir, 0)
	for _, key := range []string{"in the gap", "after the gap"} {
		l := mustOpen(t, dir)
		_, err := l.Append(Batch{Set: []Value{{key, []byte("3")}}})
		must(t, errors.Join(err, l.Close()))
	}
	manifest := newest(t, dir, "MANIFEST-*")
	must(t, os.Truncate(manifest, int64(len(contents(t, manifest))-1)))
	wantBlocked(t, dir, "lost from the middle")
}

func TestDamageToAnyFileIsReportedOrHarmless(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	for range 3 {
		run(t, dir, 4)
	}
	reported := 0
	for path, data := range snapshot(t, dir) {
		harms := []func(string){
			func(p string) { must(t, os.Remove(p)) },
			func(p string) { must(t, os.Truncate(p, int64(len(data)/2))) },
		}
		for offset := len(data) - 1; offset >= 0; offset -= len(data)/10 + 1 {
			harms = append(harms, func(p string) { flip(t, p, offset) })
		}
		for _, harm := range harms {
			twin := clone(t, dir)
			harm(string(twin) + strings.TrimPrefix(path, string(dir)))
			l, err := Open(t.Context(), Options{Dir: string(twin)})
			if err == nil {
				if err = errors.Join(readSteps(t, l), l.Close()); l.Size() != 12 {
					t.Fatalf("harm to %s left %d entries", path, l.Size())
				}
			}
			if errors.Is(err, ErrDamaged) {
				reported++
			} else if err != nil {
				t.Errorf("harm to %s gave %v", path, err)
			}
		}
	}
	if reported < 40 {
		t.Errorf("only %d harms were reported", reported)
	}
}

func TestADamagedValueIsNotAbsentAndBlocksUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	l := mustOpen(t, dir)
	// The padding puts the value in a block that Open has no need to read.
	padding := make([]byte, 16<<10)
	_, err := l.Append(Batch{Set: []Value{{"a", padding}, {"attempts", []byte("three so far")}, {"b", padding}}})
	must(t, errors.Join(err, l.Close()))
	run(t, dir, 0)
	table := newest(t, dir, "*.sst")
	offset := strings.Index(string(contents(t, table)), "three so far")
	flip(t, table, offset)

	l = mustOpen(t, dir)
	_, err = l.Get("attempts")
	if !errors.Is(err, ErrDamaged) {
		t.Fatalf("Get gave %v", err)
	}
	wantStopped(t, l, err)
	wantBlocked(t, dir, "the ledger is damaged")

	flip(t, table, offset)
	if data, err := mustOpen(t, dir).Get("attempts"); string(data) != "three so far" || present(vfs.Default, dir.suspect()) {
		t.Errorf("after the repair Get gave %q, %v", data, err)
	}
}

func TestAKeyIsUsedOnlyWithTheStoreThatMadeIt(t *testing.T) {
	t.Parallel()
	dir, other := newFolder(t), newFolder(t)
	run(t, other, 9)
	run(t, dir, 2)
	earlier, fork := clone(t, dir), clone(t, dir)
	run(t, dir, 2)
	l := mustOpen(t, fork)
	for range 3 {
		_, err := l.Append(Batch{Entries: [][]byte{entry(99)}})
		must(t, err)
	}
	must(t, l.Close())

	for name, c := range map[string]struct {
		harm func(folder)
		want string
	}{
		"deleted store":     {func(d folder) { must(t, os.RemoveAll(d.store())) }, "the store is missing"},
		"only the key left": {func(d folder) { must(t, errors.Join(os.RemoveAll(d.store()), os.Remove(d.head()))) }, "head file is missing"},
		"deleted key":       {func(d folder) { must(t, os.Remove(d.key())) }, "signing key is missing"},
		"key renamed":       {func(d folder) { must(t, os.Rename(d.key(), d.newKey())) }, "signing key is missing"},
		"swapped key":       {func(d folder) { replace(t, d.key(), clone(t, other).key()) }, "another key"},
		"swapped store":     {func(d folder) { replace(t, d.store(), clone(t, other).store()) }, "another key"},
		"rolled-back store": {func(d folder) { replace(t, d.store(), clone(t, earlier).store()) }, "2 of 4 entries"},
		"forked store":      {func(d folder) { replace(t, d.store(), clone(t, fork).store()) }, "not the acknowledged ones"},
		"exposed key":       {func(d folder) { must(t, os.Chmod(d.key(), 0o640)) }, "chmod 600"},
		"newer format":      {func(d folder) { must(t, os.WriteFile(d.head(), []byte("sequester/ledger/v2\n?"), 0o600)) }, "upgrade sequester"},
	} {
		t.Run(name, func(t *testing.T) {
			twin := clone(t, dir)
			c.harm(twin)
			wantBlocked(t, twin, c.want)
		})
	}
}

func TestAnUnfinishedLedgerIsMadeAgainUnderANewKey(t *testing.T) {
	t.Parallel()
	whole := newFolder(t)
	run(t, whole, 0)
	abandoned, err := ReadKey(string(whole))
	must(t, err)
	for name, undo := range map[string]func(folder) error{
		"all but the key's name": func(folder) error { return nil },
		"empty head":             func(d folder) error { return os.Truncate(d.head(), 0) },
		"no head":                func(d folder) error { return os.Remove(d.head()) },
		"half a key": func(d folder) error {
			return errors.Join(os.Remove(d.head()), os.RemoveAll(d.store()), os.Truncate(d.newKey(), 20))
		},
	} {
		dir := clone(t, whole)
		must(t, errors.Join(os.Rename(dir.key(), dir.newKey()), undo(dir)))
		if l := mustOpen(t, dir); l.Key() == abandoned {
			t.Errorf("%s: the abandoned key was used", name)
		}
	}
}

// flipEntry changes a byte of an entry in the table that holds it.
func flipEntry(t *testing.T, dir folder, index uint64) {
	t.Helper()
	for path, data := range snapshot(t, dir) {
		if offset := strings.Index(data, string(entry(index))); offset >= 0 && strings.HasSuffix(path, ".sst") {
			flip(t, path, offset)
			return
		}
	}
	t.Fatalf("entry %d is in no table", index)
}

func entryKey(index uint64) []byte {
	return append(binary.BigEndian.AppendUint64([]byte("e"), index), 0)
}

// rowKey is of the row of hashes that an entry completed.
func rowKey(last uint64, tier byte) []byte { return append(entryKey(last)[:9], 1+tier) }

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}

// rewrite changes a key of the store, or deletes it, under valid checksums: the
// damage of bad memory or of a bug.
func rewrite(t *testing.T, dir folder, key, value []byte) {
	t.Helper()
	db, err := pebble.Open(dir.store(), &pebble.Options{Logger: quiet{pebble.DefaultLogger}})
	must(t, err)
	_, closer, err := db.Get(key)
	must(t, err)
	must(t, errors.Join(closer.Close(), db.Delete(key, pebble.Sync)))
	if value != nil {
		must(t, db.Set(key, value, pebble.Sync))
	}
	must(t, db.Close())
}

func TestDamageInTheMiddleIsNamedNeverServedAndBlocksAppends(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	l := mustOpen(t, dir)
	grow(t, l, 5000)
	must(t, l.Close())
	sound := mustOpen(t, clone(t, dir))

	file := func(path string) func(*Ledger) (any, error) {
		return func(l *Ledger) (any, error) { return l.ReadFile(t.Context(), path) }
	}
	reads := map[string]func(*Ledger) (any, error){
		"bundle":      file("tile/entries/002"),
		"tile 0":      file("tile/0/002"),
		"tile 1":      file("tile/1/000.p/19"),
		"receipt":     func(l *Ledger) (any, error) { return l.Receipt(700) },
		"inclusion":   func(l *Ledger) (any, error) { return l.Inclusion(700, 4000) },
		"consistency": func(l *Ledger) (any, error) { return l.Consistency(701, 5000) },
		"checkpoint":  func(l *Ledger) (any, error) { return l.Checkpoint(701) },
		"backup":      func(l *Ledger) (any, error) { return l.Backup(t.Context(), string(newFolder(t))) },
	}
	wrongRow := make([]byte, 16*32)
	for name, c := range map[string]struct {
		key, value []byte
		first      int
		noticedBy  int
	}{
		"changed entry":      {entryKey(700), entry(0), 700, 3},
		"deleted entry":      {entryKey(700), nil, 700, 3},
		"changed leaf row":   {rowKey(703, 0), wrongRow, 688, 7},
		"short leaf row":     {rowKey(703, 0), wrongRow[:31], 688, 7},
		"deleted higher row": {rowKey(767, 1), nil, 512, 7},
		"changed top row":    {rowKey(4095, 2), wrongRow, 0, 8},
	} {
		t.Run(name, func(t *testing.T) {
			harmed := clone(t, dir)
			rewrite(t, harmed, c.key, c.value)
			where, noticed := fmt.Sprintf("at entry %d:", c.first), 0
			for what, read := range reads {
				want, err := read(sound)
				must(t, err)
				l := mustOpen(t, harmed)
				got, err := read(l)
				if err == nil {
					if must(t, l.Close()); !reflect.DeepEqual(got, want) {
						t.Errorf("a wrong %s was served", what)
					}
					continue
				}
				noticed++
				if wantRefusal(t, err, where, "sequester ledger restore DIR"); !errors.Is(err, ErrDamaged) || !reflect.ValueOf(got).IsZero() {
					t.Errorf("the %s came with %v", what, err)
				}
				wantStopped(t, l, err)
				wantBlocked(t, harmed, where)
				must(t, os.Remove(harmed.suspect()))
			}
			if noticed != c.noticedBy {
				t.Errorf("%d reads noticed, want %d", noticed, c.noticedBy)
			}
		})
	}
}

// A flipped byte spoils its whole block, with the hashes in it.
func TestAFlippedByteInATableNamesTheFirstEntryThatCannotBeProved(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	l := mustOpen(t, dir)
	grow(t, l, 3000)
	must(t, l.Close())
	run(t, dir, 0)
	flipEntry(t, dir, 2400)
	flipEntry(t, dir, 900)

	l = mustOpen(t, dir)
	if _, err := l.Receipt(2400); !errors.Is(err, ErrDamaged) || l.Close() == nil {
		t.Fatalf("the receipt of a damaged entry gave %v", err)
	}
	_, err := openOn(t, dir, vfs.Default)
	var first uint64
	if _, scanErr := fmt.Sscanf(fmt.Sprint(err), "the ledger is damaged: at entry %d:", &first); scanErr != nil || first > 900 {
		t.Fatalf("the next start gave %v", err)
	}

	must(t, os.Remove(dir.suspect()))
	l = mustOpen(t, dir)
	for index := range first + 1 {
		if _, err := l.Receipt(index); (err != nil) != (index == first) {
			t.Fatalf("entry %d was named, but the receipt of %d gave %v", first, index, err)
		}
	}
}

func TestAWrongEdgeOfTheTreeIsNeverBuiltOn(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	run(t, dir, 18)
	rewrite(t, dir, []byte("p\x00"), make([]byte, 2*32))
	wantBlocked(t, dir, "does not match its checkpoint")
}
