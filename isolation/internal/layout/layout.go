// Package layout turns a boundary into the one description that every backend
// and the init work from: an OCI runtime spec, and the Landlock rules for which
// that format has no place.
package layout

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// The places that every sandbox has.
const (
	Home    = "/home/sandbox"
	Tmp     = "/tmp"
	WorkDir = "/work"
	Proc    = "/proc"
	Dev     = "/dev"
	InitDir = "/.sequester/bin"
	// Canary is a writable mount that Landlock grants nothing on. Being refused
	// there shows that Landlock is in force.
	Canary = "/.sequester/canary"

	DoorAddress = "127.0.0.1:8787"
	DoorPort    = 8787
)

// InitFlag is the first argument of an executable that is to be an init.
const InitFlag = "--sandbox-init"

// UserID is the sandbox's user and group id, as seen from the inside.
const UserID = 1000

// The kinds of mount in a spec.
const (
	TypeBind  = "bind"
	TypeTmpfs = "tmpfs"
	TypeProc  = "proc"
)

// Reserved returns the paths that a boundary's mounts must keep clear of.
func Reserved() []string { return []string{Home, Tmp, WorkDir, Proc, Dev, path.Dir(InitDir)} }

// Replaceable reports whether a writable mount may take the place of target.
func Replaceable(target string) bool { return target == Home || target == WorkDir }

// Within reports whether the clean path p is dir or lies under it.
func Within(p, dir string) bool {
	return p == dir || strings.HasPrefix(p, strings.TrimSuffix(dir, "/")+"/")
}

// A Bind shows the host's Source, which holds no symbolic link, at Target.
type Bind struct {
	Source, Target string
	Writable       bool
}

// A Program is an executable with what it needs in order to start.
type Program struct {
	Path      string
	Libraries []Bind // the loader among them; none if it is static
}

// A Request is a validated boundary.
type Request struct {
	Identity                string
	Init                    Program
	Binds                   []Bind
	Env                     []string
	Proc, Writable          bool
	Terminal                bool
	Ports                   []uint16
	Seccomp                 *specs.LinuxSeccomp
	Memory, Disk, Processes int64
}

// A Plan describes a sandbox completely.
type Plan struct {
	// Spec's root starts empty. Its process is the init.
	Spec     *specs.Spec
	Grants   []Grant
	Ports    []uint16 // where the init listens, besides the door
	Terminal bool     // a shell may be started beside a task
	// Env is the environment of tasks. It takes the place of Spec's only after
	// the init is confined, so that it cannot steer the loader or Go's runtime.
	Env []string
}

// New returns the plan for r.
func New(r Request) Plan {
	name := path.Base(r.Init.Path)
	spec := &specs.Spec{
		Version:  specs.Version,
		Hostname: r.Identity,
		Root:     &specs.Root{Path: "rootfs", Readonly: true},
		Mounts:   mounts(r, path.Join(InitDir, name)),
		Process: &specs.Process{
			User:            specs.User{UID: UserID, GID: UserID},
			Args:            []string{name, InitFlag},
			Env:             initEnv(r.Init),
			Cwd:             WorkDir,
			Capabilities:    &specs.LinuxCapabilities{},
			NoNewPrivileges: true,
			Rlimits: []specs.POSIXRlimit{
				Rlimit("RLIMIT_CORE", 0),
				Rlimit("RLIMIT_NOFILE", 4096),
				Rlimit("RLIMIT_NPROC", r.Processes),
			},
		},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.UserNamespace}, {Type: specs.MountNamespace}, {Type: specs.PIDNamespace},
				{Type: specs.NetworkNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
				{Type: specs.CgroupNamespace},
			},
			Resources: &specs.LinuxResources{
				Memory: &specs.LinuxMemory{Limit: &r.Memory, Swap: &r.Memory},
				Pids:   &specs.LinuxPids{Limit: &r.Processes},
			},
			Seccomp: r.Seccomp,
		},
	}
	return Plan{Spec: spec, Grants: grants(spec.Mounts, r.Writable), Ports: r.Ports, Terminal: r.Terminal, Env: append([]string{"HOME=" + Home}, r.Env...)}
}

// Rlimit returns a limit that the sandbox cannot raise.
func Rlimit(name string, value int64) specs.POSIXRlimit {
	return specs.POSIXRlimit{Type: name, Soft: uint64(value), Hard: uint64(value)}
}

func initEnv(init Program) []string {
	env := []string{
		"PATH=" + InitDir,
		// Left alone, Go's runtime keeps the host's cgroup files open, and starts
		// more threads on a large machine than the process limit allows. The init
		// takes a second processor once it is confined.
		"GODEBUG=containermaxprocs=0",
		"GOMAXPROCS=1",
	}
	var dirs []string
	for _, library := range init.Libraries {
		if dir := path.Dir(library.Target); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) > 0 {
		env = append(env, "LD_LIBRARY_PATH="+strings.Join(dirs, ":"))
	}
	return env
}

func mounts(r Request, initTarget string) []specs.Mount {
	list := []specs.Mount{
		Tmpfs(Home, r.Disk),
		Tmpfs(Tmp, r.Disk),
		Tmpfs(Canary, 4096),
		ReadOnly(Bind{Source: r.Init.Path, Target: initTarget}),
	}
	if r.Writable {
		list = append(list, Tmpfs(WorkDir, r.Disk), Tmpfs(Dev, r.Disk))
	}
	devices := []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}
	if r.Terminal {
		devices = append(devices, "/dev/tty")
	}
	for _, device := range devices {
		list = append(list, specs.Mount{Type: TypeBind, Source: device, Destination: device, Options: []string{"rbind", "nosuid", "dev"}})
	}
	if r.Proc {
		list = append(list, ProcMount())
	}
	for _, library := range r.Init.Libraries {
		// An agent's runtime may bring the same loader and C library.
		if !slices.ContainsFunc(r.Binds, func(b Bind) bool { return Within(library.Target, b.Target) }) {
			list = append(list, ReadOnly(library))
		}
	}
	for _, bind := range r.Binds {
		m := ReadOnly(bind)
		if bind.Writable {
			m = kept(bind)
		}
		if i := slices.IndexFunc(list, func(m specs.Mount) bool { return m.Destination == bind.Target }); i >= 0 {
			list[i] = m
		} else {
			list = append(list, m)
		}
	}
	return list
}

func kept(b Bind) specs.Mount {
	return specs.Mount{Type: TypeBind, Source: b.Source, Destination: b.Target, Options: []string{"rbind", "nosuid", "nodev", "rw"}}
}

// ReadOnly returns the mount for b.
func ReadOnly(b Bind) specs.Mount {
	return specs.Mount{Type: TypeBind, Source: b.Source, Destination: b.Target, Options: []string{"rbind", "nosuid", "nodev", "ro"}}
}

// Tmpfs returns an empty, writable mount that holds at most size bytes.
func Tmpfs(target string, size int64) specs.Mount {
	options := []string{"nosuid", "nodev", "mode=0700", "size=" + strconv.FormatInt(size, 10)}
	return specs.Mount{Type: TypeTmpfs, Source: "tmpfs", Destination: target, Options: options}
}

// ProcMount returns the mount of the sandbox's own /proc.
func ProcMount() specs.Mount {
	return specs.Mount{Type: TypeProc, Source: "proc", Destination: Proc, Options: []string{"nosuid", "nodev", "noexec"}}
}

// HasProc reports whether a /proc is among mounts.
func HasProc(mounts []specs.Mount) bool {
	return slices.ContainsFunc(mounts, func(m specs.Mount) bool { return m.Type == TypeProc })
}

// IsDevice reports whether m shows a device node.
func IsDevice(m specs.Mount) bool { return slices.Contains(m.Options, "dev") }

// IsReadOnly reports whether m refuses writes.
func IsReadOnly(m specs.Mount) bool { return slices.Contains(m.Options, "ro") }

// IsKept reports whether m is a host's file or folder that the sandbox may change.
func IsKept(m specs.Mount) bool { return slices.Contains(m.Options, "rw") }

// Option returns the value of m's option name=value, or "".
func Option(m specs.Mount, name string) string {
	for _, option := range m.Options {
		if value, ok := strings.CutPrefix(option, name+"="); ok {
			return value
		}
	}
	return ""
}

// InitSource returns the host path of the executable that spec starts.
func InitSource(spec *specs.Spec) string {
	for _, m := range spec.Mounts {
		if path.Dir(m.Destination) == InitDir {
			return m.Source
		}
	}
	return ""
}

// Unshares reports whether a new namespace of the given kind is among namespaces.
func Unshares(namespaces []specs.LinuxNamespace, kind specs.LinuxNamespaceType) bool {
	return slices.Contains(namespaces, specs.LinuxNamespace{Type: kind})
}
