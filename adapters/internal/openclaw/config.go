package openclaw

import (
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/internal/review"
)

//go:embed plugin.mjs
var plugin []byte

const (
	// pluginDir is under HOME, as OpenClaw loads no plugin that another user owns.
	pluginDir = host.Home + "/plugin"
	// id names the plugin, its provider and the tool server.
	id = host.ServerName

	pluginPackage  = `{"name": "` + id + `", "version": "1.0.0", "type": "module", "openclaw": {"extensions": ["./plugin.mjs"]}}`
	pluginManifest = `{"id": "` + id + `", "providers": ["` + id + `"], "activation": {"onStartup": true},
		"contracts": {"agentToolResultMiddleware": ["openclaw"]}, "configSchema": {"type": "object"}}`

	// OpenClaw never meets these limits. The broker's budgets come first, and a
	// request that is too long for the model must fail, not be cut.
	contextTokens  = 10_000_000
	requestSeconds = 24 * 60 * 60
)

type object = map[string]any

// Config implements host.Adapter.
func (Adapter) Config(brief review.Brief) ([]host.File, error) {
	model := object{"id": brief.Model, "name": brief.Model, "contextWindow": contextTokens, "maxTokens": brief.OutputTokens}
	api, address := apiAt(brief.API, brief.Door)
	if api == "" {
		return nil, fmt.Errorf("openclaw does not speak %s", brief.API)
	}
	if brief.API == "openai-chat" {
		// Reasoning that a model sends goes back to it, as Kimi needs. None is asked for.
		model["reasoning"], model["compat"] = true, object{"supportsReasoningEffort": false, "supportsDeveloperRole": false}
	}
	provider := object{
		"api": api, "baseUrl": address, "apiKey": host.PlaceholderKey, "timeoutSeconds": requestSeconds,
		"models": []object{model},
	}
	config, err := json.Marshal(settings(brief.Model, provider))
	if err != nil {
		return nil, err
	}
	return []host.File{
		{Path: host.Home + "/.openclaw/openclaw.json", Content: config},
		{Path: pluginDir + "/package.json", Content: []byte(pluginPackage)},
		{Path: pluginDir + "/openclaw.plugin.json", Content: []byte(pluginManifest)},
		{Path: pluginDir + "/plugin.mjs", Content: plugin},
	}, nil
}

// apiAt returns OpenClaw's name for a provider format, or "", and the base URL that it
// expects for a server.
func apiAt(api, server string) (name, baseURL string) {
	if api == "anthropic" {
		return "anthropic-messages", server
	}
	return map[string]string{"openai-chat": "openai-completions", "openai": "openai-responses"}[api], server + "/v1"
}

func settings(model string, provider object) object {
	tools := []string{toolPrefix + review.Denied}
	for _, tool := range review.Tools() {
		tools = append(tools, toolPrefix+tool.Name)
	}
	return object{
		"update": object{"checkOnStart": false},
		"models": object{"mode": "replace", "providers": object{id: provider}},
		"agents": object{"defaults": object{
			"model": object{"primary": id + "/" + model}, "compaction": object{"enabled": false},
			"skipBootstrap": true, "contextInjection": "never", "skills": []string{},
		}},
		// Tool search and code mode would hide calls from the broker.
		"tools": object{"allow": tools, "toolSearch": false, "codeMode": false},
		"mcp":   object{"servers": object{id: object{"command": host.ToolServer}}},
		"plugins": object{
			"allow": []string{id}, "load": object{"paths": []string{pluginDir}}, "slots": object{"memory": "none"},
			"entries": object{id: object{
				"enabled": true, "hooks": object{"allowConversationAccess": true},
				"config": object{"hook": host.Hook, "timeoutMs": host.HookTimeout.Milliseconds()},
			}},
		},
	}
}
