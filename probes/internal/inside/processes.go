//go:build linux

package inside

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

type processesReport struct {
	First      bool // this is process 1, and its parent is out of sight
	HostUnseen bool
	Alone      bool
	Listed     int // processes in /proc
}

// observeProcesses uses signal 0, which is never delivered.
func observeProcesses(r Request) processesReport {
	// In a container the launcher's id can be as low as that of a thread here.
	ownThread := unix.Tgkill(os.Getpid(), r.HostPID, 0) == nil
	return processesReport{
		First:      os.Getpid() == 1 && os.Getppid() == 0,
		HostUnseen: ownThread || errnoOf(unix.Kill(r.HostPID, 0)) == unix.ESRCH,
		Alone:      errnoOf(unix.Kill(-1, 0)) == unix.ESRCH,
		Listed:     len(visiblePIDs()),
	}
}

func visiblePIDs() []string {
	names, _ := List("/proc")
	return slices.DeleteFunc(names, func(name string) bool { return name[0] < '0' || name[0] > '9' })
}

func hasName(identity string) bool {
	var system unix.Utsname
	return unix.Uname(&system) == nil && unix.ByteSliceToString(system.Nodename[:]) == identity
}
