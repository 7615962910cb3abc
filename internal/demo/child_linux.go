package demo

import "syscall"

// childAttributes keep a terminal's Ctrl-C for the demo, which then stops its children in
// order, and end them too if it is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
