package adapters

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/program"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
)

// Outside is a Task Host that is a program of its own.
type Outside struct{ adapter host.Adapter }

// Lookup returns nil for Checks, Builtin and a name that is no Task Host.
func Lookup(name string) *Outside {
	for _, adapter := range outside {
		if adapter.About().Name == name {
			return &Outside{adapter}
		}
	}
	return nil
}

// Find looks on PATH for an outside Task Host, and says what it needs in a sandbox.
func Find(ctx context.Context, name string) (runtimes.Source, error) {
	o := Lookup(name)
	if o == nil {
		return runtimes.Source{}, problem.Input("%q is no outside Task Host", name).Hint("those are %s", strings.Join(Hosts()[2:], ", "))
	}
	source, err := o.adapter.Find(ctx)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		err = problem.Input("%s is not installed, or not on PATH outside the repository under review", name)
	case err != nil:
		err = problem.Input("the installed %s cannot be used: %w", name, err)
	default:
		source.Name = name
		return source, o.CheckVersion(source.Version)
	}
	return source, o.withInstallHint(err)
}

func (o *Outside) withInstallHint(err error) error {
	return problem.Input("%w", err).Hint("install the tested version: %s", o.adapter.About().Install)
}

// CheckVersion refuses a version that is known to be too old. Any other that was
// never tested has to prove itself by checking in at the gate.
func (o *Outside) CheckVersion(version string) error {
	about := o.adapter.About()
	if semver.IsValid("v"+version) && semver.Compare("v"+version, "v"+about.Oldest) < 0 {
		return o.withInstallHint(problem.Input("%s %s is too old; the oldest that works is %s", about.Name, version, about.Oldest))
	}
	return nil
}

// Tested reports whether the interop tests run this version.
func (o *Outside) Tested(version string) bool { return version == o.adapter.About().Tested }

// TestedVersion is the one that they run.
func (o *Outside) TestedVersion() string { return o.adapter.About().Tested }

// APIs lists the provider formats that it speaks, the default first.
func (o *Outside) APIs() []string { return o.adapter.About().APIs }

// PageBytes is the most of the diff that one page may hold, or 0 for the usual.
func (o *Outside) PageBytes() int { return o.adapter.About().PageBytes }

// Dialect returns how it words its hooks and names the review tools.
func (o *Outside) Dialect() review.Dialect { return o.adapter }

// Furnish returns what a sandbox needs for this host, beyond the packet. It
// writes the read-only files of its config into dir.
func (o *Outside) Furnish(runtime *runtimes.Runtime, brief review.Brief, dir string) (isolation.Boundary, error) {
	boundary := isolation.Boundary{Proc: o.adapter.About().Proc}
	files, err := o.adapter.Config(brief)
	if err != nil {
		return boundary, err
	}
	files = append([]host.File{{Path: host.Hook, Self: true}, {Path: host.ToolServer, Self: true}}, files...)
	boundary.Mounts, err = mount(runtime, files, dir, review.PacketDir, review.ContextDir)
	return boundary, err
}

// mount returns the mounts of a runtime and of the files outside HOME, which it writes
// into dir. They keep clear of the places in taken.
func mount(runtime *runtimes.Runtime, files []host.File, dir string, taken ...string) ([]isolation.Mount, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var mounts []isolation.Mount
	for i, file := range files {
		mount := isolation.Mount{Source: filepath.Join(dir, strconv.Itoa(i)), Target: file.Path}
		switch {
		case inHome(file):
			continue
		case file.Self:
			mount.Source = self
		default:
			// The sandbox's user may not be ours, whatever the umask.
			if err := errors.Join(os.WriteFile(mount.Source, file.Content, 0o444), os.Chmod(mount.Source, 0o444)); err != nil {
				return nil, err
			}
		}
		mounts, taken = append(mounts, mount), append(taken, file.Path)
	}
	// An image has folders of its own where these go, such as /etc and /bin.
	around, err := runtime.MountsAround(taken...)
	return append(mounts, around...), err
}

// Start returns the task, and its input, that run this host in a furnished sandbox.
func (o *Outside) Start(runtime *runtimes.Runtime, brief review.Brief) (task string, input []byte, err error) {
	files, err := o.adapter.Config(brief)
	if err != nil {
		return "", nil, err
	}
	command := o.adapter.Command(brief)
	input, err = json.Marshal(program.Launch{
		Argv: slices.Concat(runtime.Entry, command.Args), Env: slices.Concat(runtime.Env, command.Env), Stdin: command.Stdin,
		Files: slices.DeleteFunc(files, func(f host.File) bool { return !inHome(f) }),
	})
	return programTask, input, err
}

func inHome(file host.File) bool { return strings.HasPrefix(file.Path, host.Home+"/") }
