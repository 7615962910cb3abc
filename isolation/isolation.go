// Package isolation runs code in a sandbox that sees only what a Boundary
// names and has one way out, the door.
//
// A Boundary becomes one OCI runtime spec, and a backend builds that spec's
// namespaces and mounts. The first process inside, the init, is the calling
// program itself: it enters through Main, gives up its capabilities, puts all
// of its threads under Landlock and seccomp, and then runs Tasks on request.
//
// Launch does not prove that the backend did its job. Package probes does, and
// should make the first Call. From the second Call on, assume that whoever
// wrote the task's input controls the init; this package does.
package isolation

import (
	"context"
	"io"

	"github.com/sequester/sequester/isolation/internal/layout"
)

// DoorAddress is where a sandbox reaches the listener that Sandbox.Door returns.
const DoorAddress = layout.DoorAddress

// The HOME and the working directory of every sandbox.
const (
	HomeDir = layout.Home
	WorkDir = layout.WorkDir
)

// A Task is work that the init does on request. Processes that it starts are
// killed when it returns, and their orphans are reaped while it runs. Its context
// ends on Sandbox.Interrupt. It must start programs from its own goroutine: only
// those are kept from looking into a Terminal's processes through /proc.
type Task func(ctx context.Context, input []byte) ([]byte, error)

// Main returns at once in an ordinary process. In a sandbox's init it serves
// tasks and never returns. It must be the first call of main, and of TestMain,
// in every program that calls Launch or Diagnose. With package early, which the
// probes use, the init is confined even before that.
func Main(tasks map[string]Task) { enter(tasks) }

// Options chooses how a Boundary is enforced.
type Options struct {
	// Backend is one of Backends. If it is empty, bubblewrap is used when a
	// recent enough one is on PATH, and userns otherwise; oci (runc) and
	// gvisor (runsc) must be named. A backend that fails is never replaced.
	Backend string
	// Output, if set, gets what the sandbox prints, which then has no limit. The
	// bytes are untrusted. While a write blocks, so do the sandbox and Close; after
	// one fails, the rest is dropped.
	Output io.Writer
}

// Lend gives the folder dir and all that it holds to an id that no account has,
// or to the one that dir was lent to before. Root's sandbox runs as the owner of
// its HOME, or else of its first writable mount, which must have been lent. Lend
// follows no link. For a normal user, whose sandbox is that user, it does nothing.
func Lend(dir string) error { return lend(dir) }

// Backends returns the names that Options.Backend accepts.
func Backends() []string { return []string{"bubblewrap", "userns", "oci", "gvisor"} }
