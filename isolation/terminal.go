package isolation

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/userland"
	"github.com/sequester/sequester/isolation/internal/wire"
)

// TerminalOptions says what a terminal is like, and what runs in it.
type TerminalOptions struct {
	Rows, Cols uint16 // 24 and 80 if zero
	Term       string // the value of TERM; xterm if empty
	// Bash is the path of bash in the sandbox. If it is empty, bash is looked for in
	// /bin and /usr/bin, and /bin/sh runs where there is none.
	Bash string
	Env  []string // NAME=value, over the Boundary's
}

// A Terminal is the master of a PTY on which a shell runs in a sandbox. Its methods
// are safe for concurrent use. What is read from it is untrusted.
type Terminal struct{ pty terminal }

// terminal is the part of a Terminal that only Linux can provide.
type terminal interface {
	io.ReadWriteCloser
	Resize(rows, cols uint16) error
	Done() <-chan struct{}
}

// OpenTerminal has the init start a shell beside the running task, confined like the
// task's own programs. The Boundary must allow it, and a sandbox has one terminal at a
// time. If no task is running, it waits a few seconds for one. ctx bounds only the
// opening. The caller must Close the terminal.
func (s *Sandbox) OpenTerminal(ctx context.Context, opts TerminalOptions) (*Terminal, error) {
	const maxTerm, termLetters = 64, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._"
	if len(opts.Term) > maxTerm || strings.Trim(opts.Term, termLetters) != "" {
		return nil, problem.Input("TERM is not the name of a kind of terminal").Hint("set it to one such as xterm-256color")
	}
	// HOME is the task's. Through a start-up file there it could type into the terminal,
	// and through a history file read what was typed.
	own := []string{"TERM=" + cmp.Or(opts.Term, "xterm"), "HISTFILE=", "INPUTRC=/dev/null", "ENV="}
	bash := func(path string) []string { return []string{path, "--norc", "--noprofile", "-i"} }
	shell := wire.Shell{
		Commands: [][]string{bash("/bin/bash"), bash("/usr/bin/bash"), {"/bin/sh", "-i"}},
		Env:      userland.WithDefaults(own, slices.Concat(opts.Env, s.declared.Env)...),
	}
	if opts.Bash != "" {
		shell.Commands = [][]string{bash(opts.Bash)}
	}
	pty, err := s.openTerminal(ctx, shell, cmp.Or(opts.Rows, 24), cmp.Or(opts.Cols, 80))
	if err != nil {
		return nil, err
	}
	return &Terminal{pty}, nil
}

// Read returns what the terminal shows. Once it has ended, the rest of that is
// followed by io.EOF, or by io.ErrUnexpectedEOF if the task or the sandbox ended first.
func (t *Terminal) Read(p []byte) (int, error) { return t.pty.Read(p) }

// Write types p. It blocks while the terminal's input is full, at most until Close.
func (t *Terminal) Write(p []byte) (int, error) { return t.pty.Write(p) }

// Resize sets the terminal's size, and signals its foreground job.
func (t *Terminal) Resize(rows, cols uint16) error { return t.pty.Resize(rows, cols) }

// Done is closed when the terminal has ended: by Close, or with its shell, the task or
// the sandbox. Output may remain to be read.
func (t *Terminal) Done() <-chan struct{} { return t.pty.Done() }

// Close hangs up, and kills every process that descends from the shell. It returns nil
// only when they have been seen to go. If that takes over a second, it ends the whole
// sandbox and says so. It gives the same answer each time.
func (t *Terminal) Close() error { return t.pty.Close() }
