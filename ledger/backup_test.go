package ledger

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/tiles"
)

// duringBackup opens a ledger that calls hook once, when a backup begins to write.
func duringBackup(t *testing.T, backup folder, hook func(*Ledger)) (l *Ledger) {
	var once sync.Once
	l, err := openOn(t, newFolder(t), watched(vfs.Default, func(op errorfs.Op) error {
		if strings.HasPrefix(op.Path, backup.store()) {
			once.Do(func() { hook(l) })
		}
		return nil
	}))
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func TestAppendsGoOnDuringABackupAndStayOutOfIt(t *testing.T) {
	t.Parallel()
	backup := newFolder(t)
	l := duringBackup(t, backup, func(l *Ledger) { advance(t, l, 20) })
	advance(t, l, 30)
	if size, err := l.Backup(t.Context(), string(backup)); size != 30 || err != nil || l.Size() != 50 {
		t.Fatalf("the backup has %d of %d entries: %v", size, l.Size(), err)
	}
	copied := mustOpen(t, backup)
	if must(t, readSteps(t, copied)); copied.Size() != 30 || copied.Key() != l.Key() || l.Sealed() {
		t.Errorf("the backup has %d entries under %s", copied.Size(), copied.Key())
	}
}

func TestEveryCopyOfABackupIsSealedButCanBeReadAndExported(t *testing.T) {
	t.Parallel()
	l := mustOpen(t, newFolder(t))
	advance(t, l, 20)
	backup, restored := backupOf(t, l), newFolder(t)
	for path, want := range map[string]os.FileMode{string(backup): 0o700, backup.store(): 0o700, backup.key(): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s is not of mode %v: %v", path, want, err)
		}
	}
	if ignored := string(contents(t, backup.file(".gitignore"))); ignored != "*\n" {
		t.Errorf("git is told to ignore %q", ignored)
	}
	before := snapshot(t, backup)
	must(t, errors.Join(os.Mkdir(string(restored), 0o700), os.WriteFile(restored.file(".gitignore"), []byte("*\n"), 0o600)))
	if size, err := Restore(t.Context(), string(backup), Options{Dir: string(restored)}); size != 20 || err != nil {
		t.Fatalf("Restore gave %d, %v", size, err)
	}
	if !maps.Equal(before, snapshot(t, backup)) {
		t.Error("restoring changed the backup")
	}
	// Not even the head of the unsealed original lifts the seal.
	byHand := clone(t, backup)
	must(t, os.WriteFile(byHand.head(), contents(t, l.dir.head()), 0o600))

	want, err := l.Receipt(7)
	must(t, err)
	for _, dir := range []folder{backup, restored, byHand, backupOf(t, mustOpen(t, clone(t, backup)))} {
		copied := mustOpen(t, dir)
		wantSealed(t, copied, "sequester ledger catch-up EXPORT")
		must(t, readSteps(t, copied))
		must(t, tiles.Export(t.Context(), readerOf(t, copied), filepath.Join(t.TempDir(), "export")))
		if got, err := copied.Receipt(7); string(got) != string(want) {
			t.Errorf("the copy's receipt is %q: %v", got, err)
		}
	}
}

func TestRestoringAPlainCopySealsIt(t *testing.T) {
	t.Parallel()
	dir, restored := newFolder(t), newFolder(t)
	run(t, dir, 3)
	_, err := Restore(t.Context(), string(dir), Options{Dir: string(restored)})
	must(t, err)
	wantSealed(t, mustOpen(t, restored))
}

func TestNeitherBackupNorRestoreOverwritesAnything(t *testing.T) {
	t.Parallel()
	l := mustOpen(t, newFolder(t))
	advance(t, l, 2)
	backup, keyless, documents := backupOf(t, l), clone(t, l.dir), folder(t.TempDir())
	must(t, errors.Join(os.Remove(keyless.key()), os.WriteFile(documents.file("notes"), []byte("mine"), 0o600)))
	for _, dir := range []folder{backup, keyless, documents, l.dir} {
		before := snapshot(t, dir)
		_, err := l.Backup(t.Context(), string(dir))
		if wantRefusal(t, err, "is not empty"); !problem.IsInput(err) {
			t.Errorf("%v is not bad input", err)
		}
		if dir != documents {
			_, err = Restore(t.Context(), string(backup), Options{Dir: string(dir)})
			wantRefusal(t, err, "never overwrites")
		}
		if !maps.Equal(before, snapshot(t, dir)) {
			t.Errorf("%s was changed", dir)
		}
	}
	_, err := l.Backup(t.Context(), documents.file("notes"))
	wantRefusal(t, err, "name a new or empty folder")
	advance(t, l, 1)
}

func TestRestoreRefusesWhatIsNotASoundBackup(t *testing.T) {
	t.Parallel()
	l := mustOpen(t, newFolder(t))
	grow(t, l, 600)
	backup := backupOf(t, l)
	write := func(path, content string) { must(t, os.WriteFile(path, []byte(content), 0o600)) }
	for name, c := range map[string]struct {
		harm func(folder)
		want string
	}{
		"absent":        {func(d folder) { must(t, os.RemoveAll(string(d))) }, "there is no backup"},
		"empty":         {func(d folder) { must(t, errors.Join(os.RemoveAll(string(d)), os.Mkdir(string(d), 0o700))) }, "there is no backup"},
		"unfinished":    {func(d folder) { write(d.copying(), "") }, "not a whole backup"},
		"newer format":  {func(d folder) { write(d.head(), "sequester/ledger/v2\n?") }, "upgrade sequester"},
		"no key":        {func(d folder) { must(t, os.Remove(d.key())) }, "signing key is missing"},
		"exposed key":   {func(d folder) { must(t, os.Chmod(d.key(), 0o644)) }, "chmod 600"},
		"flipped byte":  {func(d folder) { flipEntry(t, d, 300) }, "restore another backup"},
		"changed entry": {func(d folder) { rewrite(t, d, entryKey(300), entry(0)) }, "at entry 300:"},
		"in use":        {func(d folder) { mustOpen(t, d) }, "another process"},
	} {
		t.Run(name, func(t *testing.T) {
			twin, to := clone(t, backup), newFolder(t)
			c.harm(twin)
			_, err := Restore(t.Context(), string(twin), Options{Dir: string(to)})
			if wantRefusal(t, err, c.want); present(vfs.Default, string(to)) {
				t.Error("a refused restore wrote something")
			}
		})
	}
}

func TestABackupEndsWithItsContextOrItsLedgerAndLeavesNoCopy(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	backup := newFolder(t)
	l := duringBackup(t, backup, func(*Ledger) { cancel() })
	advance(t, l, 3)
	if _, err := l.Backup(ctx, string(backup)); !errors.Is(err, context.Canceled) || backup.occupied(vfs.Default) {
		t.Errorf("a cancelled backup gave %v", err)
	}
	advance(t, l, 1)

	l = duringBackup(t, backup, func(l *Ledger) {
		go l.Close()
		<-l.alive.Done()
	})
	_, err := l.Backup(t.Context(), string(backup))
	if must(t, l.Close()); err != nil && (!errors.Is(err, errClosed) || backup.occupied(vfs.Default)) {
		t.Errorf("a backup of a closing ledger gave %v", err)
	}
}

// The key, which is on the real disk, is there at every cut: the worst case.
func TestAPowerCutLeavesNoCopyThatCanSign(t *testing.T) {
	t.Parallel()
	dir, backup := newFolder(t), newFolder(t)
	disk := memoryDisk(t, dir, backup)
	var (
		mu   sync.Mutex
		cuts []vfs.FS
	)
	rng := rand.New(rand.NewPCG(1, 2))
	l, err := openOn(t, dir, watched(disk, func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if strings.HasPrefix(op.Path, string(backup)) {
			cuts = append(cuts, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * (len(cuts) % 2), RNG: rng}))
		}
		return nil
	}))
	must(t, err)
	advance(t, l, 5)
	_, err = l.Backup(t.Context(), string(backup))
	must(t, errors.Join(err, l.Close()))

	opened := 0
	for _, cut := range append(cuts, disk.CrashClone(vfs.CrashCloneCfg{})) {
		var copied *Ledger
		if copied, err = openOn(t, backup, cut); err == nil {
			opened++
			wantSealed(t, copied)
			must(t, errors.Join(readSteps(t, copied), copied.Close()))
		}
	}
	if err != nil || len(cuts)-opened < 50 {
		t.Errorf("%d of %d cuts opened, and the one after the backup gave %v", opened, len(cuts), err)
	}
}
