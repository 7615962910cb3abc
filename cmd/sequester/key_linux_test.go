package main

import (
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/testkit/pty"
)

func TestKeyIsTypedUnseenAndTheEchoComesBack(t *testing.T) {
	w := newWorld(t)
	keyboard, path := pty.Open(t)
	terminal, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	w.must(err)
	defer terminal.Close()
	modes := func() *unix.Termios {
		modes, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
		w.must(err)
		return modes
	}
	echoing := modes()
	echoing.Lflag |= unix.ECHO
	w.must(unix.IoctlSetTermios(int(terminal.Fd()), unix.TCSETS, echoing))

	for code, answer := range map[int]func(*process) error{
		3: func(p *process) error { return p.Process.Signal(os.Interrupt) },
		0: func(*process) error {
			_, err := keyboard.WriteString(storedKey + "\n")
			return err
		},
	} {
		p := &process{Cmd: exec.CommandContext(w.Context(), "sequester", "key", "add", "anthropic"), w: w}
		p.Dir, p.Env, p.Stdin, p.Stdout, p.Stderr = w.repo.Dir, w.env, terminal, &p.stdout, &p.stderr
		w.must(p.Start())
		w.eventually("the echo is off", func() bool { return modes().Lflag&unix.ECHO == 0 })
		w.must(answer(p))
		if p.exits(code); modes().Lflag&unix.ECHO == 0 {
			t.Errorf("after exit %d the echo is still off", code)
		}
	}
	w.wantIn(w.run(0, "key", "list"), "stored")
}
