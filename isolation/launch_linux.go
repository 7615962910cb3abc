package isolation

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/internal/backend"
	"github.com/sequester/sequester/isolation/internal/diagnosis"
	"github.com/sequester/sequester/isolation/internal/guest"
	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/seccomp"
	"github.com/sequester/sequester/isolation/internal/self"
	"github.com/sequester/sequester/isolation/internal/session"
)

func enter(tasks map[string]Task) {
	backend.MainIfHelper()
	guest.MainIfInit(tasks)
}

func launch(ctx context.Context, b Boundary, opts Options) (*Sandbox, error) {
	sandbox, config, err := prepare(ctx, b, opts)
	if err != nil {
		return nil, err
	}
	return sandbox.start(ctx, config)
}

// prepare decides everything about a sandbox and starts nothing.
func prepare(ctx context.Context, b Boundary, opts Options) (*Sandbox, session.Config, error) {
	kernel := diagnosis.RunningKernel()
	if err := kernel.Check(); err != nil {
		return nil, session.Config{}, err
	}
	chosen, err := backend.Choose(ctx, opts.Backend)
	if err != nil {
		return nil, session.Config{}, err
	}
	limits := b.Limits.withDefaults()
	plan, err := planFor(b, limits)
	if err != nil {
		return nil, session.Config{}, err
	}
	sandbox := &Sandbox{
		identity: plan.Spec.Hostname,
		info:     Info{Backend: chosen.Name, BackendVersion: chosen.Version, Kernel: kernel.String()},
		declared: declare(plan, b.Proc, limits),
	}
	return sandbox, session.Config{Plan: plan, Backend: chosen, Time: limits.Time, Output: limits.Output, Disk: limits.Disk}, nil
}

func (s *Sandbox) start(ctx context.Context, config session.Config) (*Sandbox, error) {
	started, err := session.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	s.session = started
	s.info.Landlock, s.info.Cgroup, s.info.Seccomp = started.Landlock, started.CgroupVersion(), started.FilterDigest
	return s, nil
}

func planFor(b Boundary, limits Limits) (layout.Plan, error) {
	program, err := self.Find()
	if err != nil {
		return layout.Plan{}, err
	}
	var binds []layout.Bind
	for _, m := range b.Mounts {
		source, err := resolve(m.Source)
		if err != nil {
			return layout.Plan{}, problem.Input("mount source for %s: %w", m.Target, err)
		}
		binds = append(binds, layout.Bind{Source: source, Target: m.Target})
	}
	var identity [16]byte
	rand.Read(identity[:])
	return layout.New(layout.Request{
		Identity:  hex.EncodeToString(identity[:]),
		Init:      program,
		Binds:     binds,
		Env:       b.Env,
		Proc:      b.Proc,
		Writable:  b.Writable,
		Seccomp:   seccomp.Profile(seccomp.Native),
		Memory:    limits.Memory,
		Disk:      limits.Disk,
		Processes: int64(limits.Processes),
	}), nil
}

// resolve follows a mount source's links here, so that no backend has to.
func resolve(source string) (string, error) {
	info, err := os.Stat(source)
	if err != nil {
		return "", err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return "", problem.Input("%s is neither a file nor a folder", source)
	}
	if source, err = filepath.Abs(source); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(source)
}

func declare(plan layout.Plan, proc bool, limits Limits) Declared {
	d := Declared{
		Init:    filepath.Join(layout.InitDir, plan.Spec.Process.Args[0]),
		Home:    layout.Home,
		WorkDir: layout.WorkDir,
		Canary:  layout.Canary,
		Proc:    proc,
		Env:     plan.Env,
		Limits:  limits,
	}
	for _, m := range plan.Spec.Mounts {
		switch {
		case layout.IsDevice(m):
			d.Devices = append(d.Devices, m.Destination)
		case m.Type == layout.TypeTmpfs && m.Destination != layout.Canary:
			d.Writable = append(d.Writable, m.Destination)
		case m.Type == layout.TypeBind:
			d.ReadOnly = append(d.ReadOnly, m.Destination)
		}
	}
	return d
}
