//go:build linux

package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/wire"
)

type dispatcher func(ctx context.Context, task string, input []byte) ([]byte, error)

// A server takes the launcher's calls, on the first thread.
type server struct {
	channel   *os.File
	shells    *shells
	start     func(task func())
	interrupt func() // of the latest task
	held      *call  // read, and not yet answered
}

type call struct {
	task  string
	input []byte
}

func newServer(channel *os.File) (*server, error) {
	unix.CloseOnExec(wire.ChannelFD)
	// If the parent is dead already, the closed channel says so.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return nil, fmt.Errorf("ask to die with the parent: %w", err)
	}
	// No core dump for a handler on the host, and no /proc/1/mem for a child.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become undumpable: %w", err)
	}
	s := &server{channel: channel, shells: newShells(), start: func(task func()) { go task() }, interrupt: func() {}}
	env, err := wire.ExpectJSON[wire.Environment](channel, wire.KindEnvironment, wire.MaxPayload)
	if err == nil {
		err = adoptEnvironment(env)
	}
	if err != nil {
		return nil, fmt.Errorf("set the environment: %w", err)
	}
	if env.TasksApart {
		if s.start, err = threadApart(); err != nil {
			return nil, fmt.Errorf("keep tasks apart from a terminal: %w", err)
		}
	}
	return s, wire.Write(channel, wire.KindReady, nil)
}

// answerEarly leaves to serve any call that it does not answer.
func (s *server) answerEarly(task string, answer func(input []byte) ([]byte, bool)) error {
	// A launcher that takes longer has other work, and so has this process.
	const patience = 2 // milliseconds
	if s.held == nil && !readable(patience) {
		return nil
	}
	c, err := s.nextCall()
	if err != nil {
		return err
	}
	if c.task == task {
		if output, ok := answer(c.input); ok {
			return reply(s.channel, output, nil)
		}
	}
	s.held = c
	return nil
}

// serve answers calls until the channel closes, and then returns without waiting
// for a task that is running.
func (s *server) serve(dispatch dispatcher) error {
	runtime.GOMAXPROCS(2) // Before, each call on all threads would have woken the second.
	for {
		c, err := s.nextCall()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(context.Background())
		s.interrupt = cancel
		s.shells.allow(true)
		s.start(func() {
			defer cancel()
			output, err := dispatch(ctx, c.task, c.input)
			s.shells.allow(false)
			killLeftovers()
			if err := reply(s.channel, output, err); err != nil {
				exitOn(fmt.Errorf("reply: %w", err))
			}
		})
	}
}

// nextCall sees to the running task, if there is one, until a call comes.
func (s *server) nextCall() (*call, error) {
	if c := s.held; c != nil {
		s.held = nil
		return c, nil
	}
	for {
		reapUntilReadable()
		switch kind, task, passed, err := readFrame(s.channel); {
		case err != nil:
			return nil, fmt.Errorf("wait for a call: %w", err)
		case kind == wire.KindInterrupt:
			s.interrupt()
		case kind == wire.KindTerminal:
			s.shells.start(passed)
		case kind != wire.KindCall:
			return nil, fmt.Errorf("got a frame of kind %d in place of a call", kind)
		default:
			input, err := wire.Expect(s.channel, wire.KindInput, wire.MaxPayload)
			if err != nil {
				return nil, fmt.Errorf("read a task's input: %w", err)
			}
			return &call{string(task), input}, nil
		}
	}
}

// readFrame also returns the descriptors that came with the frame.
func readFrame(channel io.Reader) (kind wire.Kind, payload []byte, passed []int, err error) {
	first, control := make([]byte, 1), make([]byte, unix.CmsgSpace(3*4))
	var n, controlSize int
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		n, controlSize, _, _, err = unix.Recvmsg(wire.ChannelFD, first, control, unix.MSG_CMSG_CLOEXEC)
	}
	if err != nil {
		return 0, nil, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlSize])
	if len(messages) > 0 {
		passed, err = unix.ParseUnixRights(&messages[0])
	}
	if err == nil {
		kind, payload, err = wire.Read(io.MultiReader(bytes.NewReader(first[:n]), channel), wire.MaxPayload)
	}
	return kind, payload, passed, err
}

// reapUntilReadable collects orphans, each of which would count against the process
// limit, until the channel has news. They are the children of this thread, which starts
// only shells, so WNOTHREAD leaves a task's own children to the task.
func reapUntilReadable() {
	// An orphan's SIGCHLD ends the poll, unless it comes just before.
	const atTheLatest = 1000 // milliseconds
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG|unix.WNOTHREAD|unix.WALL, nil); pid > 0 {
			continue
		}
		if readable(atTheLatest) {
			return
		}
	}
}

// readable waits until reading the channel would not block, or for a signal.
func readable(milliseconds int) bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: wire.ChannelFD, Events: unix.POLLIN}}, milliseconds)
	return n > 0 || err != nil && !errors.Is(err, unix.EINTR)
}

// adoptEnvironment removes only the variables that the init is known to start
// with. Clearing them all would hide a leaking backend from the probes.
func adoptEnvironment(env wire.Environment) (err error) {
	for _, name := range env.Unset {
		err = errors.Join(err, os.Unsetenv(name))
	}
	for _, variable := range env.Set {
		name, value, _ := strings.Cut(variable, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// killLeftovers kills and reaps every other process in the sandbox.
func killLeftovers() {
	// For any process but the first of a namespace, -1 would mean all the
	// processes of the user.
	if os.Getpid() != 1 {
		return
	}
	for unix.Kill(-1, unix.SIGKILL) == nil {
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); errors.Is(err, unix.ECHILD) {
			return
		}
	}
}

func reply(channel io.Writer, output []byte, err error) error {
	if err == nil {
		return wire.Write(channel, wire.KindResult, output)
	}
	message := err.Error()
	failure := wire.Failure{Message: message[:min(len(message), wire.MaxMessage)]}
	switch {
	case errors.Is(err, unix.ENOSPC):
		failure.Limit = wire.Disk
	case errors.Is(err, unix.ENOMEM):
		failure.Limit = wire.Memory
	case errors.Is(err, unix.EAGAIN):
		failure.Limit = wire.Processes
	}
	return wire.WriteJSON(channel, wire.KindFailure, failure)
}
