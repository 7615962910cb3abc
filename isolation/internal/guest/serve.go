//go:build linux

package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/wire"
)

type dispatcher func(ctx context.Context, task string, input []byte) ([]byte, error)

// serve answers calls until the channel closes, and then returns without waiting
// for a task that is running.
func serve(channel *os.File, dispatch dispatcher) error {
	unix.CloseOnExec(wire.ChannelFD)
	// If the parent is dead already, the closed channel says so.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return fmt.Errorf("ask to die with the parent: %w", err)
	}
	// No core dump for a handler on the host, and no /proc/1/mem for a child.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("become undumpable: %w", err)
	}
	shells := newShells()
	env, err := wire.ExpectJSON[wire.Environment](channel, wire.KindEnvironment, wire.MaxPayload)
	if err == nil {
		err = adoptEnvironment(env)
	}
	if err != nil {
		return fmt.Errorf("set the environment: %w", err)
	}
	start := func(task func()) { go task() }
	if env.TasksApart {
		if start, err = threadApart(); err != nil {
			return fmt.Errorf("keep tasks apart from a terminal: %w", err)
		}
	}
	if err := wire.Write(channel, wire.KindReady, nil); err != nil {
		return err
	}
	interrupt := func() {}
	for {
		reapUntilReadable()
		kind, task, passed, err := readFrame(channel)
		switch {
		case err != nil:
			return fmt.Errorf("wait for a call: %w", err)
		case kind == wire.KindInterrupt:
			interrupt()
			continue
		case kind == wire.KindTerminal:
			shells.start(passed)
			continue
		case kind != wire.KindCall:
			return fmt.Errorf("got a frame of kind %d in place of a call", kind)
		}
		input, err := wire.Expect(channel, wire.KindInput, wire.MaxPayload)
		if err != nil {
			return fmt.Errorf("read a task's input: %w", err)
		}
		ctx, cancel := context.WithCancel(context.Background())
		interrupt = cancel
		shells.allow(true)
		start(func() {
			defer cancel()
			output, err := dispatch(ctx, string(task), input)
			shells.allow(false)
			killLeftovers()
			if err := reply(channel, output, err); err != nil {
				fmt.Fprintln(os.Stderr, "sandbox init: reply:", err)
				unix.Exit(1)
			}
		})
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
		n, err := unix.Poll([]unix.PollFd{{Fd: wire.ChannelFD, Events: unix.POLLIN}}, atTheLatest)
		if n > 0 || err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
	}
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
