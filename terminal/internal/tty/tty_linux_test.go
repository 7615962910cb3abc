package tty

import (
	"errors"
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/testkit/pty"
)

func TestTheTerminalIsRawAgainAfterAStop(t *testing.T) {
	_, path := pty.Open(t)
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	taken, err := Take(file, file)
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Restore() //nolint:errcheck // Another test is about that.
	if err := errors.Join(unix.IoctlSetTermios(int(file.Fd()), unix.TCSETS, &unix.Termios{Lflag: unix.ICANON}), unix.Kill(os.Getpid(), unix.SIGCONT)); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); ; runtime.Gosched() {
		modes, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
		if err != nil || time.Now().After(deadline) {
			t.Fatalf("the modes are %+v: %v", modes, err)
		} else if modes.Lflag&unix.ICANON == 0 {
			return
		}
	}
}

func TestRestoreDiscardsWhatWasTypedForTheSandbox(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keyboard, path := pty.Open(t)
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	defer file.Close()
	taken, err := Take(file, file)
	must(err)
	_, err = keyboard.WriteString("meant for the sandbox\n")
	must(err)
	unread := func(wait int) bool {
		for {
			if n, err := unix.Poll([]unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}, wait); err == nil {
				return n > 0
			}
		}
	}
	if !unread(60_000) {
		t.Fatal("the keys did not arrive")
	}
	if must(taken.Restore()); unread(0) {
		t.Error("the keys are left for the next program")
	}
}
