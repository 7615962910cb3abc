//go:build linux

package backend

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/layout"
)

// runRunc creates and starts the container in two steps, after which no runc is
// left and the container is the keeper's child.
func (j job) runRunc(channel *os.File) (int, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "init"), os.NewFile(uintptr(fds[1]), "keeper")
	go removeProcOnRequest(ours)

	// runc then prints its errors alone, without warnings about cgroups.
	const quiet = "--log=" + os.DevNull
	const pidFile = bundleDir + "/pid"
	create := j.runtime(quiet, "--rootless=true", "create", "--no-new-keyring", "--preserve-fds=1", "--pid-file="+pidFile)
	create.Stdin, create.ExtraFiles = theirs, []*os.File{channel}
	if err := errors.Join(create.Run(), theirs.Close(), channel.Close()); err != nil {
		return 0, fmt.Errorf("runc create: %w", err)
	}
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return 0, fmt.Errorf("read runc's pid file: %w", err)
	}
	container, err := os.FindProcess(pid)
	if err != nil {
		return 0, err
	}
	if err := j.runtime(quiet, "--rootless=true", "start").Run(); err != nil {
		return 0, fmt.Errorf("runc start: %w", err)
	}
	state, err := container.Wait()
	if err != nil {
		return 0, err
	}
	return exitCode(state), nil
}

// removeProcOnRequest takes away the /proc without which runc cannot start a
// container. Removing a folder detaches what other namespaces have mounted on it.
// The init does not go on without an answer.
func removeProcOnRequest(init *os.File) {
	defer init.Close()
	request := make([]byte, 1)
	if _, err := init.Read(request); err != nil {
		return
	}
	err := unix.Rmdir(rootDir + layout.Proc)
	if err == nil {
		_, err = init.Write(request)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox keeper: remove /proc:", err)
	}
}

// fitToRunc adds what runc insists on, and heads off what it would add itself.
func fitToRunc(config *specs.Spec) {
	// See enterUnderRunc for why the container is root, and what that is used for.
	user, needed := config.Process.User, []string{"CAP_SETFCAP", "CAP_SYS_RESOURCE"}
	config.Linux.UIDMappings = []specs.LinuxIDMapping{{HostID: user.UID, Size: 1}}
	config.Linux.GIDMappings = []specs.LinuxIDMapping{{HostID: user.GID, Size: 1}}
	config.Process.User = specs.User{}
	config.Process.Capabilities = &specs.LinuxCapabilities{Bounding: needed, Permitted: needed, Effective: needed}

	// Unless /dev is a bind mount, runc puts a terminal and more devices there.
	dev := layout.ReadOnly(layout.Bind{Source: rootDir + "/dev", Target: "/dev"})
	if slices.ContainsFunc(config.Mounts, func(m specs.Mount) bool { return m.Destination == layout.Dev }) {
		// That one covers it, and is what runc would make read-only.
		dev.Options = slices.DeleteFunc(dev.Options, func(option string) bool { return option == "ro" })
	}
	mounts := []specs.Mount{dev}
	for _, m := range config.Mounts {
		mounts = append(mounts, recursive(m))
	}
	if !layout.HasProc(config.Mounts) {
		mounts = append(mounts, layout.ProcMount())
	}
	config.Mounts = mounts
}

// recursive has a bind mount's restrictions cover the mounts under it, as they do
// on the other backends. To runc, ro means only the top one.
func recursive(m specs.Mount) specs.Mount {
	if m.Type != layout.TypeBind {
		return m
	}
	options := []string{"rbind"}
	for _, option := range []string{"ro", "nosuid", "nodev"} {
		if slices.Contains(m.Options, option) {
			options = append(options, option, "r"+option)
		}
	}
	m.Options = options
	return m
}
