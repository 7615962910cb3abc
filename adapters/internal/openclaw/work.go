package openclaw

import (
	"encoding/json"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/isolation/runtimes"
)

const (
	// workspace is where OpenClaw finds its instructions, skills and plugins, and leaves its notes.
	workspace = host.Home + "/.openclaw/workspace"
	taskPath  = host.Home + "/.openclaw/task.txt"
)

// Work implements host.Worker.
func (Adapter) Work(_ *runtimes.Runtime, w shift.Work) (host.Post, error) {
	provider, err := brokerProvider(w.API, host.BrokerURL(w), w.Model, int64(w.OutputTokens))
	if err != nil {
		return host.Post{}, err
	}
	timeout := host.WorkHookTimeout.Milliseconds()
	config, err := json.Marshal(settings(w.Model, provider, particulars{
		agent: object{"workspace": workspace, "cwd": host.WorkDir},
		tools: object{
			"allow": []string{"read", "write", "edit", "exec", "process", toolPrefix + "*"},
			"exec":  object{"host": "gateway", "mode": "full"},
		},
		server: object{"url": host.AuthorityTools, "transport": "streamable-http", "requestTimeoutMs": timeout},
		plugin: object{"hook": []string{host.WorkHook}, "timeoutMs": timeout},
	}))
	// Its log would mix with the last words, and /proc is read-only.
	env := append(offline(), "OPENCLAW_LOG_LEVEL=error", "OPENCLAW_CHILD_OOM_SCORE_ADJ=0")
	return host.Post{
		Files: []host.File{
			{Path: configPath, Content: config},
			{Path: pluginDir + "/package.json", Content: []byte(pluginPackage)},
			{Path: pluginDir + "/openclaw.plugin.json", Content: []byte(everydayManifest)},
			{Path: pluginDir + "/plugin.mjs", Content: []byte(everydayPlugin)},
			{Path: workspace + "/AGENTS.md", Content: []byte(w.Instructions + "\n\n" + host.ReadRules + "\n")},
			{Path: taskPath, Content: []byte(host.TaskHeading + w.Task)},
		},
		Command: host.Command{Args: append(sessionArgs(), "--message-file", taskPath), Env: env},
		Dir:     workspace, // It would read a .env in its working directory.
	}, err
}
