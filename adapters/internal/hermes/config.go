package hermes

import (
	_ "embed"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/internal/review"
)

//go:embed plugin.py
var plugin []byte

const (
	home       = host.Home + "/.hermes"
	configPath = home + "/config.yaml"
	pluginDir  = home + "/plugins/" + host.ServerName
	// ample is a limit that Hermes never meets. The broker's budgets come first,
	// and a request that is too long for the model must fail, not be cut.
	ample = 10_000_000
)

type object = map[string]any

// Config implements host.Adapter.
func (Adapter) Config(brief review.Brief) ([]host.File, error) {
	mode := apiMode(brief.API)
	if mode == "" {
		return nil, fmt.Errorf("hermes does not speak %s", brief.API)
	}
	config, err := yaml.Marshal(settings(brief, mode))
	if err != nil {
		return nil, err
	}
	return []host.File{
		{Path: configPath, Content: config},
		{Path: home + "/.no-bundled-skills"},
		{Path: pluginDir + "/plugin.yaml", Content: []byte("name: " + host.ServerName + "\n")},
		{Path: pluginDir + "/__init__.py", Content: plugin},
	}, nil
}

// apiMode returns Hermes's name for a provider format, or "".
func apiMode(api string) string {
	return map[string]string{"openai-chat": "chat_completions", "openai": "codex_responses"}[api]
}

func brokerProvider(address, mode string) object {
	return object{host.ServerName: object{
		"base_url": address + "/v1", "api_key": host.PlaceholderKey, "api_mode": mode, "discover_models": false,
	}}
}

func settings(brief review.Brief, mode string) object {
	off := object{"enabled": false}
	// Hermes ignores a hook's exit code, so a hook that fails must print a block.
	hook := []object{{
		"command": host.Hook + " '" + block("the gate cannot be asked") + "'",
		"timeout": int(host.HookTimeout.Seconds()), "fail_closed": true,
	}}
	hooks := object{}
	for event := range moments() {
		hooks[event] = hook
	}
	return object{
		"model": object{
			"provider": ourProvider, "default": brief.Model,
			"context_length": ample, "max_tokens": brief.OutputTokens,
		},
		"providers": brokerProvider(brief.Door, mode),
		"hooks":     hooks, "hooks_auto_accept": true,
		"plugins": object{"enabled": []string{host.ServerName}},

		"mcp_servers": object{host.ServerName: object{
			"command": host.ToolServer,
			"tools":   object{"resources": false, "prompts": false},
			// Otherwise it sleeps for a second between calls.
			"supports_parallel_tool_calls": true,
		}},
		// Otherwise it starts without tools after 1.5 seconds.
		"mcp_discovery_timeout": 60,
		"tools":                 object{"tool_search": off},

		// No turns, probes or downloads of its own.
		"agent": object{
			"max_turns": ample, "environment_probe": false, "coding_context": "off", "verify_on_stop": false,
			"intent_ack_continuation": false, "tool_use_enforcement": false, "task_completion_guidance": false,
		},
		"auxiliary":   object{"title_generation": off},
		"compression": off, "curator": off, "model_catalog": off,
		"skills":   object{"creation_nudge_interval": 0},
		"memory":   object{"nudge_interval": 0, "memory_enabled": false, "user_profile_enabled": false},
		"security": object{"tirith_enabled": false, "allow_lazy_installs": false, "redact_secrets": false},
		"display":  object{"show_reasoning": false},
	}
}
