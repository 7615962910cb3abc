// Package pty gives a test a pseudo-terminal, to stand in for a serial cable or a person's terminal.
package pty

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Open returns the device's end of a new cable, and the path of the host's
// end, which any number of programs may open in turn.
func Open(t testing.TB) (device *os.File, path string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("make a pseudo-terminal: %v", err)
		}
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	must(err)
	device = os.NewFile(uintptr(fd), "/dev/ptmx")
	t.Cleanup(func() { device.Close() })
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(err)
	path = fmt.Sprintf("/dev/pts/%d", number)

	// The device's end fails to read whenever nobody holds the other.
	held, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { held.Close() })
	_, err = term.MakeRaw(int(held.Fd()))
	must(err)
	return device, path
}
