package codex

import (
	_ "embed"
	"fmt"
	"time"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/jsonhooks"
	"github.com/sequester/sequester/internal/review"
)

const (
	// Codex runs the hooks here unasked, and no other config can switch them off.
	requirementsPath = "/etc/codex/requirements.toml"
	settingsPath     = "/etc/codex/config.toml"
	catalogPath      = "/etc/codex/models.json"
)

// settings is a format that takes the catalog, the door, and the tool server's
// name, path and argument.
//
//go:embed config.toml.tmpl
var settings string

// Config returns the hooks, the settings and the model, and the stand-in for the
// shell through which Codex starts its hooks.
func (Adapter) Config(brief review.Brief) ([]host.File, error) {
	models, err := catalog(brief.Model, brief.Instructions, nil)
	required := requirements(host.Hook, host.HookTimeout, jsonhooks.SessionStart, jsonhooks.PreToolUse, jsonhooks.PostToolUse, jsonhooks.Stop)
	return []host.File{
		{Path: requirementsPath, Content: required},
		{Path: settingsPath, Content: fmt.Appendf(nil, settings, catalogPath, brief.Door+"/v1", host.ServerName, host.ToolServer, host.JoinGroup)},
		{Path: catalogPath, Content: models},
		{Path: "/bin/sh", Self: true},
	}, err
}

// requirements rule out unified_exec, whose input to a running process passes no hook.
func requirements(program string, timeout time.Duration, events ...jsonhooks.Event) []byte {
	text := []byte("allow_managed_hooks_only = true\nfeatures = { hooks = true, unified_exec = false }\n")
	for _, event := range events {
		extra := ""
		switch event {
		case jsonhooks.PreToolUse:
			extra = `, onFailure = "block"`
		case jsonhooks.SessionStart:
			extra = ", additionalContextLimit = 0" // Else Codex cuts the middle out of a long memory.
		default:
		}
		text = fmt.Appendf(text, "[[hooks.%s]]\nhooks = [{ type = \"command\", command = %q, timeout = %.0f%s }]\n",
			event, program, timeout.Seconds(), extra)
	}
	return text
}

// Command implements host.Adapter.
func (Adapter) Command(brief review.Brief) host.Command {
	return host.Command{Args: sessionArgs(brief.Model, "read-only"), Stdin: brief.Prompt}
}

// sessionArgs start one new session that is never saved.
func sessionArgs(model, sandbox string) []string {
	return []string{
		"exec", "--ephemeral", "--skip-git-repo-check", "--strict-config", "--ignore-user-config", "--ignore-rules",
		"--sandbox", sandbox, "--model=" + model, "-",
	}
}
