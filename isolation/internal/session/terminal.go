//go:build linux

package session

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/wire"
)

const openTimeout = 5 * time.Second

// A Terminal is the master of a PTY whose slave is in the sandbox.
type Terminal struct {
	master *os.File
	// lifeline hangs up before a shell dies of its task's end, whose reply comes only after.
	lifeline *os.File
	sandbox  context.Context
	end      context.CancelFunc
	done     chan struct{} // closed after the sweep, which sets err
	err      error
}

// OpenTerminal starts shell beside the running task.
func (s *Session) OpenTerminal(ctx context.Context, shell wire.Shell, rows, cols uint16) (*Terminal, error) {
	if err := s.checkTerminal(); err != nil {
		return nil, err
	}
	if !s.hasTerminal.CompareAndSwap(false, true) {
		return nil, problem.Refused("the sandbox has a terminal already").Hint("close that one first")
	}
	master, slave, err := openPTY(rows, cols)
	if err != nil {
		s.hasTerminal.Store(false)
		return nil, fmt.Errorf("open a PTY: %w", err)
	}
	life, end := context.WithCancel(s.life)
	t := &Terminal{master: master, sandbox: s.life, end: end, done: make(chan struct{})}
	task, err := s.startShell(ctx, t, shell, slave)
	go func() {
		defer close(t.done)
		<-life.Done()
		t.err = s.endTerminal()
		s.hasTerminal.Store(false)
	}()
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	context.AfterFunc(task, end)
	go func() {
		defer end()
		awaitLeader(life, master)
	}()
	return t, nil
}

func (s *Session) checkTerminal() error {
	switch {
	case !s.config.Plan.Terminal || s.init == nil:
		return problem.Refused("this sandbox allows no terminal")
	case s.life.Err() != nil:
		return problem.Refused("the sandbox has ended")
	case s.Landlock == 0 && layout.HasProc(s.config.Plan.Spec.Mounts):
		return problem.Refused("without Landlock, the agent could read a terminal through /proc").Hint("use a kernel with Landlock enabled")
	}
	if _, err := s.init.children(); err != nil {
		return problem.Refused("a terminal's processes could not be found again: %w", err).Hint("use a kernel with CONFIG_PROC_CHILDREN")
	}
	if marked, err := isMarked(s.init.pid); err != nil || marked {
		return problem.Refused("a terminal's processes could not be told from the agent's").Hint("start Sequester with a `ulimit -Hx` above 0")
	}
	return nil
}

// startShell closes slave, and gives t its lifeline. It returns a context that ends with
// the running task.
func (s *Session) startShell(ctx context.Context, t *Terminal, shell wire.Shell, slave *os.File) (context.Context, error) {
	defer slave.Close()
	lifeline, held, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer held.Close()
	t.lifeline = lifeline
	ctx, cancel := context.WithTimeoutCause(ctx, openTimeout, fmt.Errorf("no answer in %v", openTimeout))
	defer cancel()
	starter, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer starter.Close()
	defer context.AfterFunc(ctx, func() { starter.Close() })()
	task, err := s.sendTerminal(ctx, slave, theirs, held)
	theirs.Close()
	if err != nil {
		return nil, err
	}
	if err := awaitShell(starter, shell); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, problem.Refused("the shell did not start: %w", err)
	}
	return task, nil
}

func (s *Session) sendTerminal(ctx context.Context, slave, channel, lifeline *os.File) (task context.Context, err error) {
	select {
	case task = <-s.task:
		defer func() { s.task <- task }()
	case <-s.life.Done():
		return nil, problem.Refused("the sandbox has ended")
	case <-ctx.Done():
		return nil, problem.Refused("nothing is running in the sandbox")
	}
	var frame bytes.Buffer
	if err := wire.Write(&frame, wire.KindTerminal, nil); err != nil {
		return nil, err
	}
	_, _, err = s.channel.WriteMsgUnix(frame.Bytes(), unix.UnixRights(int(slave.Fd()), int(channel.Fd()), int(lifeline.Fd())), nil)
	return task, err
}

func awaitShell(starter *net.UnixConn, shell wire.Shell) error {
	err := wire.WriteJSON(starter, wire.KindShell, shell)
	if err == nil {
		_, err = wire.Expect(starter, wire.KindReady, 0)
	}
	if err != nil {
		return errors.New("the task has ended, or the sandbox is at one of its limits")
	}
	payload, err := wire.Expect(starter, wire.KindFailure, 0)
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	var failure wire.Failure
	if err := json.Unmarshal(payload, &failure); err != nil {
		return err
	}
	return fmt.Errorf("%.200q", failure.Message)
}

// endTerminal ends the terminal's processes, with the sandbox if need be.
func (s *Session) endTerminal() error {
	err := s.init.sweep(s.life)
	if err == nil {
		return nil
	}
	if s.life.Err() != nil || errors.Is(err, os.ErrProcessDone) {
		s.end(errDied)
		return s.Close()
	}
	err = fmt.Errorf("the sandbox was ended, as its terminal's processes were not seen to go: %w", err)
	s.end(err)
	return errors.Join(err, s.Close())
}

// Read returns io.EOF once no process has the slave, or after Close. If the task or the
// sandbox ended first, it returns io.ErrUnexpectedEOF.
func (t *Terminal) Read(p []byte) (int, error) {
	n, err := t.master.Read(p)
	switch {
	case errors.Is(err, unix.EIO) && t.lostItsTask():
		err = io.ErrUnexpectedEOF
	case errors.Is(err, unix.EIO), errors.Is(err, os.ErrClosed):
		err = io.EOF
	}
	return n, err
}

func (t *Terminal) lostItsTask() (lost bool) {
	_ = control(t.lifeline, func(fd int) error { // fails only after Close
		lost = hasExited(fd)
		return nil
	})
	return lost || t.sandbox.Err() != nil
}

func (t *Terminal) Write(p []byte) (int, error) { return t.master.Write(p) }

// Resize sets the size of the PTY.
func (t *Terminal) Resize(rows, cols uint16) error { return resize(t.master, rows, cols) }

// Done is closed when the terminal has ended.
func (t *Terminal) Done() <-chan struct{} { return t.done }

// Close hangs up, and reports whether the terminal's processes are gone.
func (t *Terminal) Close() error {
	t.master.Close()
	t.lifeline.Close()
	t.end()
	<-t.done
	return t.err
}
