package isolation

import (
	"context"
	"net"

	"github.com/sequester/sequester/isolation/internal/wire"
)

// A Sandbox is a running, confined init. Its methods are safe for concurrent use.
type Sandbox struct {
	identity string
	info     Info
	declared Declared
	session  running

	openTerminal func(ctx context.Context, shell wire.Shell, rows, cols uint16) (terminal, error)
}

// running is the part of a Sandbox that only Linux can provide.
type running interface {
	Door() net.Listener
	Port(port uint16) net.Listener
	Interrupt()
	PID() int
	CgroupLimits() (memory, processes int64, err error)
	LimitReached() error
	Call(ctx context.Context, task string, input []byte) ([]byte, error)
	Close() error
}

// Info describes how a sandbox is enforced. It holds no local path.
type Info struct {
	Backend        string `json:"backend"`
	BackendVersion string `json:"backend_version,omitempty"` // empty for the built-in backend
	Kernel         string `json:"kernel"`                    // major.minor
	Landlock       int    `json:"landlock_abi"`              // the ABI enforced; 0 if the kernel has none
	Cgroup         string `json:"cgroup"`                    // "v2", "v1" or "none"
	Seccomp        string `json:"seccomp_sha256"`            // of the BPF program
}

// Declared is what a sandbox is meant to look like from the inside, and so what
// probes hold it to. Paths are the sandbox's own.
type Declared struct {
	ReadOnly []string // the Boundary's other mounts and the init's files
	Writable []string // each a tmpfs: HOME and /tmp, and what Boundary.Writable adds
	Kept     []string // the Boundary's writable mounts, which outlast the sandbox
	Devices  []string
	Init     string // the executable
	Home     string
	WorkDir  string
	Canary   string // a folder that only Landlock keeps the sandbox from writing to
	Proc     bool
	Env      []string
	Limits   Limits
}

// Launch starts a sandbox and returns once its init is confined. The sandbox is
// killed when ctx ends, when its time is up, or when this process dies. The
// caller must Close it in any case.
func Launch(ctx context.Context, b Boundary, opts Options) (*Sandbox, error) {
	if err := b.validate(); err != nil {
		return nil, err
	}
	return launch(ctx, b, opts)
}

// Identity returns 32 random hex digits, which are also the host name inside.
func (s *Sandbox) Identity() string { return s.identity }

// Info describes the sandbox for the evidence.
func (s *Sandbox) Info() Info { return s.info }

// Declared returns what the sandbox is meant to look like. The caller must not
// change its slices.
func (s *Sandbox) Declared() Declared { return s.declared }

// PID returns the init's process id as the host's /proc shows it. It is for
// looking, not for signalling: the id is reused once the sandbox has ended. It
// is 0 on gvisor, whose processes the host does not know.
func (s *Sandbox) PID() int { return s.session.PID() }

// CgroupLimits asks the kernel for the limits of the cgroup that holds the init.
// It fails if the sandbox has no cgroup, or if the init is not in it.
func (s *Sandbox) CgroupLimits() (memory, processes int64, err error) {
	return s.session.CgroupLimits()
}

// LimitReached names the memory or process limit, if the kernel has killed a
// process or refused a new one because of it. Without a cgroup it cannot tell.
func (s *Sandbox) LimitReached() error { return s.session.LimitReached() }

// Door returns the listener at DoorAddress on the sandbox's own loopback, which
// nothing else can reach. It is closed when the sandbox ends, and from the start
// on gvisor, which the probes do not admit.
func (s *Sandbox) Door() net.Listener { return s.session.Door() }

// Port returns the listener on one of the Boundary's Ports, and nil for any other.
// In all else it is like the door.
func (s *Sandbox) Port(port uint16) net.Listener { return s.session.Port(port) }

// Interrupt ends the context of the running task, if there is one, and does not
// wait. A task may ignore that; only Close is sure to stop it.
func (s *Sandbox) Interrupt() { s.session.Interrupt() }

// Call runs a Task in the init and returns its result. Calls take turns. The
// result and the text of an error are untrusted, and both are bounded.
//
// A task that returns an error leaves the sandbox usable. A task that outlasts
// ctx, or breaks the time or output limit, ends it.
func (s *Sandbox) Call(ctx context.Context, task string, input []byte) ([]byte, error) {
	return s.session.Call(ctx, task, input)
}

// Close kills the sandbox. It returns nil only when every process and cgroup has
// been seen to go, and the same answer each time.
func (s *Sandbox) Close() error { return s.session.Close() }
