// Package orchestrator runs the life of a job, from a revision range to a
// receipt. It is the engine behind the sequester command.
//
// A program that calls it must call ServeSandbox first, because the sandbox's
// init is that same executable.
package orchestrator

import (
	"maps"
	"os"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/testrun"
	"github.com/sequester/sequester/orchestrator/internal/workcopy"
	"github.com/sequester/sequester/probes"
)

// ServeSandbox returns at once in an ordinary process. In a sandbox it runs the
// probes and the Task Hosts on request, and never returns.
func ServeSandbox() {
	adapters.ServeTools()
	tasks := adapters.Tasks()
	tasks[probes.TaskName] = probes.Task
	tasks[testrun.TaskName] = testrun.Task
	maps.Copy(tasks, workcopy.Tasks())
	isolation.Main(tasks)
}

// DistrustCheckout takes the work tree around dir off this process's PATH, where
// npm or direnv may have put it. Call it before anything looks for git, a sandbox
// backend or a Task Host, or a change could supply its own reviewer.
func DistrustCheckout(dir string) error {
	return os.Setenv("PATH", home.PathOutside(os.Getenv("PATH"), dir))
}

// Choices override the operator's config. An empty field leaves it to the config.
type Choices struct {
	// Config is the path of the config, if not the usual one.
	Config                         string
	Host, Provider, Model, Backend string
	// Reviewer is a name in the config. It stands for Host, Provider and Model.
	Reviewer string
	// Test is the name of a test in the config, or a command.
	Test string
}

func (c Choices) load() (*config.Settings, error) { return config.Load(config.Flags(c)) }
