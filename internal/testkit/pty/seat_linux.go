package pty

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Seat is a person's terminal of 24 by 80, in which one command runs.
type Seat struct {
	t           testing.TB
	cmd         *exec.Cmd
	person, tty *os.File
	modes       unix.Termios
	shown       []byte
	awaited     int // how much of shown is before the end of the last Await
}

// Sit starts cmd as a shell would start it.
func Sit(t testing.TB, cmd *exec.Cmd) *Seat {
	t.Helper()
	person, path := Open(t)
	tty, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	s := &Seat{t: t, cmd: cmd, person: person, tty: tty}
	s.must(err)
	t.Cleanup(func() { tty.Close() })
	s.modes = s.currentModes()
	s.modes.Iflag |= unix.ICRNL
	s.modes.Oflag |= unix.OPOST
	s.modes.Lflag |= unix.ECHO | unix.ICANON | unix.ISIG
	s.must(unix.IoctlSetTermios(int(tty.Fd()), unix.TCSETS, &s.modes))
	s.Resize(24, 80)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = tty, tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	s.must(cmd.Start())
	return s
}

func (s *Seat) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v: %v\nthe terminal shows %q", s.cmd.Args, err, s.shown[max(len(s.shown)-2000, 0):])
	}
}

func (s *Seat) currentModes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(s.tty.Fd()), unix.TCGETS)
	s.must(err)
	return *modes
}

// Type presses keys.
func (s *Seat) Type(keys string) {
	s.t.Helper()
	_, err := s.person.WriteString(keys)
	s.must(err)
}

// Resize changes the window.
func (s *Seat) Resize(rows, cols uint16) {
	s.t.Helper()
	s.must(unix.IoctlSetWinsize(int(s.tty.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: cols}))
}

// Signal signals the command.
func (s *Seat) Signal(signal os.Signal) { s.must(s.cmd.Process.Signal(signal)) }

// Await waits for the next of any of the texts, and returns what was shown since the last
// Await, up to its end.
func (s *Seat) Await(texts ...string) string {
	s.t.Helper()
	s.must(s.person.SetReadDeadline(time.Now().Add(time.Minute)))
	for buffer := make([]byte, 64<<10); ; {
		for _, text := range texts {
			if at := bytes.Index(s.shown[s.awaited:], []byte(text)); at >= 0 {
				from := s.awaited
				s.awaited += at + len(text)
				return string(s.shown[from:s.awaited])
			}
		}
		n, err := s.person.Read(buffer)
		if s.shown = append(s.shown, buffer[:n]...); err != nil {
			s.t.Logf("awaiting %q", texts)
			s.must(err)
		}
	}
}

// Exits demands an exit code, and that the terminal's modes be as they were. It returns
// what was shown since the last Await.
func (s *Seat) Exits(code int) string {
	s.t.Helper()
	const mark = "[the command has ended]"
	go func() {
		_ = s.cmd.Wait()
		_, _ = s.tty.WriteString(mark) // Await fails without it.
	}()
	rest := s.Await(mark)
	if got := s.cmd.ProcessState.ExitCode(); got != code {
		s.t.Fatalf("%v exited %d, want %d: %q", s.cmd.Args, got, code, rest)
	}
	if modes := s.currentModes(); modes != s.modes {
		s.t.Errorf("%v left the terminal as %+v, not %+v", s.cmd.Args, modes, s.modes)
	}
	return rest
}
