package codex

import (
	_ "embed"
	"fmt"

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
	models, err := catalog(brief)
	return []host.File{
		{Path: requirementsPath, Content: requirements()},
		{Path: settingsPath, Content: fmt.Appendf(nil, settings, catalogPath, brief.Door+"/v1", host.ServerName, host.ToolServer, host.JoinGroup)},
		{Path: catalogPath, Content: models},
		{Path: "/bin/sh", Self: true},
	}, err
}

func requirements() []byte {
	text := []byte("allow_managed_hooks_only = true\nfeatures = { hooks = true }\n")
	for _, event := range []jsonhooks.Event{jsonhooks.SessionStart, jsonhooks.PreToolUse, jsonhooks.PostToolUse, jsonhooks.Stop} {
		onFailure := ""
		if event == jsonhooks.PreToolUse {
			onFailure = `, onFailure = "block"`
		}
		text = fmt.Appendf(text, "[[hooks.%s]]\nhooks = [{ type = \"command\", command = %q, timeout = %.0f%s }]\n",
			event, host.Hook, host.HookTimeout.Seconds(), onFailure)
	}
	return text
}

// Command starts one new session that is never saved.
func (Adapter) Command(brief review.Brief) host.Command {
	return host.Command{
		Args: []string{
			"exec", "--ephemeral", "--skip-git-repo-check", "--strict-config", "--ignore-user-config", "--ignore-rules",
			"--sandbox", "read-only", "--model=" + brief.Model, "-",
		},
		Stdin: brief.Prompt,
	}
}
