// Package host says what Sequester needs to know of an outside Task Host. Each
// one is a folder beside this that implements Adapter.
//
// Such a host gets no tool of its own. Its tools come from the MCP server at
// ToolServer, and it runs Hook at its start, around each tool call and at its stop.
package host

import (
	"context"

	"github.com/sequester/sequester/adapters/internal/hook"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/isolation/runtimes"
)

const (
	// Hook is the hook program. It takes an event on stdin, and an optional
	// argument: what to print, before exit code 2, if the door cannot answer.
	Hook = hook.Path
	// HookTimeout is how long a host must wait for Hook, which gives up sooner.
	HookTimeout = 3 * hook.Patience
	// ToolServer is an MCP server on stdio. It needs no arguments.
	ToolServer = "/sequester/tools"
	// JoinGroup is an argument that moves ToolServer into its host's process group.
	JoinGroup = "--join-group"
	// ServerName is what a host's config calls ToolServer.
	ServerName = "sequester"
	// WorkDir is where a host works in a workshop.
	WorkDir = "/work"
	// Home is the sandbox's HOME, which starts empty.
	Home = "/home/sandbox"
	// PlaceholderKey stands in for the provider key, which the broker adds.
	PlaceholderKey = "sequester-placeholder"
)

// Adapter runs one Task Host. Nothing from the user but the brief reaches its
// config or its arguments.
type Adapter interface {
	About() About
	// Find looks on PATH for the program, and says what it needs in a sandbox.
	// If there is none, the error wraps exec.ErrNotFound.
	Find(context.Context) (runtimes.Source, error)
	// Config is asked before the sandbox starts, so the brief has no Prompt yet.
	Config(review.Brief) ([]File, error)
	Command(review.Brief) Command
	review.Dialect
	Worker
}

// About is what is known of a host without looking at the machine.
type About struct {
	Name string
	// APIs are the provider formats that it speaks, the default first.
	APIs []string
	// Tested is the version that the interop tests run. One before Oldest is refused.
	Tested, Oldest string
	// Install is the command that installs the tested version.
	Install string
	// Proc is true if it cannot run without /proc.
	Proc bool
	// PageBytes is the most that it passes whole from a tool to the model, if that
	// is less than a usual page of the diff.
	PageBytes int
}

// File is a file in the sandbox. One under Home is written at the start; any
// other is mounted read-only.
type File struct {
	Path    string
	Content []byte
	// Self makes the file this executable, which goes by the name that it is run under.
	// As /bin/sh, it runs Hook and nothing else.
	Self bool
	// Yields leaves a file under Home as it is, if there is one.
	Yields bool
}

// Command completes the runtime's own entry point and environment.
type Command struct {
	Args, Env []string
	Stdin     string
}
