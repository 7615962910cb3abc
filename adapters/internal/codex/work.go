package codex

import (
	_ "embed"
	"fmt"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/jsonhooks"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/isolation/runtimes"
)

// workSettings is a format that takes the catalog, the broker, and the name, address and
// timeout of the authority's tools.
//
//go:embed work.toml.tmpl
var workSettings string

// role takes the place of the instructions in Codex's own catalog.
const role = "You are a coding agent with a shell. Nobody can answer a question, so finish the task by yourself. " +
	"Edit files with apply_patch, check your work, and end with a short account of it.\n\n"

// Work implements host.Worker.
func (Adapter) Work(_ *runtimes.Runtime, w shift.Work) (host.Post, error) {
	models, err := catalog(w.Model, role+w.Instructions+"\n\n"+host.ReadRules, object{
		"shell_type": "shell_command", "apply_patch_tool_type": "freeform",
		"truncation_policy": object{"mode": "bytes", "limit": 40_000},
	})
	required := requirements(host.WorkHook, host.WorkHookTimeout, jsonhooks.Wired()...)
	return host.Post{
		Files: []host.File{
			{Path: requirementsPath, Content: required},
			{Path: settingsPath, Content: fmt.Appendf(nil, workSettings,
				catalogPath, host.BrokerURL(w)+"/v1", host.ServerName, host.AuthorityTools, host.WorkHookTimeout.Seconds())},
			{Path: catalogPath, Content: models},
		},
		Command: host.Command{Args: sessionArgs(w.Model, "danger-full-access"), Stdin: w.Task},
	}, err
}
