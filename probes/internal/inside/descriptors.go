//go:build linux

package inside

import "golang.org/x/sys/unix"

type descriptorsReport struct {
	Planted bool
	Foreign int  // open descriptors that an init has no need of
	Channel bool // the scan found the one socket that must be there
}

// Without /proc the only way to list descriptors is to try each number. The
// planted one is tried wherever it is.
const scannedDescriptors = 1024

func observeDescriptors(r Request) descriptorsReport {
	const channel = 3
	var report descriptorsReport
	null := Identify("/dev/null")
	for fd := range max(scannedDescriptors, r.Descriptor+1) {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil {
			continue
		}
		id, kind := FileID{stat.Dev, stat.Ino}, stat.Mode&unix.S_IFMT
		switch {
		case id == r.Sentinel:
			report.Planted = true
		case fd == 0 && id == null:
		case (fd == 1 || fd == 2) && kind == unix.S_IFIFO:
		case fd == channel && kind == unix.S_IFSOCK:
			report.Channel = true
		case fd > channel && belongsToRuntime(fd):
		default:
			report.Foreign++
		}
	}
	return report
}

// belongsToRuntime recognises Go's epoll and eventfd descriptors: they name no
// file, and being close-on-exec they cannot have been inherited.
func belongsToRuntime(fd int) bool {
	var stat unix.Statfs_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC != 0 && unix.Fstatfs(fd, &stat) == nil && stat.Type == unix.ANON_INODE_FS_MAGIC
}
