//go:build linux

// Package session is the launcher's side of one sandbox, from its start to the
// proof that it is gone.
package session

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/internal/backend"
	"github.com/sequester/sequester/isolation/internal/cgroup"
	"github.com/sequester/sequester/isolation/internal/diagnosis"
	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/wire"
)

// Config describes a sandbox.
type Config struct {
	Plan    layout.Plan
	Backend backend.Backend
	Time    time.Duration
	Output  int64
	Disk    int64     // for messages; the mounts in Plan enforce it
	Printed io.Writer // if set, it gets what the sandbox prints, without limit
}

// A Session is a running sandbox.
type Session struct {
	Landlock     int    // the ABI enforced
	FilterDigest string // hex SHA-256 of the seccomp program

	config  Config
	group   *cgroup.Group // nil where rlimits stand in
	process *backend.Process
	channel *net.UnixConn
	init    *initProcess   // nil until the init has said hello, and for good on its own kernel
	doors   []net.Listener // the door, and then one for each of the plan's ports

	log     backend.Log
	output  *os.File      // what the sandbox prints
	drained chan struct{} // closed when nobody can print any more

	life context.Context // its cause says why the sandbox ended
	end  context.CancelCauseFunc
	turn chan struct{} // held for the length of a call

	interrupt atomic.Pointer[context.CancelFunc] // of the latest call

	task        chan context.Context // holds, while a task runs, a context that ends with it
	hasTerminal atomic.Bool

	gone        chan struct{} // closed after teardown, which sets the fields below
	teardownErr error
	finalEvents cgroup.Events
}

var (
	errClosed = errors.New("the sandbox is closed")
	errDied   = errors.New("the sandbox's init died")
)

// Start returns once the init is confined and waits for calls. On failure nothing
// is left running.
func Start(ctx context.Context, config Config) (*Session, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s := &Session{
		config: config, turn: make(chan struct{}, 1), task: make(chan context.Context, 1), drained: make(chan struct{}), gone: make(chan struct{}),
	}
	s.life, s.end = context.WithCancelCause(ctx)
	timer := time.AfterFunc(config.Time, func() { s.end(s.exceeded(wire.Time)) })
	context.AfterFunc(s.life, func() { timer.Stop() })

	if err := s.spawn(); err != nil {
		s.end(err)
		return nil, errors.Join(s.explain(err), s.removeGroup())
	}
	if err := s.handshake(); err != nil {
		s.end(errDied)
		s.teardown()
		if cause := context.Cause(s.life); !errors.Is(cause, errDied) {
			return nil, errors.Join(cause, s.teardownErr)
		}
		return nil, errors.Join(s.explainEarlyExit(err), s.teardownErr)
	}
	go func() {
		select {
		case <-s.life.Done():
		case <-s.process.Exited():
			s.end(errDied)
		}
		s.teardown()
	}()
	return s, nil
}

func (s *Session) spawn() error {
	spec := s.config.Plan.Spec
	options := backend.Options{Spawn: (*exec.Cmd).Start}
	if group, err := cgroup.New(spec.Hostname, spec.Linux.Resources); err == nil {
		s.group, options.Spawn = group, group.Spawn
	} else {
		// RLIMIT_AS would stop Go and V8, which reserve far more than they use.
		spec.Process.Rlimits = append(spec.Process.Rlimits, layout.Rlimit("RLIMIT_DATA", *spec.Linux.Resources.Memory.Limit))
	}

	var err error
	if s.channel, options.Channel, err = socketPair(); err != nil {
		return err
	}
	defer options.Channel.Close()
	if s.output, options.Output, err = os.Pipe(); err != nil {
		s.channel.Close()
		return err
	}
	defer options.Output.Close()
	if s.process, err = s.config.Backend.Start(spec, options); err != nil {
		s.channel.Close()
		s.output.Close()
		return err
	}
	go s.drain()
	return nil
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "channel"), os.NewFile(uintptr(fds[1]), "channel")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

// drain reads what the sandbox prints until no process has the pipe open.
func (s *Session) drain() {
	defer close(s.drained)
	if s.config.Printed != nil {
		_, _ = io.Copy(s.config.Printed, io.TeeReader(s.output, &s.log)) // a reader that has gone is no reason to stop
		_, _ = io.Copy(&s.log, s.output)
		return
	}
	if _, err := io.CopyN(&s.log, s.output, min(s.config.Output, wire.MaxPayload)+1); err == nil {
		s.end(s.exceeded(wire.Output))
		_, _ = io.Copy(io.Discard, s.output) // ends when the sandbox does
	}
}

func (s *Session) explain(err error) error {
	if known := (*problem.Error)(nil); errors.As(err, &known) {
		return err
	}
	return diagnosis.ThisHost().Explain(s.config.Backend.Name, err.Error())
}

// explainEarlyExit prefers the backend's own words to the broken handshake that
// followed from them.
func (s *Session) explainEarlyExit(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
		err = errors.New(s.log.Summary(s.process.Status()))
	}
	return s.explain(err)
}

// Door returns the listener on the sandbox's loopback.
func (s *Session) Door() net.Listener { return s.doors[0] }

// Port returns the listener on one of the plan's ports, or nil.
func (s *Session) Port(port uint16) net.Listener {
	if i := slices.Index(s.config.Plan.Ports, port); i >= 0 {
		return s.doors[1+i]
	}
	return nil
}

// PID returns the init's process id on the host, or 0 if it has none there.
func (s *Session) PID() int {
	if s.init == nil {
		return 0
	}
	return s.init.pid
}

// CgroupVersion returns "v1", "v2" or "none".
func (s *Session) CgroupVersion() string {
	if s.group == nil {
		return "none"
	}
	return s.group.Version()
}

// CgroupLimits reads back the limits of the init's cgroup.
func (s *Session) CgroupLimits() (memory, processes int64, err error) {
	if s.group == nil {
		return 0, 0, errors.New("the sandbox has no cgroup")
	}
	return s.group.Limits(s.PID())
}

// Close ends the sandbox and reports whether all of it is gone.
func (s *Session) Close() error {
	s.end(errClosed)
	<-s.gone
	return s.teardownErr
}
