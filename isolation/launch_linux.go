package isolation

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/isolation/internal/backend"
	"github.com/sequester/sequester/isolation/internal/diagnosis"
	"github.com/sequester/sequester/isolation/internal/guest"
	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/seccomp"
	"github.com/sequester/sequester/isolation/internal/self"
	"github.com/sequester/sequester/isolation/internal/session"
	"github.com/sequester/sequester/isolation/internal/wire"
)

func enter(tasks map[string]Task) {
	backend.MainIfHelper()
	guest.MainIfInit(tasks)
}

func lend(dir string) error { return backend.Lend(dir) }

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
	plan, err := planFor(b, limits, chosen)
	if err != nil {
		return nil, session.Config{}, err
	}
	sandbox := &Sandbox{
		identity: plan.Spec.Hostname,
		info:     Info{Backend: chosen.Name, BackendVersion: chosen.Version, Kernel: kernel.String()},
		declared: declare(plan, b.Proc, limits),
	}
	return sandbox, session.Config{
		Plan: plan, Backend: chosen, Time: limits.Time, Output: limits.Output, Disk: limits.Disk, Printed: opts.Output,
	}, nil
}

func (s *Sandbox) start(ctx context.Context, config session.Config) (*Sandbox, error) {
	started, err := session.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	s.session = started
	s.openTerminal = func(ctx context.Context, shell wire.Shell, rows, cols uint16) (terminal, error) {
		return started.OpenTerminal(ctx, shell, rows, cols)
	}
	s.info.Landlock, s.info.Cgroup, s.info.Seccomp = started.Landlock, started.CgroupVersion(), started.FilterDigest
	return s, nil
}

func planFor(b Boundary, limits Limits, chosen backend.Backend) (layout.Plan, error) {
	program, err := self.Find()
	if err != nil {
		return layout.Plan{}, err
	}
	programs := []string{program.Path}
	for _, library := range program.Libraries {
		programs = append(programs, library.Source)
	}
	if chosen.Program != "" {
		programs = append(programs, chosen.Program)
	}
	binds, err := resolveMounts(b.Mounts, programs)
	if err != nil {
		return layout.Plan{}, err
	}
	profile := seccomp.Profile(seccomp.Native)
	if slices.ContainsFunc(b.Mounts, func(m Mount) bool { return m.Writable }) {
		seccomp.ForbidSetID(profile)
	}
	if b.Terminal {
		seccomp.AllowTerminal(profile)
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
		Terminal:  b.Terminal,
		Ports:     b.Ports,
		Seccomp:   profile,
		Memory:    limits.Memory,
		Disk:      limits.Disk,
		Processes: int64(limits.Processes),
	}), nil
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
		case layout.IsKept(m):
			d.Kept = append(d.Kept, m.Destination)
		case m.Type == layout.TypeBind:
			d.ReadOnly = append(d.ReadOnly, m.Destination)
		}
	}
	return d
}
