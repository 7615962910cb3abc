package natscluster

import "syscall"

// diesWithParent ends a server whose test has timed out, and so runs no cleanup.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
