package host

import (
	"time"

	"github.com/sequester/sequester/adapters/internal/hook"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
)

const (
	// WorkHook is Hook in a workshop.
	WorkHook = hook.WorkPath
	// WorkHookTimeout is how long a host must wait for WorkHook.
	WorkHookTimeout = hook.WorkPatience + 20*time.Second
	// Door is the origin of a sandbox's door.
	Door = "http://" + isolation.DoorAddress
	// AuthorityTools is the authority's MCP server, which a host's config calls ServerName.
	AuthorityTools = Door + actor.MCPRoute

	// TaskHeading keeps a task that starts with a slash from being taken for a command.
	TaskHeading = "Your task:\n\n"
	// ReadRules is for a host that would read these files only with the repository's settings.
	ReadRules = "Before you start, read AGENTS.md and CLAUDE.md in " + WorkDir + ", if they exist."
)

// BrokerURL is what a host takes for its model's provider. It has no /v1 at its end.
func BrokerURL(w shift.Work) string { return Door + "/model/" + w.Provider }

// Worker is an Adapter in a workshop. There the host has its own shell and file tools,
// and asks WorkHook before each, in the dialect of a wired host.
type Worker interface {
	// Work fails if the runtime lacks something that the host needs for it.
	Work(*runtimes.Runtime, shift.Work) (Post, error)
}

// Post is how a host is set to work. Its environment, and its files outside Home, do not depend
// on the task.
type Post struct {
	Files []File
	Command
	// Dir is where it starts, if not in WorkDir.
	Dir string
	// Stale are patterns of the files that an earlier sandbox may have left in its way.
	Stale []string
	// Unproxied are hosts to add to NO_PROXY.
	Unproxied []string
}
