package ledger

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func mustSucceed(t *testing.T, dir, retired folder) *Ledger {
	t.Helper()
	l, err := Succeed(t.Context(), Options{Dir: string(dir)}, string(retired), successionEntry)
	must(t, err)
	t.Cleanup(func() { l.Close() })
	if got := allEntries(t, l); len(got) != 1 || string(got[0]) != string(successionEntry) || l.Sealed() {
		t.Fatalf("the successor has the entries %q", got)
	}
	return l
}

func TestAnyLedgerCanBeSucceeded(t *testing.T) {
	t.Parallel()
	original := mustOpen(t, newFolder(t))
	advance(t, original, 3)
	sealed := backupOf(t, original)
	must(t, original.Close())
	damaged, unfinished := clone(t, original.dir), clone(t, sealed)
	must(t, errors.Join(os.Remove(damaged.head()), os.WriteFile(unfinished.copying(), nil, 0o600)))

	for name, dir := range map[string]folder{"sound": original.dir, "sealed": sealed, "damaged": damaged, "unfinished": unfinished} {
		retired := newFolder(t)
		must(t, os.WriteFile(dir.file(".gitignore"), []byte("*\n"), 0o600))
		l := mustSucceed(t, dir, retired)
		if count, err := l.Get("count"); count != nil || err != nil || l.Key() == original.Key() {
			t.Errorf("%s: the successor has the old key or the count %q: %v", name, count, err)
		}
		if key, err := ReadKey(string(retired)); key != original.Key() {
			t.Errorf("%s: the retired key is %q: %v", name, key, err)
		}
		if _, err := Open(t.Context(), Options{Dir: string(dir), NoWait: true}); !errors.Is(err, ErrBusy) {
			t.Errorf("%s: the successor does not hold the lock: %v", name, err)
		}
		if names, err := os.ReadDir(string(dir)); len(names) != 4 || !exists(vfs.Default, dir.file(".gitignore")) {
			t.Errorf("%s: the folder holds %v: %v", name, names, err)
		}
	}

	retired := newFolder(t)
	if mustSucceed(t, newFolder(t), retired); present(vfs.Default, string(retired)) {
		t.Error("an absent ledger left a retired folder")
	}
}

func TestARetiredLedgerIsNeverUnsealed(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	run(t, dir, 3)
	export := readerOf(t, mustOpen(t, clone(t, dir)))
	// This one is damaged when it is retired, and repaired afterwards.
	damaged, head := clone(t, dir), contents(t, dir.head())
	must(t, os.Remove(damaged.head()))
	retired, repaired, restored := newFolder(t), newFolder(t), newFolder(t)
	mustSucceed(t, dir, retired)
	mustSucceed(t, damaged, repaired)
	must(t, os.WriteFile(repaired.head(), head, 0o600))
	_, err := Restore(t.Context(), string(repaired), Options{Dir: string(restored)})
	must(t, err)
	unmarked := clone(t, retired)
	must(t, os.Remove(unmarked.retired()))

	for _, dir := range []folder{retired, repaired, restored, unmarked, backupOf(t, mustOpen(t, clone(t, retired)))} {
		l := mustOpen(t, dir)
		if err := l.CatchUp(t.Context(), export, replaySteps); !errors.Is(err, ErrSealed) {
			t.Errorf("catching up gave %v", err)
		}
		wantSealed(t, l, "will never sign again")
		must(t, readSteps(t, l))
	}
}

func TestARefusedSuccessionChangesNothing(t *testing.T) {
	t.Parallel()
	dir, taken := newFolder(t), newFolder(t)
	run(t, dir, 2)
	run(t, taken, 1)
	newer := clone(t, dir)
	must(t, os.WriteFile(newer.head(), []byte("sequester/ledger/v2\n?"), 0o600))
	for _, c := range []struct {
		dir, retired folder
		want         string
	}{
		{dir, taken, "is not empty"},
		{dir, dir, "is not empty"},
		{dir, folder(taken.key()), "name a new or empty folder"},
		{dir, folder(filepath.Join(dir.store(), "old")), "is inside"},
		{newer, newFolder(t), "upgrade sequester"},
	} {
		before := snapshot(t, c.dir)
		_, err := Succeed(t.Context(), Options{Dir: string(c.dir)}, string(c.retired), successionEntry)
		if wantRefusal(t, err, c.want); !maps.Equal(before, snapshot(t, c.dir)) {
			t.Errorf("%s: the ledger was changed", c.want)
		}
	}
	if _, err := Succeed(t.Context(), Options{Dir: string(dir)}, string(newFolder(t)), []byte("no type line")); err == nil {
		t.Error("a successor was begun with an invalid entry")
	}
	wantRecovered(t, dir, vfs.Default, 2)
}

func TestFinishingASuccessionOverwritesNothing(t *testing.T) {
	t.Parallel()
	dir, retired := newFolder(t), newFolder(t)
	run(t, dir, 2)
	_, err := succeed(t.Context(), Options{Dir: string(dir)}, retired, successionEntry, watched(vfs.Default, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpRename && op.Path == dir.store() {
			return syscall.EIO
		}
		return nil
	}))
	wantRefusal(t, err, "input/output error")
	must(t, os.WriteFile(retired.key(), []byte("another key"), 0o600))
	_, err = openOn(t, dir, vfs.Default)
	wantRefusal(t, err, retired.key(), "move that file aside")

	must(t, os.Remove(retired.key()))
	if now, old := mustOpen(t, dir), mustOpen(t, retired); now.Size() != 1 || old.Size() != 2 {
		t.Errorf("the successor has %d entries, and the retired ledger %d", now.Size(), old.Size())
	}
}
