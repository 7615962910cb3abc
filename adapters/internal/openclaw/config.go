package openclaw

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/internal/review"
)

//go:embed plugin.mjs
var plugin []byte

const (
	// pluginDir is under HOME, as OpenClaw loads no plugin that another user owns.
	pluginDir  = host.Home + "/plugin"
	configPath = host.Home + "/.openclaw/openclaw.json"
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
	provider, err := brokerProvider(brief.API, brief.Door, brief.Model, brief.OutputTokens)
	if err != nil {
		return nil, err
	}
	tools := []string{toolPrefix + review.Denied}
	for _, tool := range review.Tools() {
		tools = append(tools, toolPrefix+tool.Name)
	}
	config, err := json.Marshal(settings(brief.Model, provider, particulars{
		agent: object{"contextInjection": "never"}, tools: object{"allow": tools}, server: object{"command": host.ToolServer},
		plugin: object{"hook": host.Hook, "timeoutMs": host.HookTimeout.Milliseconds()},
	}))
	if err != nil {
		return nil, err
	}
	return []host.File{
		{Path: configPath, Content: config},
		{Path: pluginDir + "/package.json", Content: []byte(pluginPackage)},
		{Path: pluginDir + "/openclaw.plugin.json", Content: []byte(pluginManifest)},
		{Path: pluginDir + "/plugin.mjs", Content: plugin},
	}, nil
}

func brokerProvider(format, server, name string, outputTokens int64) (object, error) {
	api, address := apiAt(format, server)
	if api == "" {
		return nil, fmt.Errorf("openclaw does not speak %s", format)
	}
	model := object{"id": name, "name": name, "contextWindow": contextTokens}
	if outputTokens > 0 {
		model["maxTokens"] = outputTokens
	}
	if format == "openai-chat" {
		// Reasoning that a model sends goes back to it, as Kimi needs. None is asked for.
		model["reasoning"], model["compat"] = true, object{"supportsReasoningEffort": false, "supportsDeveloperRole": false}
	}
	return object{
		"api": api, "baseUrl": address, "apiKey": host.PlaceholderKey, "timeoutSeconds": requestSeconds,
		"models": []object{model},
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

// particulars are the settings in which a review and a task differ.
type particulars struct{ agent, tools, server, plugin object }

func settings(model string, provider object, p particulars) object {
	maps.Copy(p.agent, object{
		"model": object{"primary": id + "/" + model}, "compaction": object{"enabled": false},
		"skipBootstrap": true, "skills": []string{},
	})
	// These would hide calls from the broker.
	maps.Copy(p.tools, object{"toolSearch": false, "codeMode": false})
	return object{
		"update": object{"checkOnStart": false},
		"models": object{"mode": "replace", "providers": object{id: provider}},
		"agents": object{"defaults": p.agent},
		"tools":  p.tools,
		"mcp":    object{"servers": object{id: p.server}},
		"plugins": object{
			"allow": []string{id}, "load": object{"paths": []string{pluginDir}}, "slots": object{"memory": "none"},
			"entries": object{id: object{"enabled": true, "hooks": object{"allowConversationAccess": true}, "config": p.plugin}},
		},
	}
}
