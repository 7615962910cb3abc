//go:build linux

package backend

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/wire"
)

// An entry is the process that an OCI runtime starts. It starts the init.
const (
	runcEntryFlag   = "--sandbox-entry-runc"
	gvisorEntryFlag = "--sandbox-entry-gvisor"
)

// enterUnderRunc runs the init and returns its exit code.
//
// runc needs a root in its container, and a normal user has only one id to map.
// So the init gets a nested user namespace, where that id is the declared one. A
// Go program can enter one only by forking; a nested PID namespace keeps the init
// process 1, and this process out of its sight.
func enterUnderRunc(encoded string) (int, error) {
	process, err := decodeProcess(encoded)
	if err != nil {
		return 0, err
	}
	// The count covers all descendants, and the init's namespace uses it up.
	if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("1"), 0); err != nil {
		return 0, fmt.Errorf("forbid nested user namespaces: %w", err)
	}
	channel := os.NewFile(wire.ChannelFD, "channel")
	return runHolding(&exec.Cmd{
		Path: initPath(process), Args: process.Args, Env: process.Env,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{channel},
		SysProcAttr: inUserNamespace(unix.CLONE_NEWUSER|unix.CLONE_NEWNS|unix.CLONE_NEWPID, process.User, account{}),
	}, channel)
}

// enterUnderGVisor becomes the init, with the channel moved to where it belongs.
func enterUnderGVisor(encoded string) (int, error) {
	process, err := decodeProcess(encoded)
	if err != nil {
		return 0, err
	}
	switch moved, err := moveChannel(0, wire.ChannelFD); {
	case err != nil:
		return 0, err
	case !moved:
		return 0, os.NewSyscallError("exec", unix.Exec(initPath(process), os.Args, os.Environ()))
	}
	return 0, os.NewSyscallError("exec", unix.Exec(initPath(process), process.Args, process.Env))
}

// moveChannel copies a descriptor to another number, unless Go's runtime holds that one:
// it dies if its poller is replaced. That descriptor is then made to outlast an exec, after
// which it is nobody's.
func moveChannel(from, to int) (moved bool, err error) {
	lowest, err := unix.FcntlInt(uintptr(from), unix.F_DUPFD, to)
	if err != nil || lowest == to {
		return err == nil, os.NewSyscallError("fcntl", err)
	}
	unix.Close(lowest)
	flags, err := unix.FcntlInt(uintptr(to), unix.F_GETFD, 0)
	if err == nil && flags&unix.FD_CLOEXEC == 0 {
		return true, os.NewSyscallError("dup3", unix.Dup3(from, to, 0))
	}
	_, err = unix.FcntlInt(uintptr(to), unix.F_SETFD, 0)
	return false, os.NewSyscallError("fcntl", err)
}

func decodeProcess(encoded string) (*specs.Process, error) {
	if os.Getpid() != 1 {
		return nil, errors.New("started outside its namespaces")
	}
	var process specs.Process
	if err := json.Unmarshal([]byte(encoded), &process); err != nil {
		return nil, err
	}
	if len(process.Args) == 0 {
		return nil, errors.New("no program to start")
	}
	return &process, nil
}
