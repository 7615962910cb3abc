package hermes

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/lazy"
	"github.com/sequester/sequester/internal/problem"
)

//go:embed everyday.py
var everydayPlugin string

// Wiring implements wiring.Host.
type Wiring struct{}

// About implements wiring.Host.
func (Wiring) About() host.About { return Adapter{}.About() }

var profileName = lazy.Regexp(`^[a-z0-9][a-z0-9_-]*$`)

// Folder follows `hermes profile use`, as Hermes does unless HERMES_HOME names a profile.
func (Wiring) Folder(user wiring.User) string {
	root := user.Folder("HERMES_HOME", ".hermes")
	active, _ := wiring.Peek(filepath.Join(root, "active_profile"), document.Text{}, document.Whole).(string)
	if active = strings.TrimSpace(active); active == "default" || !profileName().MatchString(active) || filepath.Base(filepath.Dir(root)) == "profiles" {
		return root
	}
	return filepath.Join(root, "profiles", active)
}

// Steps implements wiring.Host.
func (w Wiring) Steps(target wiring.Target) []wiring.Step {
	u := userFiles{target, w.Folder(target.User)}
	return target.Steps(u.hooks, u.consent, u.mcp, u.broker)
}

// Probe implements wiring.Host. Hermes passes over a hook that lacks consent.
func (w Wiring) Probe(e *wiring.Editor, target wiring.Target) (wiring.Probe, error) {
	u := userFiles{target, w.Folder(target.User)}
	if config := u.config(e); !holds(config.Get("hooks", beforeTool), func(entry any) bool { return document.Equal(entry, u.handler(beforeTool)) }) {
		return wiring.Probe{}, problem.Refused("%s does not have the hook", config.Path)
	}
	if allowlist := u.allowlist(e); !holds(allowlist.Get("approvals"), u.approves(beforeTool)) {
		return wiring.Probe{}, problem.Refused("%s does not approve the hook", allowlist.Path)
	}
	event, err := json.Marshal(said{Event: beforeTool, Tool: actor.GateProbe, Input: json.RawMessage("{}")})
	return wiring.Probe{Command: u.command(beforeTool), Event: event}, err
}

func holds(list any, match func(any) bool) bool {
	items, _ := list.(document.List)
	return slices.ContainsFunc(items, match)
}

// userFiles are those of one profile.
type userFiles struct {
	wiring.Target
	folder string
}

func (u userFiles) config(e *wiring.Editor) *wiring.File {
	return e.Open(filepath.Join(u.folder, "config.yaml"), splice.YAML)
}

func (u userFiles) allowlist(e *wiring.Editor) *wiring.File {
	return e.Open(filepath.Join(u.folder, "shell-hooks-allowlist.json"), document.JSON{})
}

// guard runs its arguments, and prints $0 and exits 2 if they print nothing. Hermes 0.19
// ignores fail_closed: it runs the tool if a hook crashes or its program is gone.
const guard = `said=$("$@"); code=$?; [ "$said" ] || said=$0 code=2; printf "%s\n" "$said"; exit $code`

func (u userFiles) command(event string) []string {
	if event != beforeTool {
		return u.Hook
	}
	return append([]string{"/bin/sh", "-c", guard, block("The hook of Sequester did not run. Repair it with: sequester wire hermes")}, u.Hook...)
}

// handler has no matcher, so it is for every tool.
func (u userFiles) handler(event string) document.Table {
	handler := document.Table{"command": wiring.ShellLine(u.command(event)), "timeout": int64(wiring.HookTimeout.Seconds())}
	if event == beforeTool {
		handler["fail_closed"] = true
	}
	return handler
}

func field(entry any, name string) string {
	value, _ := document.Find(entry, document.Path{name})
	text, _ := value.(string)
	return text
}

func runsOurHook(entry any) bool {
	return strings.Contains(field(entry, "command"), " hook hermes --identity ")
}

func (u userFiles) hooks(e *wiring.Editor) error {
	config := u.config(e)
	for _, event := range []string{beforeTurn, beforeTool} {
		config.Include(wiring.Item{Value: u.handler(event), Ours: runsOurHook}, "hooks", event)
	}
	// Past this, Hermes writes a hook's text to a file and shows the model only its ends.
	if limit, _ := config.Get("hooks", "output_spill", "max_chars").(int64); limit <= actor.MaxBriefing {
		config.Set(actor.MaxBriefing, "hooks", "output_spill", "max_chars")
	}
	dir := filepath.Join(u.folder, "plugins", host.ServerName)
	e.Open(filepath.Join(dir, "plugin.yaml"), document.Text{}).Set("name: "+host.ServerName+"\n", document.Whole)
	e.Open(filepath.Join(dir, "__init__.py"), document.Text{}).Set(everydayPlugin, document.Whole)
	config.Include(wiring.Item{Value: host.ServerName}, "plugins", "enabled")
	if holds(config.Get("plugins", "disabled"), func(name any) bool { return name == host.ServerName }) {
		return problem.Refused("plugins.disabled in %s switches a part of the gate off", config.Path).Hint("take %s off that list", host.ServerName)
	}
	if err := wiring.CheckUnexpanded("Hermes", u.Hook...); err != nil {
		return err
	}
	return u.checkHooksRun()
}

// managed returns a file of the machine's own settings. Each value there, a list too,
// replaces the user's.
func (u userFiles) managed(name string) string {
	return filepath.Join(cmp.Or(strings.TrimSpace(u.Getenv("HERMES_MANAGED_DIR")), u.SystemFile("hermes")), name)
}

func (u userFiles) checkHooksRun() error {
	const safeMode = "HERMES_SAFE_MODE"
	if wiring.IsOn(u.Getenv(safeMode)) {
		return wiring.HookOff(safeMode, "the environment")
	}
	for _, path := range []string{filepath.Join(u.folder, ".env"), u.managed(".env")} {
		if wiring.IsOn(wiring.Peek(path, splice.Dotenv, safeMode)) {
			return wiring.HookOff(safeMode, path)
		}
	}
	managed := u.managed("config.yaml")
	for _, c := range []struct {
		list   document.Path
		item   any
		needed bool
	}{
		{document.Path{"hooks", beforeTool}, u.handler(beforeTool), true},
		{document.Path{"plugins", "enabled"}, host.ServerName, true},
		{document.Path{"plugins", "disabled"}, host.ServerName, false},
	} {
		list := wiring.Peek(managed, splice.YAML, c.list...)
		if list != nil && holds(list, func(item any) bool { return document.Equal(item, c.item) }) != c.needed {
			return wiring.HookOff(c.list.String(), managed)
		}
	}
	return nil
}

func (u userFiles) approves(event string) func(any) bool {
	return func(entry any) bool {
		return field(entry, "event") == event && field(entry, "command") == wiring.ShellLine(u.command(event))
	}
}

// consent is for exactly these commands. hooks_auto_accept would give it to any.
func (u userFiles) consent(e *wiring.Editor) error {
	allowlist := u.allowlist(e)
	for _, event := range []string{beforeTurn, beforeTool} {
		allowlist.Include(wiring.Item{
			Value: document.Table{"event": event, "command": wiring.ShellLine(u.command(event))},
			Ours:  func(entry any) bool { return field(entry, "event") == event && runsOurHook(entry) },
		}, "approvals")
	}
	return allowlist.CheckStrictJSON("Hermes", false)
}

func (u userFiles) mcp(e *wiring.Editor) error {
	u.config(e).Set(document.Table{
		"command": u.MCP[0], "args": u.MCP[1:], "tools": document.Table{"resources": false, "prompts": false},
	}, "mcp_servers", host.ServerName)
	return nil
}
