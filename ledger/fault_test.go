package ledger

import (
	"errors"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

var faultStride = flag.Int64("fault-stride", 7, "fail every `n`th change that a recovery makes to the disk")

// memoryDisk holds the stores and heads of ledgers in dirs. Their keys and locks
// stay on the real disk.
func memoryDisk(t testing.TB, dirs ...folder) *vfs.MemFS {
	t.Helper()
	disk := vfs.NewCrashableMem()
	for _, dir := range dirs {
		must(t, disk.MkdirAll(string(dir), 0o700))
		for path := string(dir); path != "/"; {
			path = filepath.Dir(path)
			must(t, syncFolder(disk, path))
		}
	}
	return disk
}

func openOn(t testing.TB, dir folder, disk vfs.FS) (*Ledger, error) {
	return open(t.Context(), Options{Dir: string(dir), NoWait: true}, disk)
}

// watched calls hook before each change to disk, and fails the change if it does.
func watched(disk vfs.FS, hook func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsRead || op.Kind == errorfs.OpLock || op.Kind == errorfs.OpFileClose {
			return nil
		}
		return hook(op)
	}))
}

// workload makes a ledger and runs commands on it, up to the first error.
func workload(t *testing.T, dir folder, disk vfs.FS, acknowledged *atomic.Uint64) error {
	for range 3 {
		l, err := openOn(t, dir, disk)
		if err != nil {
			return err
		}
		if _, err := l.Append(step(l.Size())); err != nil {
			wantStopped(t, l, err)
			return err
		}
		acknowledged.Add(1)
		if err := l.Close(); err != nil {
			return err
		}
	}
	return nil
}

func wantStopped(t *testing.T, l *Ledger, first error) {
	t.Helper()
	_, appendErr := l.Append(Batch{Entries: [][]byte{entry(0)}})
	_, getErr := l.Get("count")
	for _, err := range []error{appendErr, getErr, readSteps(t, l), l.Close()} {
		if err == nil || err.Error() != first.Error() {
			t.Errorf("after %q a later call gave %v", first, err)
		}
	}
}

// wantRecovered wants all acknowledged steps, and at most the one in flight more.
func wantRecovered(t *testing.T, dir folder, disk vfs.FS, acknowledged uint64) {
	t.Helper()
	l, err := openOn(t, dir, disk)
	must(t, err)
	if size := l.Size(); size != acknowledged && size != acknowledged+1 {
		t.Fatalf("recovered %d steps of %d acknowledged", size, acknowledged)
	}
	advance(t, l, 1)
	must(t, errors.Join(readSteps(t, l), l.Close()))
}

// Each change to the disk fails in turn. A failed write is lost. A failed sync
// leaves data stored but reported failed, unless the power goes too.
func TestAFailedWriteStopsTheLedgerAndLosesNothing(t *testing.T) {
	t.Parallel()
	for failAt := int64(1); ; failAt++ {
		dir := newFolder(t)
		disk := memoryDisk(t, dir)
		var changes atomic.Int64
		var acknowledged atomic.Uint64
		err := workload(t, dir, watched(disk, func(errorfs.Op) error {
			if changes.Add(1) == failAt {
				return syscall.ENOSPC
			}
			return nil
		}), &acknowledged)
		if changes.Load() < failAt {
			if err != nil || failAt < 50 {
				t.Fatalf("without a fault, the workload made %d changes and gave %v", changes.Load(), err)
			}
			return
		}
		wantRefusal(t, err, "no space left on device", "free some space")
		if failAt%2 == 0 {
			disk = disk.CrashClone(vfs.CrashCloneCfg{})
		}
		wantRecovered(t, dir, disk, acknowledged.Load())
	}
}

func TestABatchWhoseSyncFailedIsNeverShownButMayBeRecovered(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fails errorfs.OpKind
		want  uint64
	}{
		"lost":                       {errorfs.OpFileWrite, 1},
		"stored but reported failed": {errorfs.OpFileSyncData, 2},
	} {
		t.Run(name, func(t *testing.T) {
			dir := newFolder(t)
			var failing atomic.Bool
			l, err := openOn(t, dir, watched(vfs.Default, func(op errorfs.Op) error {
				if failing.Load() && op.Kind == c.fails {
					return syscall.EIO
				}
				return nil
			}))
			must(t, err)
			advance(t, l, 1)
			failing.Store(true)
			_, err = l.Append(step(1))
			failing.Store(false)
			wantRefusal(t, err, "input/output error", "check that disk")
			if receipt, err := l.Receipt(0); receipt != nil || err == nil || l.Size() != 1 {
				t.Errorf("after the failure the size is %d and the receipt %q", l.Size(), receipt)
			}
			wantStopped(t, l, err)

			l = mustOpen(t, dir)
			if must(t, readSteps(t, l)); l.Size() != c.want {
				t.Errorf("recovered %d steps, want %d", l.Size(), c.want)
			}
		})
	}
}

// Large batches make Pebble rotate its log, flush and compact while it is open.
// On those paths it would panic or retry for ever.
func TestAFailureInTheBackgroundStopsTheLedger(t *testing.T) {
	t.Parallel()
	for _, file := range []string{".log", ".sst", "MANIFEST"} {
		dir := newFolder(t)
		disk := memoryDisk(t, dir)
		var failing atomic.Bool
		l, err := openOn(t, dir, watched(disk, func(op errorfs.Op) error {
			if failing.Load() && strings.Contains(op.Path, file) && (file != ".log" || op.Kind == errorfs.OpCreate) {
				return syscall.ENOSPC
			}
			return nil
		}))
		must(t, err)
		failing.Store(true)
		for err == nil && l.Size() < 500 {
			b := step(l.Size())
			b.Set = append(b.Set, Value{"ballast", make([]byte, 200<<10)})
			_, err = l.Append(b)
		}
		wantRefusal(t, err, "no space left on device")
		wantStopped(t, l, err)
		wantRecovered(t, dir, disk, l.Size())
	}
}

func TestAFailedCompactionLosesNothing(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	disk := memoryDisk(t, dir)
	var steps uint64
	var err error
	for err == nil && steps < 100 {
		// A run's first table comes from its flush, and a second from a compaction.
		var tables atomic.Int32
		var l *Ledger
		l, err = openOn(t, dir, watched(disk, func(op errorfs.Op) error {
			if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") && tables.Add(1) == 2 {
				return syscall.ENOSPC
			}
			return nil
		}))
		if err == nil {
			_, _ = l.Append(step(steps)) // Close repeats its error
			steps, err = l.Size(), l.Close()
		}
	}
	wantRefusal(t, err, "no space left on device")
	wantRecovered(t, dir, disk, steps)
}

func TestAPowerCutLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	disk := memoryDisk(t, dir)
	type cut struct {
		disk         vfs.FS
		acknowledged uint64
	}
	var (
		mu           sync.Mutex
		cuts         []cut
		acknowledged atomic.Uint64
	)
	rng := rand.New(rand.NewPCG(1, 2))
	must(t, workload(t, dir, watched(disk, func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		// Pebble counts on the sync of a new manifest to keep its name too, as it
		// does on ext4, XFS and Btrfs. The simulated disk has to be told.
		if op.Kind == errorfs.OpFileSync && strings.Contains(op.Path, "MANIFEST") {
			if err := syncFolder(disk, dir.store()); err != nil {
				return err
			}
		}
		if n := acknowledged.Load(); n > 0 {
			cuts = append(cuts, cut{disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * (len(cuts) % 2), RNG: rng}), n})
		}
		return nil
	}), &acknowledged))
	if len(cuts) < 20 {
		t.Fatalf("only %d points to cut the power at", len(cuts))
	}
	for _, c := range cuts {
		wantRecovered(t, dir, c.disk, c.acknowledged)
	}
}

func TestNothingIsShownDuringASyncAndWaitingBatchesShareTheNext(t *testing.T) {
	dir := newFolder(t)
	disk := memoryDisk(t, dir)
	synctest.Test(t, func(t *testing.T) {
		var hold atomic.Bool
		var syncs atomic.Int32
		release := make(chan struct{})
		l, err := openOn(t, dir, watched(disk, func(op errorfs.Op) error {
			if hold.Load() && op.Kind == errorfs.OpFileSyncData && syncs.Add(1) == 1 {
				<-release
			}
			return nil
		}))
		must(t, err)
		defer l.Close()
		hold.Store(true)
		var done atomic.Int32
		for n := range uint64(20) {
			go func() {
				if _, err := l.Append(step(n)); err == nil {
					done.Add(1)
				}
			}()
			synctest.Wait()
		}
		readable := l.mu.TryRLock()
		if readable {
			l.mu.RUnlock()
		}
		if readable || done.Load() != 0 || l.Size() != 0 {
			t.Errorf("during the sync: readable %v, %d acknowledged, size %d", readable, done.Load(), l.Size())
		}
		close(release)
		synctest.Wait()
		if done.Load() != 20 || syncs.Load() != 2 {
			t.Errorf("%d batches took %d syncs", done.Load(), syncs.Load())
		}
	})
}

// Each change that the rarer stages of a ledger's life make to the disk fails in
// turn. As nothing is written after a failure, this is also a crash at each point.
func TestAFailureAtAnyPointOfARecoveryCanBeRetried(t *testing.T) {
	t.Parallel()
	w := newWorld(t.TempDir())
	for _, st := range stages {
		if before := w.cloneTo(t, t.TempDir()); !strings.HasSuffix(st.name, "appends") {
			t.Run(st.name, func(t *testing.T) {
				t.Parallel()
				failEachChange(t, before, st)
			})
		}
		must(t, w.run(t, st, vfs.Default))
		w.complete(t, st)
		w.leave(t, st)
	}
}

func failEachChange(t *testing.T, before *world, st stage) {
	for failAt := int64(1); ; failAt += *faultStride {
		w := before.cloneTo(t, t.TempDir())
		var changes atomic.Int64
		err := w.run(t, st, watched(vfs.Default, func(errorfs.Op) error {
			if changes.Add(1) == failAt {
				return syscall.EIO
			}
			return nil
		}))
		if err != nil {
			wantRefusal(t, err, "input/output error", "check that disk")
		} else if !st.settle(t, w) {
			t.Fatalf("the failure of change %d was not reported", failAt)
		}
		w.complete(t, st)
		if changes.Load() < failAt {
			if failAt < 40 {
				t.Errorf("%s made only %d changes", st.name, changes.Load())
			}
			return
		}
	}
}
