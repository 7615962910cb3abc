package git

import (
	"os"

	"golang.org/x/sys/unix"
)

// widen lets git write further ahead of its reader. A failure only costs time.
func widen(pipe *os.File) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) })
	}
}
