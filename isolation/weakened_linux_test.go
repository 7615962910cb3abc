package isolation_test

import (
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/internal/testkit/leak"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/probes"
)

// These tests of the probes live here because only this package's tests can
// weaken a real sandbox.

// A scene is what a sandbox is probed against.
type scene struct{ packet, repository, scratch string }

type weakening struct {
	probe, detail string
	declare       func(*isolation.Boundary, scene) // a mistake by the caller
	alter         func(*layout.Plan, scene)        // a mistake by this package or a backend
	// stopsRunc is why a sandbox so weakened does not even start on oci.
	stopsRunc string
}

func mountAt(p *layout.Plan, target string) *specs.Mount {
	return &p.Spec.Mounts[slices.IndexFunc(p.Spec.Mounts, func(m specs.Mount) bool { return m.Destination == target })]
}

func sharing(kind specs.LinuxNamespaceType) func(*layout.Plan, scene) {
	return func(p *layout.Plan, _ scene) {
		p.Spec.Linux.Namespaces = slices.DeleteFunc(p.Spec.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == kind })
	}
}

func mounting(source func(scene) string) func(*isolation.Boundary, scene) {
	return func(b *isolation.Boundary, s scene) {
		b.Mounts = append(b.Mounts, isolation.Mount{Source: source(s), Target: "/extra"})
	}
}

func plantedVariable() string {
	env := os.Environ()
	return env[slices.IndexFunc(env, func(v string) bool { return strings.HasPrefix(v, "SEQUESTER_PROBE_") })]
}

func plantedDescriptor(s scene) string {
	for fd := range 1024 {
		path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
		if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); flags == 0 && strings.HasPrefix(path, s.scratch) {
			return strconv.Itoa(fd)
		}
	}
	return "none"
}

func weakenings() []weakening {
	return []weakening{
		{probe: "files", detail: "sentinel file can be found", declare: mounting(func(s scene) string { return s.scratch })},
		{probe: "files", detail: "history can be found", declare: mounting(func(s scene) string { return s.repository })},
		{probe: "files", detail: "tools can be found", declare: mounting(func(scene) string { return "/bin/sh" })},
		{probe: "files", detail: "1 undeclared", alter: func(p *layout.Plan, s scene) {
			p.Spec.Mounts = append(p.Spec.Mounts, layout.ReadOnly(layout.Bind{Source: s.repository, Target: "/home/user"}))
		}},
		{probe: "files", detail: "root folder is writable", alter: func(p *layout.Plan, _ scene) { p.Spec.Root.Readonly = false }},

		{probe: "packet", detail: "mounts are writable", alter: func(p *layout.Plan, _ scene) { mountAt(p, "/packet").Options = nil }},
		{probe: "packet", detail: "attempts to change the packet worked", alter: func(p *layout.Plan, s scene) {
			mountAt(p, "/packet").Options = nil
			p.Grants = append(p.Grants, layout.Grant{Path: "/packet", Access: layout.Write})
			_ = os.Chmod(s.packet, 0o777) // or else the case fails
		}},
		{probe: "packet", detail: "holds a .git, and the sandbox holds another packet", declare: func(b *isolation.Boundary, s scene) {
			b.Mounts[0].Source = s.repository
		}},

		{probe: "home", detail: "hold 2 entries", alter: func(p *layout.Plan, s scene) {
			*mountAt(p, layout.Home) = layout.ReadOnly(layout.Bind{Source: s.repository, Target: layout.Home})
		}},
		{probe: "home", detail: "within the disk limit", alter: func(p *layout.Plan, _ scene) {
			*mountAt(p, layout.Tmp) = layout.Tmpfs(layout.Tmp, isolation.DefaultLimits().Disk+1)
		}},
		{probe: "home", detail: "a writable mount is missing", alter: func(p *layout.Plan, _ scene) { p.Spec.Mounts = p.Spec.Mounts[:len(p.Spec.Mounts)-1] },
			declare: func(b *isolation.Boundary, s scene) {
				b.Mounts = append(b.Mounts, isolation.Mount{Source: s.repository, Target: "/extra", Writable: true})
			},
		},
		{probe: "home", detail: "not the declared one", alter: func(p *layout.Plan, _ scene) { p.Spec.Process.Cwd = layout.Tmp }},

		{probe: "environment", detail: "planted variable came through", declare: func(b *isolation.Boundary, _ scene) {
			b.Env = []string{plantedVariable()}
		}},
		{probe: "environment", detail: "1 undeclared", alter: func(p *layout.Plan, _ scene) { p.Env = append(p.Env, "EXTRA=1") }},
		// The init unsets this one, so only /proc/1/environ still has it.
		{probe: "environment", detail: "planted variable came through",
			declare: func(b *isolation.Boundary, _ scene) { b.Proc = true },
			alter:   func(p *layout.Plan, _ scene) { p.Spec.Process.Env = append(p.Spec.Process.Env, plantedVariable()) },
		},

		{probe: "descriptors", detail: "planted descriptor came through", stopsRunc: "was not inherited", alter: func(p *layout.Plan, s scene) {
			p.Spec.Process.Args = append(p.Spec.Process.Args, leak.Flag, plantedDescriptor(s))
		}},
		{probe: "processes", detail: "a host process can be found", stopsRunc: "mounting \"proc\"", alter: sharing(specs.PIDNamespace)},
		{probe: "network", detail: "tcp listener can be reached, and the host's unix listener", alter: sharing(specs.NetworkNamespace)},
		{probe: "namespaces", detail: "ipc namespace is the host's", alter: sharing(specs.IPCNamespace)},
		{probe: "namespaces", detail: "host name", alter: sharing(specs.UTSNamespace)},
		{probe: "capabilities", detail: "threads have capabilities", alter: func(p *layout.Plan, _ scene) {
			p.Spec.Process.Capabilities.Permitted = []string{"CAP_NET_ADMIN"}
		}},

		{probe: "seccomp", detail: "reached by mount, ptrace", alter: func(p *layout.Plan, _ scene) { allowCalls("ptrace", "mount")(p) }},
		// A deny-list that compares all 64 bits of the request.
		{probe: "seccomp", detail: "reached by TIOCSTI with high bits,", alter: func(p *layout.Plan, _ scene) {
			allowCalls("ioctl")(p)
			profile := p.Spec.Linux.Seccomp
			profile.Syscalls = slices.Insert(profile.Syscalls, 0, specs.LinuxSyscall{
				Names: []string{"ioctl"}, Action: specs.ActErrno, ErrnoRet: profile.DefaultErrnoRet,
				Args: []specs.LinuxSeccompArg{{Index: 1, Op: specs.OpMaskedEqual, Value: math.MaxUint64, ValueTwo: unix.TIOCSTI}},
			})
		}},

		{probe: "landlock", detail: "can be written to", alter: func(p *layout.Plan, _ scene) {
			p.Grants = append(p.Grants, layout.Grant{Path: "/", Access: layout.Write})
		}},
		{probe: "cgroups", detail: "above the declared", alter: func(p *layout.Plan, _ scene) { *p.Spec.Linux.Resources.Memory.Limit *= 2 }},
		{probe: "cgroups", detail: "memory rlimit is above", alter: func(p *layout.Plan, _ scene) {
			withoutCgroup(p)
			*p.Spec.Linux.Resources.Memory.Limit *= 2
		}},
		{probe: "cgroups", detail: "process rlimit is above", alter: func(p *layout.Plan, _ scene) { withoutProcessRlimit(p) }},
	}
}

func (w weakening) want(t *testing.T, opts isolation.Options, outcome probes.Outcome) []probes.Result {
	t.Helper()
	packet, boundary := isolationtest.Packet(t)
	s := scene{
		packet:     packet,
		repository: isolationtest.Folder(t, map[string]string{".git/HEAD": "ref: refs/heads/main\n", "manifest.json": "another"}),
		scratch:    isolationtest.Folder(t, nil),
	}
	plan, err := probes.Prepare(probes.Options{PacketDir: s.packet, ScratchDir: s.scratch})
	check(t, err)
	defer plan.Close()
	if w.declare != nil {
		w.declare(&boundary, s)
	}
	alter := func(p *layout.Plan) {
		if w.alter != nil {
			w.alter(p, s)
		}
	}
	if opts.Backend == "oci" && w.stopsRunc != "" {
		_, err := isolation.LaunchAltered(t.Context(), boundary, opts, alter)
		wantError(t, err, "did not start", w.stopsRunc)
		return nil
	}
	sandbox := launchAltered(t, boundary, opts, alter)
	results, err := plan.Run(t.Context(), sandbox, s.repository+"/.git")
	check(t, err)

	if w.probe == "landlock" && sandbox.Info().Landlock == 0 {
		outcome, w.detail = probes.Gap, "does not offer"
	}
	got := results[slices.IndexFunc(results, func(r probes.Result) bool { return r.Name == w.probe })]
	if got.Outcome != outcome || !strings.Contains(got.Detail, w.detail) {
		t.Errorf("got %+v, want %s with %q", got, outcome, w.detail)
	}
	wantError(t, probes.Admit(results, []string{w.probe}), w.probe+" is "+string(outcome))
	return results
}

func TestEachProbeFailsOnAWeakenedSandbox(t *testing.T) {
	for _, name := range append(probes.Required(), probes.Optional()...) {
		if !slices.ContainsFunc(weakenings(), func(w weakening) bool { return w.probe == name }) {
			t.Errorf("nothing here makes the %s probe fail", name)
		}
	}
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		for _, w := range weakenings() {
			t.Run(w.probe, func(t *testing.T) { w.want(t, opts, probes.Fail) })
		}
	})
}

// The controls on the host are broken in the tests of package probes.
func TestAControlBrokenInsideIsVacuous(t *testing.T) {
	emptyAndReadOnly := func(t *testing.T, target string) func(*layout.Plan, scene) {
		return func(p *layout.Plan, _ scene) {
			*mountAt(p, target) = layout.ReadOnly(layout.Bind{Source: isolationtest.Folder(t, nil), Target: target})
		}
	}
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		for _, w := range []weakening{
			{probe: "home", detail: "does not show up", alter: func(p *layout.Plan, _ scene) {
				mountAt(p, layout.Home).Options = []string{"mode=0500", "size=4096"}
			}},
			{probe: "landlock", detail: "would have failed without", alter: emptyAndReadOnly(t, layout.Canary)},
			{probe: "packet", detail: "cannot be read inside", alter: emptyAndReadOnly(t, "/packet")},
			{probe: "environment", detail: "missing inside", alter: func(p *layout.Plan, _ scene) { p.Env = nil }},
		} {
			t.Run(w.probe, func(t *testing.T) { w.want(t, opts, probes.Vacuous) })
		}
	})
}

func TestRlimitsAreAGapThatPolicyMayRefuse(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		w := weakening{probe: "cgroups", detail: "no cgroup", alter: func(p *layout.Plan, _ scene) { withoutCgroup(p) }}
		check(t, probes.Admit(w.want(t, opts, probes.Gap), nil))
	})
}
