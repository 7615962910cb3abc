package hermes

import (
	_ "embed"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/isolation/runtimes"
)

// managedDir has the settings that outrank those in HOME, value by value.
const managedDir = "/etc/hermes"

var (
	//go:embed work.py
	workPlugin []byte
	//go:embed starter.yaml
	starterConfig []byte
)

// Work implements host.Worker.
func (Adapter) Work(runtime *runtimes.Runtime, w shift.Work) (host.Post, error) {
	post := host.Post{
		Files: []host.File{
			// A check for updates that never grows old.
			{Path: home + "/.update_check", Content: fmt.Appendf(nil, `{"ts": 1e12, "behind": 0, "ver": %q}`, runtime.Version)},
			{Path: pluginDir + "/plugin.yaml", Content: []byte("name: " + host.ServerName + "\n")},
			{Path: pluginDir + "/__init__.py", Content: workPlugin},
		},
		Stale: []string{pluginDir},
		Command: host.Command{
			Env: []string{
				// Else Python would import from the working directory, and from HOME.
				"PYTHONSAFEPATH=1", "PYTHONNOUSERSITE=1", "PYTHONUNBUFFERED=1",
				"HERMES_HOME=" + home, "HERMES_MANAGED_DIR=" + managedDir,
				"HERMES_EPHEMERAL_SYSTEM_PROMPT=" + w.Instructions,
			},
		},
	}
	m := managed{workSettings(w), []string{"HERMES_SAFE_MODE=0", "HERMES_YOLO_MODE=1", "HERMES_DISABLE_LAZY_INSTALLS=1"}}
	if w.Gateway == nil {
		m.forOneTask(w.Task, &post)
	} else if err := m.forGateway(runtime, *w.Gateway, &post); err != nil {
		return post, err
	}
	config, err := yaml.Marshal(m.config)
	post.Files = append(post.Files,
		host.File{Path: managedDir + "/config.yaml", Content: config},
		host.File{Path: managedDir + "/.env", Content: []byte(strings.Join(m.env, "\n") + "\n")},
	)
	post.Env = append(post.Env, m.env...)
	return post, err
}

// managed is what must hold, whatever HOME says. A .env there outranks the environment.
type managed struct {
	config object
	env    []string
}

func workSettings(w shift.Work) object {
	off := object{"enabled": false}
	model := object{"provider": ourProvider, "default": w.Model}
	if w.OutputTokens > 0 {
		model["max_tokens"] = w.OutputTokens
	}
	timeout := int(host.WorkHookTimeout.Seconds())
	guarded := []string{"/bin/sh", "-c", guard, block("Sequester denied this, as its hook has no answer"), host.WorkHook}
	return object{
		"model": model, "providers": brokerProvider(host.BrokerURL(w), apiMode(w.API)), "fallback_providers": []string{},
		"hooks": object{
			beforeTool:     []object{{"command": wiring.ShellLine(guarded), "timeout": timeout, "fail_closed": true}},
			beforeTurn:     []object{{"command": host.WorkHook, "timeout": timeout}},
			"output_spill": object{"max_chars": actor.MaxBriefing},
		},
		"hooks_auto_accept": true,
		// Hermes takes the first plugin's word on a call.
		"plugins": object{"enabled": []string{host.ServerName}, "disabled": []string{}},

		"mcp_servers": object{host.ServerName: object{
			"url": host.AuthorityTools, "enabled": true, "timeout": timeout, "tools": object{"resources": false, "prompts": false},
		}},
		"mcp_discovery_timeout": 60,
		"tools":                 object{"tool_search": off}, // It would hide calls from the broker.

		"terminal":  object{"backend": "local", "cwd": host.WorkDir},
		"approvals": object{"mode": "off", "cron_mode": "approve"},
		// Each of these downloads something.
		"security":      object{"tirith_enabled": false, "allow_lazy_installs": false},
		"model_catalog": off, "lsp": off,
	}
}

// forOneTask leaves Hermes no turn of its own, and nothing to keep for later.
func (m *managed) forOneTask(task string, post *host.Post) {
	post.Args = []string{"chat", "--quiet", "--toolsets", "terminal,file,todo," + host.ServerName, "--query=" + task}
	// The chat looks for MCP servers only if the config in HOME names one.
	own := fmt.Appendf(nil, "%s\nmcp_servers: {%s: {}}\n", starterConfig, host.ServerName)
	post.Files = append(post.Files, host.File{Path: configPath, Content: own})

	off := object{"enabled": false}
	m.config["agent"] = object{"max_turns": ample, "verify_on_stop": false, "intent_ack_continuation": false}
	m.config["auxiliary"], m.config["curator"] = object{"title_generation": off}, off
	m.config["skills"] = object{"creation_nudge_interval": 0}
	m.config["memory"] = object{"nudge_interval": 0, "memory_enabled": false, "user_profile_enabled": false}
	m.config["display"] = object{"show_reasoning": false, "inline_diffs": false} // They would mix with the last words.
}
