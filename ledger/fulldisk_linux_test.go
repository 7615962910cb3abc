package ledger

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const smallDiskVariable = "LEDGER_TEST_SMALL_DISK"

// onSmallDisk runs the calling test again in namespaces of its own. There it
// returns a new tmpfs, and here "".
func onSmallDisk(t *testing.T) string {
	if dir := os.Getenv(smallDiskVariable); dir != "" {
		must(t, syscall.Mount("small", dir, "tmpfs", 0, "size=1m"))
		return dir
	}
	self, err := os.Executable()
	must(t, err)
	child := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	child.Env = []string{smallDiskVariable + "=" + t.TempDir(), "TMPDIR=" + t.TempDir()}
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := child.CombinedOutput()
	if child.ProcessState == nil && os.Getenv("CI") != "true" {
		t.Skipf("no user namespace: %v", err)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return ""
}

// fill takes up all of a disk but for some pages, until release is called.
func fill(t *testing.T, disk string, freePages int) (release func()) {
	path := filepath.Join(disk, "ballast")
	if err := os.WriteFile(path, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	info, err := os.Stat(path)
	must(t, err)
	must(t, os.Truncate(path, info.Size()-int64(freePages*os.Getpagesize())))
	return func() { must(t, os.Remove(path)) }
}

// Each stage of a ledger's life gets no free page, then one, and so on, until it fits.
func TestAReallyFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	disk := onSmallDisk(t)
	if disk == "" {
		return
	}
	w := newWorld(t.TempDir())
	for _, st := range stages {
		for free := 0; ; free++ {
			cramped := w.cloneTo(t, filepath.Join(disk, "site"))
			release := fill(t, disk, free)
			err := cramped.run(t, st, vfs.Default)
			release()
			cramped.complete(t, st)
			must(t, os.RemoveAll(string(cramped.site)))
			if err == nil && free == 0 {
				t.Errorf("%s needed no space", st.name)
			}
			if err == nil {
				break
			}
			wantRefusal(t, err, "no space left on device", "free some space")
		}
		must(t, w.run(t, st, vfs.Default))
		w.complete(t, st)
		w.leave(t, st)
	}
}

func TestAnotherDiskTakesABackupButNoRetiredLedger(t *testing.T) {
	t.Parallel()
	disk := onSmallDisk(t)
	if disk == "" {
		return
	}
	dir, backup := newFolder(t), filepath.Join(disk, "backup")
	l := mustOpen(t, dir)
	advance(t, l, 3)
	release := fill(t, disk, 2)
	_, err := l.Backup(t.Context(), backup)
	wantRefusal(t, err, "cannot copy the ledger", "free some space")
	advance(t, l, 1) // a full backup disk does not stop the ledger
	release()
	_, err = l.Backup(t.Context(), backup)
	must(t, errors.Join(err, l.Close()))

	_, err = Succeed(t.Context(), Options{Dir: string(dir)}, filepath.Join(disk, "retired"), successionEntry)
	wantRefusal(t, err, "not on the same file system")
	wantRecovered(t, dir, vfs.Default, 4)

	must(t, syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	if size, err := Restore(t.Context(), backup, Options{Dir: string(newFolder(t))}); size != 4 || err != nil {
		t.Errorf("restoring from a read-only disk gave %d, %v", size, err)
	}
}
