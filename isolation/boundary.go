package isolation

import (
	"cmp"
	"math"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/internal/layout"
)

// A Boundary says what a sandbox may see and use. Besides its Mounts, every
// sandbox has the init's own files, a few harmless devices, an empty HOME and
// /tmp, and an empty, read-only working directory.
type Boundary struct {
	Mounts []Mount
	Env    []string // NAME=value; HOME is set by the sandbox
	Proc   bool     // mount a /proc that shows only the sandbox's processes
	// Writable makes a place to build and run programs: the working directory and
	// /dev are tmpfs like HOME and /tmp, and files in all four can be run.
	Writable bool
	// Terminal allows Sandbox.OpenTerminal. It adds /dev/tty, which only a terminal's
	// processes can open, and lets the filter pass the requests that a shell makes of it.
	// A task must then start its programs from the goroutine that it was called on: only
	// those are kept from looking into the terminal's processes.
	Terminal bool
	// Ports are further ways out, like the door: see Sandbox.Port.
	Ports  []uint16
	Limits Limits
}

// A Mount shows the host's file or folder Source at Target.
//
// Source must exist at Launch. A folder may be filled later, but not replaced.
// When root launches, the sandbox is a stranger to the files: they must be
// readable by others, though the folders above Source need not be.
type Mount struct {
	Source, Target string
	// Writable lets the sandbox change and run what is there, with no disk limit.
	// Target may then be HomeDir or WorkDir. No other Source may lie in this one,
	// or be reached through it. When root launches, see Lend.
	Writable bool
}

// Forever is the Limits.Time of a sandbox that runs until it is closed.
const Forever time.Duration = math.MaxInt64

// Limits bounds a sandbox. A zero field takes its value from DefaultLimits.
type Limits struct {
	Time      time.Duration // from Launch
	Memory    int64         // bytes
	Output    int64         // bytes in one task's result, and in all that the sandbox prints
	Disk      int64         // bytes in each writable folder
	Processes int           // processes and threads, the init's own among them
}

// DefaultLimits returns limits with room for an agent program.
func DefaultLimits() Limits {
	return Limits{Time: 20 * time.Minute, Memory: 2 << 30, Output: 16 << 20, Disk: 256 << 20, Processes: 256}
}

func (l Limits) withDefaults() Limits {
	d := DefaultLimits()
	return Limits{
		Time:      cmp.Or(l.Time, d.Time),
		Memory:    cmp.Or(l.Memory, d.Memory),
		Output:    cmp.Or(l.Output, d.Output),
		Disk:      cmp.Or(l.Disk, d.Disk),
		Processes: cmp.Or(l.Processes, d.Processes),
	}
}

// Validate refuses limits under which the init itself could not run.
func (l Limits) Validate() error {
	const minMemory, minDisk, minProcesses = 128 << 20, 64 << 10, 24
	switch l = l.withDefaults(); {
	case l.Time < 0:
		return problem.Input("the sandbox's time limit is negative")
	case l.Output < 0:
		return problem.Input("the sandbox's output limit is negative")
	case l.Memory < minMemory:
		return problem.Input("the sandbox's memory limit must be at least %d MiB", minMemory>>20)
	case l.Disk < minDisk:
		return problem.Input("the sandbox's disk limit must be at least %d KiB", minDisk>>10)
	case l.Processes < minProcesses:
		return problem.Input("the sandbox's process limit must be at least %d, as it counts threads", minProcesses)
	}
	return nil
}

func (b Boundary) validate() error {
	taken := layout.Reserved()
	var replaced []string
	for _, m := range b.Mounts {
		if !path.IsAbs(m.Target) || path.Clean(m.Target) != m.Target || strings.ContainsRune(m.Target, 0) {
			return problem.Input("mount target %q is not a clean absolute path", m.Target)
		}
		if m.Writable && layout.Replaceable(m.Target) && !slices.Contains(replaced, m.Target) {
			replaced = append(replaced, m.Target)
			continue
		}
		// A target inside another mount would be resolved through that mount's
		// symbolic links.
		for _, other := range taken {
			if layout.Within(m.Target, other) || layout.Within(other, m.Target) {
				return problem.Input("mount target %q overlaps %q", m.Target, other)
			}
		}
		taken = append(taken, m.Target)
	}
	set := map[string]bool{"HOME": true}
	for i, variable := range b.Env {
		name, _, ok := strings.Cut(variable, "=")
		if !ok || name == "" || strings.ContainsRune(variable, 0) {
			return problem.Input("sandbox variable %d is not of the form NAME=value", i+1)
		}
		if set[name] {
			return problem.Input("sandbox variable %q is already set", name)
		}
		set[name] = true
	}
	if err := ValidatePorts(b.Ports); err != nil {
		return err
	}
	return b.Limits.Validate()
}

// ValidatePorts refuses Boundary.Ports on which the init could not listen.
func ValidatePorts(ports []uint16) error {
	const firstUnprivileged, maxPorts = 1024, 64
	if len(ports) > maxPorts {
		return problem.Input("a sandbox may have %d ports, and this one has %d", maxPorts, len(ports))
	}
	for i, port := range ports {
		switch {
		case port < firstUnprivileged:
			return problem.Input("port %d needs a privilege that no sandbox has", port).Hint("use a port from %d up", firstUnprivileged)
		case port == netip.MustParseAddrPort(DoorAddress).Port():
			return problem.Input("port %d is the sandbox's door", port).Hint("move that server to another port")
		case slices.Contains(ports[:i], port):
			return problem.Input("port %d is listed twice", port)
		}
	}
	return nil
}
