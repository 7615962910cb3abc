//go:build linux

package backend

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/mod/semver"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/internal/layout"
)

// minBubblewrap is the first version with --disable-userns.
const minBubblewrap = "0.8.0"

func findBubblewrap(ctx context.Context) (Backend, error) {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return Backend{}, problem.Refused("bubblewrap is not installed: no bwrap on PATH").
			Hint("install the bubblewrap package, version %s or later", minBubblewrap).Hint(useBuiltIn)
	}
	if info, err := os.Stat(program); err == nil && info.Mode()&fs.ModeSetuid != 0 {
		return Backend{}, problem.Refused("%s is set-user-ID, and in that mode it cannot forbid nested user namespaces", program).
			Hint("install a bubblewrap without the set-user-ID bit").Hint(useBuiltIn)
	}

	output, err := askVersion(ctx, Bubblewrap, program)
	if err != nil {
		return Backend{}, err
	}
	version, ok := parseVersion(output)
	if !ok {
		return Backend{}, problem.Refused("%s does not report a bubblewrap version", program).
			Hint("put the real bubblewrap first on PATH").Hint(useBuiltIn)
	}
	if semver.Compare("v"+version, "v"+minBubblewrap) < 0 {
		return Backend{}, problem.Refused("bubblewrap %s is too old to forbid nested user namespaces", version).
			Hint("install bubblewrap %s or later", minBubblewrap).Hint(useBuiltIn)
	}
	return Backend{Name: Bubblewrap, Program: program, Version: version}, nil
}

// parseVersion reads the output of bwrap --version.
func parseVersion(output string) (string, bool) {
	version, ok := strings.CutPrefix(strings.TrimSpace(output), "bubblewrap ")
	return version, ok && semver.IsValid("v"+version)
}

// bubblewrapCommand leaves out two options that one might expect.
//
// With --die-with-parent, a bubblewrap that is killed just after it forks leaves
// its child waiting for ever; the lifeline does that job without the gap. And
// --new-session would take the init out of the process group that Process kills,
// in a session that is new already.
func bubblewrapCommand(program string, spec *specs.Spec, who account) (*exec.Cmd, error) {
	unshare, err := namespaces(spec)
	if err != nil {
		return nil, err
	}
	process := spec.Process
	args := unshare.options
	args = append(args, "--uid", fmt.Sprint(process.User.UID), "--gid", fmt.Sprint(process.User.GID), "--cap-drop", "ALL")
	for _, name := range process.Capabilities.Permitted {
		args = append(args, "--cap-add", name)
	}
	if layout.Unshares(spec.Linux.Namespaces, specs.UTSNamespace) {
		args = append(args, "--hostname", spec.Hostname)
	}
	args = append(args, "--clearenv")
	for _, variable := range process.Env {
		name, value, _ := strings.Cut(variable, "=")
		args = append(args, "--setenv", name, value)
	}
	for _, m := range spec.Mounts {
		options, err := mountOptions(m)
		if err != nil {
			return nil, err
		}
		args = append(args, options...)
	}
	args = append(args, "--dir", process.Cwd, "--chdir", process.Cwd)
	if spec.Root.Readonly {
		args = append(args, "--remount-ro", "/")
	}

	cmd := exec.Command(program, append(append(args, "--"), process.Args...)...)
	// With the init on its PATH, a bwrap that ignores its options still starts
	// it, and the probes can say what that bwrap left out.
	cmd.Env = []string{"PATH=" + filepath.Dir(layout.InitSource(spec)) + ":" + systemPath}
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if who.Borrowed {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(who.UID), Gid: uint32(who.GID)}
	}
	return cmd, nil
}

func mountOptions(m specs.Mount) ([]string, error) {
	switch {
	case m.Type == layout.TypeTmpfs:
		return []string{"--perms", layout.Option(m, "mode"), "--size", layout.Option(m, "size"), "--tmpfs", m.Destination}, nil
	case m.Type == layout.TypeProc:
		return []string{"--proc", m.Destination}, nil
	case m.Type != layout.TypeBind:
		return nil, fmt.Errorf("unsupported mount type %q", m.Type)
	case layout.IsDevice(m):
		return []string{"--dev-bind", m.Source, m.Destination}, nil
	case layout.IsReadOnly(m):
		return []string{"--ro-bind", m.Source, m.Destination}, nil
	}
	return []string{"--bind", m.Source, m.Destination}, nil
}
