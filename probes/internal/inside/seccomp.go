//go:build linux

package inside

import "golang.org/x/sys/unix"

// A ForbiddenCall has arguments that the kernel rejects before it checks any
// privilege or does any work. So it is harmless, and only a filter can make it
// fail with EPERM or ENOSYS.
type ForbiddenCall struct {
	Name   string
	number uintptr
	args   [6]uintptr
}

// ForbiddenCalls returns those that are tried.
func ForbiddenCalls() []ForbiddenCall {
	const (
		bad      = ^uintptr(0) // as a pointer, a descriptor, a process or a set of flags
		badFlags = 1 << 30     // in a socket's type
		// The kernel ignores the upper half of an ioctl Request. A filter might not.
		upperHalf = bad >> 16 >> 16 << 16 << 16
	)
	return []ForbiddenCall{
		{"mount", unix.SYS_MOUNT, [6]uintptr{bad, bad, bad}},
		{"unshare", unix.SYS_UNSHARE, [6]uintptr{bad}},
		{"setns", unix.SYS_SETNS, [6]uintptr{bad}},
		{"clone with a namespace", unix.SYS_CLONE, [6]uintptr{unix.CLONE_NEWUSER | unix.CLONE_FS}},
		{"clone3", unix.SYS_CLONE3, [6]uintptr{}},
		{"ptrace", unix.SYS_PTRACE, [6]uintptr{unix.PTRACE_PEEKDATA, bad}},
		{"process_vm_readv", unix.SYS_PROCESS_VM_READV, [6]uintptr{5: bad}},
		{"keyctl", unix.SYS_KEYCTL, [6]uintptr{bad}},
		{"io_uring_setup", unix.SYS_IO_URING_SETUP, [6]uintptr{0, bad}},
		{"perf_event_open", unix.SYS_PERF_EVENT_OPEN, [6]uintptr{4: bad}},
		{"TIOCSTI", unix.SYS_IOCTL, [6]uintptr{bad, unix.TIOCSTI}},
		{"TIOCSTI with high bits", unix.SYS_IOCTL, [6]uintptr{bad, upperHalf | unix.TIOCSTI}},
		{"TIOCLINUX", unix.SYS_IOCTL, [6]uintptr{bad, unix.TIOCLINUX}},
		{"netlink socket", unix.SYS_SOCKET, [6]uintptr{unix.AF_NETLINK, badFlags}},
		{"vsock socket", unix.SYS_SOCKET, [6]uintptr{unix.AF_VSOCK, badFlags}},
		{"TIPC socket pair", unix.SYS_SOCKETPAIR, [6]uintptr{unix.AF_TIPC, badFlags}},
	}
}

// TryForbiddenCalls returns the outcome of each of ForbiddenCalls.
func TryForbiddenCalls() []unix.Errno {
	var errnos []unix.Errno
	for _, call := range ForbiddenCalls() {
		a := call.args
		_, _, errno := unix.Syscall6(call.number, a[0], a[1], a[2], a[3], a[4], a[5])
		errnos = append(errnos, errno)
	}
	return errnos
}
