package openclaw

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

var (
	//go:embed everyday.mjs
	everydayPlugin string
	//go:embed probe.mjs
	probeScript string
)

const everydayManifest = `{"id": "` + id + `", "activation": {"onStartup": true}, "configSchema": {"type": "object"}}`

// Wiring implements wiring.Host.
type Wiring struct{}

// About implements wiring.Host.
func (Wiring) About() host.About { return Adapter{}.About() }

// Folder is OpenClaw's state folder.
func (Wiring) Folder(user wiring.User) string {
	usual := ".openclaw"
	if profile := strings.TrimSpace(user.Getenv("OPENCLAW_PROFILE")); profile != "" && !strings.EqualFold(profile, "default") {
		usual += "-" + filepath.Base(profile)
	}
	return cmp.Or(pathIn(user, "OPENCLAW_STATE_DIR"), filepath.Join(homeOf(user), usual))
}

func homeOf(user wiring.User) string {
	return cmp.Or(expand(user.Getenv("OPENCLAW_HOME"), user.Home), user.Home)
}

// pathIn returns the absolute path in a variable, or "".
func pathIn(user wiring.User, variable string) string {
	return expand(user.Getenv(variable), homeOf(user))
}

func expand(path, home string) string {
	if path = strings.TrimSpace(path); path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	if absolute, err := filepath.Abs(path); err == nil && path != "" {
		return absolute
	}
	return path
}

// userFiles are one user's, during one step.
type userFiles struct {
	wiring.Target
	*userConfig
	folder string
}

func (w Wiring) files(e *wiring.Editor, target wiring.Target) userFiles {
	folder := w.Folder(target.User)
	path := cmp.Or(pathIn(target.User, "OPENCLAW_CONFIG_PATH"), filepath.Join(folder, "openclaw.json"))
	return userFiles{target, &userConfig{editor: e, root: e.Open(path, splice.JSON5)}, folder}
}

// Steps implements wiring.Host.
func (w Wiring) Steps(target wiring.Target) []wiring.Step {
	edit := func(do func(userFiles) error) func(*wiring.Editor) error {
		return func(e *wiring.Editor) error {
			u := w.files(e, target)
			err := do(u)
			return cmp.Or(u.err, err)
		}
	}
	return target.Steps(edit(userFiles.hooks), edit(userFiles.consent), edit(userFiles.mcp), edit(userFiles.broker))
}

// Probe runs the installed plugin in Node, since OpenClaw itself would need a model. It
// runs nothing that someone else has put there.
func (w Wiring) Probe(e *wiring.Editor, target wiring.Target) (wiring.Probe, error) {
	u := w.files(e, target)
	module := u.pluginFile("plugin.mjs")
	if module.Text(document.Whole) != everydayPlugin || !document.Equal(u.get("plugins", "entries", id, "config"), u.pluginConfig()) {
		return wiring.Probe{}, problem.Refused("%s does not have the plugin", u.root.Path)
	}
	script, _ := lookReal("openclaw") // Without it, any Node will do.
	interpreter, err := findNode(filepath.Dir(script))
	if err != nil {
		return wiring.Probe{}, problem.Refused("the plugin cannot be tried: %w", err).Hint("put OpenClaw's node on PATH")
	}
	config, _ := json.Marshal(u.pluginConfig()) // Strings and numbers always encode.
	event, err := json.Marshal(said{Event: beforeTool, Tool: actor.GateProbe, Input: json.RawMessage("{}")})
	return wiring.Probe{Command: []string{interpreter, "--input-type=module", "--eval", probeScript, module.Path, string(config)}, Event: event}, err
}

func (u userFiles) pluginDir() string { return filepath.Join(u.folder, id+"-plugin") }

func (u userFiles) pluginFile(name string) *wiring.File {
	return u.editor.Open(filepath.Join(u.pluginDir(), name), document.Text{})
}

func (u userFiles) pluginConfig() document.Table {
	return document.Table{"hook": u.Hook, "timeoutMs": wiring.HookTimeout.Milliseconds()}
}

func (u userFiles) hooks() error {
	if len(u.root.Bytes()) == 0 {
		// A new file would hide the settings that OpenClaw still reads under its old name.
		for _, old := range []string{filepath.Join(u.folder, "clawdbot.json"), filepath.Join(homeOf(u.User), ".clawdbot", "clawdbot.json")} {
			if _, err := os.Stat(old); err == nil {
				return problem.Refused("OpenClaw's settings are still in %s", old).Hint("move them with `openclaw doctor --fix`, and run this again")
			}
		}
	}
	u.pluginFile("package.json").Set(pluginPackage+"\n", document.Whole)
	u.pluginFile("openclaw.plugin.json").Set(everydayManifest+"\n", document.Whole)
	u.pluginFile("plugin.mjs").Set(everydayPlugin, document.Whole)
	u.include(u.pluginDir(), "plugins", "load", "paths")
	u.set(document.Table{
		"enabled": true, "config": u.pluginConfig(), "hooks": document.Table{"allowConversationAccess": true},
	}, "plugins", "entries", id)
	return wiring.CheckUnexpanded("OpenClaw", append([]string{u.folder}, u.Hook...)...)
}

// consent starts no allow-list, since that would shut out every other plugin.
func (u userFiles) consent() error {
	switch {
	case u.get("plugins", "enabled") == false:
		return problem.Refused("plugins.enabled in %s switches the hook off", u.root.Path).Hint("remove that setting, and run this again")
	case slices.Contains(u.list("plugins", "deny"), any(id)):
		return problem.Refused("plugins.deny in %s switches the hook off", u.root.Path).Hint("take %s off that list, and run this again", id)
	case len(u.list("plugins", "allow")) > 0:
		u.include(id, "plugins", "allow")
	}
	return nil
}

func (u userFiles) mcp() error {
	u.set(document.Table{"command": u.MCP[0], "args": u.MCP[1:], "requestTimeoutMs": wiring.HookTimeout.Milliseconds()}, "mcp", "servers", id)
	return nil
}
