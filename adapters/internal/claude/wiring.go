package claude

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/jsonhooks"
	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/internal/problem"
)

const folderVariable, addressVariable = "CLAUDE_CONFIG_DIR", "ANTHROPIC_BASE_URL"

// Wiring implements wiring.Host.
type Wiring struct{ jsonhooks.Everyday }

// About implements wiring.Host.
func (Wiring) About() host.About { return Adapter{}.About() }

// Folder implements wiring.Host.
func (Wiring) Folder(user wiring.User) string { return user.Folder(folderVariable, ".claude") }

// MaxBrief implements wiring.Limited. Of anything longer, the model gets only the start.
func (Wiring) MaxBrief() int { return 10_000 }

// Steps implements wiring.Host.
func (w Wiring) Steps(target wiring.Target) []wiring.Step {
	u := w.files(target)
	return target.Steps(u.hooks, u.consent, u.mcp, u.broker)
}

// Probe implements wiring.Host.
func (w Wiring) Probe(e *wiring.Editor, target wiring.Target) (wiring.Probe, error) {
	return jsonhooks.Probe(name, e.Open(w.files(target).settings, document.JSON{}), target.Hook)
}

// userFiles are one user's. Claude Code keeps its MCP servers in state, not in settings.
type userFiles struct {
	wiring.Target
	folder, settings, state string
}

func (w Wiring) files(target wiring.Target) userFiles {
	folder := w.Folder(target.User)
	return userFiles{target, folder, filepath.Join(folder, "settings.json"), filepath.Join(target.Folder(folderVariable, ""), ".claude.json")}
}

func (u userFiles) hooks(e *wiring.Editor) error {
	settings := e.Open(u.settings, document.JSON{})
	for _, event := range jsonhooks.Wired() {
		settings.Include(jsonhooks.Group(name, jsonhooks.Handler(event, u.Hook)), "hooks", string(event))
	}
	if err := settings.CheckStrictJSON("Claude Code", true); err != nil {
		return err
	}
	return u.checkHooksRun(e, settings)
}

func (u userFiles) checkHooksRun(e *wiring.Editor, settings *wiring.File) error {
	if settings.Get("disableAllHooks") == true {
		return wiring.HookOff("disableAllHooks", settings.Path)
	}
	for _, variable := range []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"} {
		if where := u.setIn(settings, variable, wiring.IsOn); where != "" {
			return wiring.HookOff(variable, where)
		}
	}
	const wrapper = "CLAUDE_CODE_SHELL_PREFIX"
	if where := u.setIn(settings, wrapper, func(value any) bool { return value != nil && value != "" }); where != "" {
		return problem.Refused("%s in %s runs another program in the hook's place", wrapper, where).Hint("remove it, and run this again")
	}
	for _, path := range u.managed() {
		const pluginsOnly = "strictPluginOnlyCustomization"
		locked := wiring.Peek(path, document.JSON{}, pluginsOnly)
		if some, _ := locked.(document.List); locked == true || slices.Contains(some, any("hooks")) {
			return wiring.HookOff(pluginsOnly, path)
		}
		for _, key := range []string{"disableAllHooks", "allowManagedHooksOnly"} {
			if wiring.Peek(path, document.JSON{}, key) == true {
				return wiring.HookOff(key, path)
			}
		}
	}
	for _, path := range matching(".claude", "settings*.json") {
		if wiring.Peek(path, document.JSON{}, "disableAllHooks") == true {
			e.Note("disableAllHooks in %s switches the hook off in this project", path)
		}
	}
	return nil
}

// managed returns the files of the machine's own settings, which outrank the user's.
func (u userFiles) managed() []string {
	return append(matching(u.SystemFile("claude-code", "managed-settings.d"), "*.json"), u.SystemFile("claude-code", "managed-settings.json"))
}

// setIn returns where a variable has a value that counts, or "".
func (u userFiles) setIn(settings *wiring.File, variable string, counts func(any) bool) string {
	switch {
	case counts(settings.Get("env", variable)):
		return settings.Path
	case counts(u.Getenv(variable)):
		return "the environment"
	}
	for _, path := range append(u.managed(), u.state) {
		if counts(wiring.Peek(path, document.JSON{}, "env", variable)) {
			return path
		}
	}
	return ""
}

// matching is a glob in a folder whose own name is no pattern.
func matching(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // The patterns are sound.
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

// consent is for the authority's own tools, which it judges itself. A user's hooks need none.
func (u userFiles) consent(e *wiring.Editor) error {
	e.Open(u.settings, document.JSON{}).Include(wiring.Item{Value: jsonhooks.Namespace}, "permissions", "allow")
	return nil
}

func (u userFiles) mcp(e *wiring.Editor) error {
	state := e.Open(u.state, document.JSON{})
	state.Set(object{"type": "stdio", "command": u.MCP[0], "args": u.MCP[1:], "alwaysLoad": true}, "mcpServers", host.ServerName)
	return state.CheckStrictJSON("Claude Code", true)
}

func (u userFiles) broker(e *wiring.Editor) error {
	settings := e.Open(u.settings, document.JSON{})
	for _, cloud := range []string{"BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD"} {
		if where := u.setIn(settings, "CLAUDE_CODE_USE_"+cloud, wiring.IsOn); where != "" {
			return wiring.PastBroker("CLAUDE_CODE_USE_"+cloud, where)
		}
	}
	for _, path := range u.managed() {
		if address := wiring.Peek(path, document.JSON{}, "env", addressVariable); address != nil && address != u.Broker.URL {
			return wiring.PastBroker(addressVariable, path)
		}
	}
	key := wiring.Key{Provider: "anthropic", Upstream: u.Broker.Upstream(cmp.Or(settings.Text("env", addressVariable), u.Getenv(addressVariable)))}
	for _, variable := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"} {
		settings.TakeKey(key, "env", variable)
		settings.Set("", "env", variable) // One from the shell would outrank the helper.
	}
	e.Open(u.state, document.JSON{}).TakeKey(key, "primaryApiKey")
	for _, path := range append(matching(filepath.Join(u.folder, "backups"), ".claude.json.backup*"), u.state+".backup") {
		if wiring.Peek(path, document.JSON{}, "primaryApiKey") != nil { // Claude Code's own copies of its state
			e.Open(path, document.JSON{}).TakeKey(key, "primaryApiKey")
		}
	}
	settings.Set(u.Broker.URL, "env", addressVariable)
	settings.Set(wiring.ShellLine(u.Broker.TokenCommand), "apiKeyHelper")
	if u.Broker.CAFile != "" {
		settings.Set(u.Broker.CAFile, "env", "NODE_EXTRA_CA_CERTS")
	}
	return nil
}
