package claude

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/jsonhooks"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/isolation/runtimes"
)

// Work implements host.Worker.
func (Adapter) Work(_ *runtimes.Runtime, w shift.Work) (host.Post, error) {
	settings, settingsErr := managedSettings(host.WorkHook, host.WorkHookTimeout, jsonhooks.Wired()...)
	servers, serversErr := json.Marshal(object{"mcpServers": object{
		host.ServerName: object{"type": "http", "url": host.AuthorityTools, "alwaysLoad": true},
	}})
	env := append(brokerEnv(host.BrokerURL(w)),
		"ANTHROPIC_DEFAULT_HAIKU_MODEL="+w.Model, // for its small errands
		fmt.Sprint("MCP_TOOL_TIMEOUT=", host.WorkHookTimeout.Milliseconds()),
	)
	if w.OutputTokens > 0 {
		env = append(env, fmt.Sprint("CLAUDE_CODE_MAX_OUTPUT_TOKENS=", w.OutputTokens))
	}
	return host.Post{
		Files: []host.File{
			{Path: settingsPath, Content: settings},
			{Path: serversPath, Content: servers},
			{Path: instructionsPath, Content: []byte(w.Instructions + "\n\n" + host.ReadRules)},
		},
		Command: host.Command{
			Args: append(sessionArgs(w.Model),
				"--append-system-prompt-file", instructionsPath,
				"--tools", "Bash,Read,Edit,Write,Grep,Glob", "--permission-mode", "bypassPermissions",
			),
			Env:   env,
			Stdin: host.TaskHeading + w.Task,
		},
	}, errors.Join(settingsErr, serversErr)
}
