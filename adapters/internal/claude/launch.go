package claude

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/jsonhooks"
	"github.com/sequester/sequester/internal/review"
)

const (
	// No other source of settings can override these, or switch their hooks off.
	settingsPath     = "/etc/claude-code/managed-settings.json"
	serversPath      = "/etc/claude-code/servers.json"
	instructionsPath = "/etc/claude-code/instructions.txt"
)

type object = map[string]any

// Config returns the managed settings, the tool server and the system prompt.
func (Adapter) Config(brief review.Brief) ([]host.File, error) {
	settings, settingsErr := managedSettings(host.Hook, host.HookTimeout,
		jsonhooks.SessionStart, jsonhooks.PreToolUse, jsonhooks.PostToolUse, jsonhooks.PostToolUseFailure,
		jsonhooks.Stop, jsonhooks.StopFailure,
	)
	servers, serversErr := json.Marshal(object{"mcpServers": object{
		host.ServerName: object{"command": host.ToolServer, "alwaysLoad": true},
	}})
	return []host.File{
		{Path: settingsPath, Content: settings},
		{Path: serversPath, Content: servers},
		{Path: instructionsPath, Content: []byte(brief.Instructions)},
	}, errors.Join(settingsErr, serversErr)
}

func managedSettings(program string, timeout time.Duration, events ...jsonhooks.Event) ([]byte, error) {
	hooks := object{}
	for _, event := range events {
		// With args, even none, the hook starts without a shell.
		hook := object{"type": "command", "command": program, "args": []string{}, "timeout": timeout.Seconds()}
		if event == jsonhooks.PreToolUse {
			hook["onFailure"] = "block"
		}
		hooks[string(event)] = []object{{"hooks": []object{hook}}}
	}
	return json.Marshal(object{
		"allowManagedHooksOnly": true, "allowManagedPermissionRulesOnly": true, "hooks": hooks,
		"sandbox": object{"enabled": false}, // Its own cannot start inside ours.
	})
}

// Command implements host.Adapter.
func (Adapter) Command(brief review.Brief) host.Command {
	return host.Command{
		Args: append(sessionArgs(brief.Model), "--system-prompt-file", instructionsPath, "--tools", "", "--permission-mode", "dontAsk"),
		Env: append(brokerEnv(brief.Door),
			fmt.Sprint("CLAUDE_CODE_MAX_OUTPUT_TOKENS=", brief.OutputTokens),
			"CLAUDE_CODE_DISABLE_CLAUDE_MDS=1",
			"CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO=1",

			// The model keeps every page, whole, until its verdict.
			"MAX_MCP_OUTPUT_TOKENS=1000000",
			"DISABLE_COMPACT=1",
		),
		Stdin: brief.Prompt,
	}
}

// sessionArgs start one new session that is never saved, with no settings but ours.
func sessionArgs(model string) []string {
	return []string{
		"--print", "--no-session-persistence", "--model=" + model,
		"--setting-sources", "", "--disable-slash-commands", "--strict-mcp-config", "--mcp-config", serversPath,
	}
}

func brokerEnv(address string) []string {
	return []string{
		"ANTHROPIC_BASE_URL=" + address,
		"ANTHROPIC_API_KEY=" + host.PlaceholderKey,
		"CLAUDE_CODE_MAX_RETRIES=2",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY=1",

		// Else an @path in the prompt is read into it, with no hook.
		"CLAUDE_CODE_DISABLE_ATTACHMENTS=1",

		// The broker serves one model.
		"CLAUDE_CODE_NO_MODEL_FALLBACK=1",
		"CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP=1",
	}
}
