//go:build linux

// Package guest is the sandbox's init.
//
// It cannot tell whether the backend isolated it: the probes judge that. So it
// does nothing that would matter if it were running on the host, and passes over
// what a backend failed to provide, which lets the probes name what is missing.
//
// It must keep to the imports that package early allows.
package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"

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

// started is set by whichever of Answer and MainIfInit comes first.
var started *server

// start returns nil, unless this process was started as an init. It never returns in
// one that an init started to become a terminal's shell.
func start() *server {
	if len(os.Args) == 2 && os.Args[1] == starterFlag {
		becomeShell()
	}
	if started == nil && isInit() {
		var err error
		started, err = open()
		exitOn(err)
	}
	return started
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox init:", err)
		unix.Exit(1)
	}
}

// Answer is early.Answer.
func Answer(task string, answer func(input []byte) (output []byte, ok bool)) {
	if s := start(); s != nil {
		exitOn(s.answerEarly(task, answer))
	}
}

// MainIfInit returns at once, unless this process was started as an init, or by
// one to become a terminal's shell.
func MainIfInit[T ~func(context.Context, []byte) ([]byte, error)](tasks map[string]T) {
	s := start()
	if s == nil {
		return
	}
	exitOn(s.serve(func(ctx context.Context, name string, input []byte) ([]byte, error) {
		task, ok := tasks[name]
		if !ok {
			return nil, errors.New("no such task")
		}
		return task(ctx, input)
	}))
}

// open returns once this process is confined, and has told its launcher so.
func open() (*server, error) {
	if family, err := unix.GetsockoptInt(wire.ChannelFD, unix.SOL_SOCKET, unix.SO_DOMAIN); err != nil || family != unix.AF_UNIX {
		return nil, errors.New("started without a channel to its launcher")
	}
	channel := os.NewFile(wire.ChannelFD, "channel")
	if os.Args[1] == layout.InitFlag {
		if err := setUp(channel); err != nil {
			return nil, err
		}
	}
	return newServer(channel)
}

// findExecutable does without os/exec, which is initialised late.
func findExecutable() (string, error) {
	if strings.Contains(os.Args[0], "/") {
		return os.Args[0], nil
	}
	for dir := range strings.SplitSeq(os.Getenv("PATH"), ":") {
		if file := path.Join(dir, os.Args[0]); path.IsAbs(file) && unix.Access(file, unix.X_OK) == nil {
			return file, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH", os.Args[0])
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
	executable, err := findExecutable()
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

	// Starting again leaves only this thread. It also makes /proc/self/exe lead
	// to the read-only mount, where it led to the host's own.
	threads := thisThread
	if hostExeReachable := setup.BuildRoot && layout.HasProc(setup.Spec.Mounts); !hostExeReachable {
		threads = reachableThreads()
	}
	abi, err := confine(threads, setup, executable)
	if err != nil {
		return err
	}
	if err := greet(channel, wire.Hello{Landlock: abi}, doors, setup.OwnKernel); err != nil {
		return fmt.Errorf("greet the launcher: %w", err)
	}
	if threads == thisThread {
		return fmt.Errorf("start again: %w", unix.Exec(executable, []string{os.Args[0], confinedFlag}, os.Environ()))
	}
	return nil
}
