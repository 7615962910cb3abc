//go:build linux

// Package guest is the sandbox's init.
//
// It cannot tell whether the backend isolated it: the probes judge that. So it
// does nothing that would matter if it were running on the host, and passes over
// what a backend failed to provide, which lets the probes name what is missing.
package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/wire"
)

// confinedFlag marks an init that has confined itself and started again.
const confinedFlag = "--sandbox-init-confined"

func isInit() bool {
	return len(os.Args) >= 2 && (os.Args[1] == layout.InitFlag || os.Args[1] == confinedFlag)
}

// The parent-death signal belongs to a thread, and so does confinement until it
// has been spread to the others. Orphans go to the first thread, and only here
// can main be sure to get that one.
func init() {
	if isInit() {
		runtime.LockOSThread()
	}
}

// MainIfInit returns at once, unless this process was started as an init, or by
// one to become a terminal's shell.
func MainIfInit[T ~func(context.Context, []byte) ([]byte, error)](tasks map[string]T) {
	if len(os.Args) == 2 && os.Args[1] == starterFlag {
		becomeShell()
	}
	if !isInit() {
		return
	}
	err := run(func(ctx context.Context, name string, input []byte) ([]byte, error) {
		task, ok := tasks[name]
		if !ok {
			return nil, errors.New("no such task")
		}
		return task(ctx, input)
	})
	fmt.Fprintln(os.Stderr, "sandbox init:", err)
	unix.Exit(1)
}

// run returns only on failure.
func run(dispatch dispatcher) error {
	if family, err := unix.GetsockoptInt(wire.ChannelFD, unix.SOL_SOCKET, unix.SO_DOMAIN); err != nil || family != unix.AF_UNIX {
		return errors.New("started without a channel to its launcher")
	}
	channel := os.NewFile(wire.ChannelFD, "channel")
	if os.Args[1] == layout.InitFlag {
		if err := setUp(channel); err != nil {
			return err
		}
	}
	return serve(channel, dispatch)
}

func setUp(channel *os.File) error {
	if err := closeInherited(); err != nil {
		return err
	}
	setup, err := wire.ExpectJSON[wire.Setup](channel, wire.KindSetup, wire.MaxPayload)
	if err != nil {
		return fmt.Errorf("read the set-up: %w", err)
	}
	if setup.BuildRoot {
		if err := furnish(setup.Spec); err != nil {
			return err
		}
	}
	if setup.SettleProc {
		if err := settleProc(setup.Spec); err != nil {
			return err
		}
	}
	executable, err := exec.LookPath(os.Args[0])
	if err != nil {
		return err
	}
	if err := silenceStdin(); err != nil {
		return err
	}
	doors, err := openDoors(setup.Ports)
	if err != nil {
		return fmt.Errorf("open the door: %w", err)
	}

	threads := reachableThreads()
	abi, err := confine(threads, setup, executable)
	if err != nil {
		return err
	}
	if err := greet(channel, wire.Hello{Landlock: abi}, doors, setup.OwnKernel); err != nil {
		return fmt.Errorf("greet the launcher: %w", err)
	}

	// Starting again leaves only this thread. It also makes /proc/self/exe lead
	// to the read-only mount, where it led to the host's own.
	hostExeReachable := setup.BuildRoot && layout.HasProc(setup.Spec)
	if threads == thisThread || hostExeReachable {
		return fmt.Errorf("start again: %w", unix.Exec(executable, []string{os.Args[0], confinedFlag}, os.Environ()))
	}
	return nil
}
