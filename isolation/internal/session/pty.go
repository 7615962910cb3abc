//go:build linux

package session

import (
	"context"
	"os"

	"golang.org/x/sys/unix"
)

// openPTY makes a PTY of the host's, so that the sandbox needs no devpts.
func openPTY(rows, cols uint16) (master, slave *os.File, err error) {
	if master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	err = control(master, func(fd int) error {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err != nil {
			return err
		}
		modes.Iflag |= unix.IUTF8
		if err := unix.IoctlSetTermios(fd, unix.TCSETS, modes); err != nil {
			return err
		}
		if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
			return err
		}
		peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
		if errno != 0 {
			return errno
		}
		slave = os.NewFile(peer, "terminal")
		return slave.Chmod(0) // nobody has a reason to open it by name
	})
	if err == nil {
		err = resize(master, rows, cols)
	}
	if err != nil {
		master.Close()
		slave.Close()
		return nil, nil, err
	}
	return master, slave, nil
}

func resize(master *os.File, rows, cols uint16) error {
	return control(master, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: cols})
	})
}

// awaitLeader returns when ctx ends, or the process that leads the PTY's session. The
// PTY itself stays open for as long as any background job has it.
func awaitLeader(ctx context.Context, master *os.File) {
	var pidfd int
	err := control(master, func(fd int) error {
		leader, err := unix.IoctlGetUint32(fd, unix.TIOCGSID)
		if err == nil {
			pidfd, err = unix.PidfdOpen(int(leader), unix.PIDFD_NONBLOCK)
		}
		return err
	})
	if err != nil {
		return
	}
	leader := os.NewFile(uintptr(pidfd), "shell")
	defer leader.Close()
	defer context.AfterFunc(ctx, func() { leader.Close() })()
	if raw, err := leader.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool { return hasExited(int(fd)) }) // fails when ctx ends
	}
}

// control lends f the descriptor, which file.Fd would make a blocking one.
func control(file *os.File, f func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = f(int(fd)) }); closed != nil {
		return closed
	}
	return err
}
