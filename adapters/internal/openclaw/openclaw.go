// Package openclaw runs OpenClaw as a Task Host.
package openclaw

import (
	"encoding/json"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/internal/review"
)

const tested = "2026.9.6"

// Adapter is the host.Adapter for OpenClaw.
type Adapter struct{}

// About implements host.Adapter.
func (Adapter) About() host.About {
	return host.About{
		Name: "openclaw", APIs: []string{"openai-chat", "anthropic", "openai"},
		// It refuses a config with keys that it does not know.
		Tested: tested, Oldest: tested,
		Install: "npm install -g openclaw@" + tested,
		Proc:    true,
	}
}

// Command implements host.Adapter.
//
// OpenClaw rewrites its message and looks for commands and images in it. So it
// gets a fixed one, and the plugin reads the brief from stdin.
func (Adapter) Command(brief review.Brief) host.Command {
	stdin, _ := json.Marshal(object{"instructions": brief.Instructions, "prompt": brief.Prompt}) // Strings always encode.
	return host.Command{Args: append(sessionArgs(), "--message", "Review this change."), Env: offline(), Stdin: string(stdin)}
}

// sessionArgs use agent --local, because agent exec runs no plugin's hooks.
func sessionArgs() []string { return []string{"agent", "--local", "--agent", "main", "--timeout", "0"} }

func offline() []string {
	return []string{
		"OPENCLAW_OFFLINE=1", "OPENCLAW_NO_AUTO_UPDATE=1", "OPENCLAW_NO_RESPAWN=1",
		"OPENCLAW_DISABLE_BUNDLED_PLUGINS=1", "NODE_DISABLE_COMPILE_CACHE=1",
	}
}
