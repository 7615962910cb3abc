// Package tty lends the user's terminal to an untrusted program, and takes it back.
package tty

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/sequester/sequester/internal/problem"
)

// ErrLeft means that the user typed the [Escape].
var ErrLeft = errors.New("you left")

// TTY is the user's terminal, in raw mode until Restore.
type TTY struct {
	in, out *os.File
	before  *term.State
	keys    keys
	// Resized gets a value when the size has changed.
	Resized chan os.Signal

	stopResuming func()

	mu       sync.Mutex
	screen   screen
	restored bool
}

// Check fails unless Take could work.
func Check(in, out *os.File) error {
	if !term.IsTerminal(int(in.Fd())) || !term.IsTerminal(int(out.Fd())) {
		return problem.Input("standard input and output must be a terminal").Hint("over ssh, use ssh -t; the grant is not spent")
	}
	return nil
}

// Take puts the terminal in raw mode.
func Take(in, out *os.File) (*TTY, error) {
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return nil, fmt.Errorf("put the terminal in raw mode: %w", err)
	}
	t := &TTY{in: in, out: out, before: before, Resized: make(chan os.Signal, 1)}
	// A stop would leave the user's shell a raw terminal, so it counts as a resize.
	signal.Notify(t.Resized, syscall.SIGWINCH, syscall.SIGTSTP)
	t.stopResuming = t.resumeRaw()
	return t, nil
}

// resumeRaw mends the modes after a stop that could not be caught, during which the user's
// shell will have set its own.
func (t *TTY) resumeRaw() (stop func()) {
	continued, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(continued, syscall.SIGCONT)
	go func() {
		defer close(done)
		for range continued {
			_, _ = term.MakeRaw(int(t.in.Fd())) // If the terminal is gone, a read says so.
		}
	}()
	return sync.OnceFunc(func() {
		signal.Stop(continued)
		close(continued)
		<-done
	})
}

// Size is at least 1 and at most limit each way.
func (t *TTY) Size(limit int) (rows, cols int) {
	cols, rows, err := term.GetSize(int(t.out.Fd()))
	if err != nil {
		rows, cols = 0, 0
	}
	return min(cmp.Or(rows, 24), limit), min(cmp.Or(cols, 80), limit)
}

// Typed waits for keys. Nothing interrupts it, and only one goroutine may call it.
func (t *TTY) Typed() ([]byte, error) {
	var buffer [4096]byte
	n, err := t.in.Read(buffer[:])
	send, leave := t.keys.filter(buffer[:n])
	if leave {
		return nil, ErrLeft
	}
	return send, err
}

// Show writes what is safe of untrusted output, and nothing after Restore.
func (t *TTY) Show(data []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.restored {
		return nil
	}
	_, err := t.out.Write(t.screen.filter(nil, data))
	return err
}

// Restore sets back the terminal's modes, and discards unread input: that was meant for
// the sandbox, and must not reach the user's own shell.
func (t *TTY) Restore() error {
	defer signal.Stop(t.Resized)
	t.stopResuming()
	// This comes first, as a write can block.
	modes := term.Restore(int(t.in.Fd()), t.before)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.restored = true
	_, err := t.out.WriteString(t.screen.undo())
	return errors.Join(modes, err, discardInput(int(t.in.Fd())))
}
