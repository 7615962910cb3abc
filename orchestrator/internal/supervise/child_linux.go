package supervise

import "syscall"

// childAttributes keep a terminal's Ctrl-C for the supervisor, which then stops its
// children in order, and tell them to stop if it is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
