//go:build linux

package probe

import "golang.org/x/sys/unix"

func judgeDescriptors(e evidence) Finding {
	f := Finding{Name: "descriptors", Proof: "an inheritable descriptor planted outside is closed, and no file or terminal is open"}
	seen := e.inside.Descriptors
	f.require(!seen.Planted, "the planted descriptor came through")
	f.require(seen.Foreign == 0, "%d descriptors are open that should not be", seen.Foreign)
	flags, err := unix.FcntlInt(e.controls.descriptor.Fd(), unix.F_GETFD, 0)
	f.control(err == nil && flags&unix.FD_CLOEXEC == 0, "the planted descriptor is not inheritable outside")
	f.control(seen.Channel, "the scan missed the init's own channel")
	return f
}
