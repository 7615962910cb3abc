package codex

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/jsonhooks"
	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/internal/problem"
)

const folderVariable = "CODEX_HOME"

// Wiring implements wiring.Host.
type Wiring struct{ jsonhooks.Everyday }

// About implements wiring.Host.
func (Wiring) About() host.About { return Adapter{}.About() }

// Folder implements wiring.Host.
func (Wiring) Folder(user wiring.User) string { return user.Folder(folderVariable, ".codex") }

// Steps implements wiring.Host.
func (w Wiring) Steps(target wiring.Target) []wiring.Step {
	u := userFiles{target, w.Folder(target.User)}
	return target.Steps(u.hooks, u.consent, u.mcp, u.broker)
}

// Probe implements wiring.Host.
func (w Wiring) Probe(e *wiring.Editor, target wiring.Target) (wiring.Probe, error) {
	return jsonhooks.Probe(name, userFiles{target, w.Folder(target.User)}.hooksFile(e), target.Hook)
}

type userFiles struct {
	wiring.Target
	folder string
}

func (u userFiles) config(e *wiring.Editor) *wiring.File {
	return e.Open(filepath.Join(u.folder, "config.toml"), document.TOML{})
}

// hooksFile is the one that has the user's hooks, since Codex warns if both have some.
func (u userFiles) hooksFile(e *wiring.Editor) *wiring.File {
	config, other := u.config(e), filepath.Join(u.folder, "hooks.json")
	if hooks, _ := wiring.Peek(other, document.JSON{}, "hooks").(document.Table); len(hooks) > 0 && config.Get("hooks", string(jsonhooks.PreToolUse)) == nil {
		return e.Open(other, document.JSON{})
	}
	return config
}

func (u userFiles) handler(event jsonhooks.Event) document.Table {
	handler := jsonhooks.Handler(event, u.Hook)
	if event == jsonhooks.SessionStart {
		handler["additionalContextLimit"] = 0 // Else Codex cuts the middle out of a long memory.
	}
	return handler
}

// include returns the hook's position. Codex trusts a hook by that, so the user's later
// ones must not move when ours goes.
func (u userFiles) include(file *wiring.File, event jsonhooks.Event) int {
	group := jsonhooks.Group(name, u.handler(event))
	group.Filler = document.Table{"hooks": document.List{}}
	return file.Include(group, "hooks", string(event))
}

func (u userFiles) hooks(e *wiring.Editor) error {
	file := u.hooksFile(e)
	for _, event := range jsonhooks.Wired() {
		u.include(file, event)
	}
	if file != u.config(e) {
		if err := file.CheckStrictJSON("Codex", false); err != nil {
			return err
		}
	}
	return u.checkHooksRun(e)
}

func (u userFiles) checkHooksRun(e *wiring.Editor) error {
	config, requirements := u.config(e), u.SystemFile("codex", "requirements.toml")
	if wiring.Peek(requirements, document.TOML{}, "allow_managed_hooks_only") == true {
		return wiring.HookOff("allow_managed_hooks_only", requirements)
	}
	others := []string{requirements, u.SystemFile("codex", "managed_config.toml")}
	if config.Get("features", "hooks") != true {
		others = append(others, u.SystemFile("codex", "config.toml"))
	}
	for _, key := range []string{"hooks", "codex_hooks"} {
		if config.Get("features", key) == false {
			return wiring.HookOff("features."+key, config.Path)
		}
		if i := slices.IndexFunc(others, func(path string) bool { return wiring.Peek(path, document.TOML{}, "features", key) == false }); i >= 0 {
			return wiring.HookOff("features."+key, others[i])
		}
		if project := filepath.Join(".codex", "config.toml"); wiring.Peek(project, document.TOML{}, "features", key) == false {
			e.Note("features.%s in %s switches the hook off in this project, once Codex trusts it", key, project)
		}
	}
	return nil
}

// consent is what Codex stores when its user trusts a hook. It skips any other in silence.
func (u userFiles) consent(e *wiring.Editor) error {
	config, file := u.config(e), u.hooksFile(e)
	folder := u.folder
	if u.Getenv(folderVariable) != "" { // Only then does Codex follow links to it.
		folder = wiring.Resolved(folder)
	}
	for _, event := range jsonhooks.Wired() {
		key := trustKey(filepath.Join(folder, filepath.Base(file.Path)), event, u.include(file, event))
		config.Set(trustedHash(event, u.handler(event)), "hooks", "state", key, "trusted_hash")
		if config.Get("hooks", "state", key, "enabled") == false {
			config.Forget("hooks", "state", key, "enabled")
		}
	}
	return nil
}

// mcp approves the authority's own tools, which it judges itself. They are not deferred, so
// that the broker can relay a denial through one.
func (u userFiles) mcp(e *wiring.Editor) error {
	u.config(e).Set(document.Table{
		"command": u.MCP[0], "args": u.MCP[1:], "default_tools_approval_mode": "approve", "omit_tools_from": []string{"deferred"},
	}, "mcp_servers", host.ServerName)
	return nil
}

// broker is a provider of its own, because the built-in one would try WebSockets first.
func (u userFiles) broker(e *wiring.Editor) error {
	config := u.config(e)
	if profile := config.Text("profile"); config.Get("profiles", profile, "model_provider") != nil {
		return problem.Refused("the profile %.60q in %s sends the model's traffic past the broker", profile, config.Path).
			Hint("remove its model_provider, or pass --no-broker")
	}
	u.takeKeys(e, config)

	config.Set(host.ServerName, "model_provider")
	config.Set(document.Table{
		"name": "Sequester", "base_url": u.Broker.URL + "/v1", "wire_api": "responses",
		"auth": document.Table{"command": u.Broker.TokenCommand[0], "args": u.Broker.TokenCommand[1:]},
	}, "model_providers", host.ServerName)
	if u.Broker.CAFile != "" && u.Getenv("CODEX_CA_CERTIFICATE") == "" {
		e.Note("Codex takes its roots only from the environment: export CODEX_CA_CERTIFICATE=%s", wiring.ShellLine([]string{u.Broker.CAFile}))
	}
	return nil
}

// takeKeys takes the login's key, and that of the provider which Codex has used so far.
func (u userFiles) takeKeys(e *wiring.Editor, config *wiring.File) {
	present := document.Path{"model_providers", cmp.Or(config.Text("model_provider"), "openai")}
	own := wiring.Key{Upstream: u.Broker.Upstream(config.Text(present.Child("base_url")...))}
	config.TakeKey(own, present.Child("experimental_bearer_token")...)

	login, key := e.Open(filepath.Join(u.folder, "auth.json"), document.JSON{}), own
	if config.Get(present.Child("requires_openai_auth")...) != true { // With that, the login is the provider's own.
		key = wiring.Key{Provider: "openai", Upstream: u.Broker.Upstream(config.Text("openai_base_url"))}
	}
	login.TakeKey(key, "OPENAI_API_KEY")
	if login.Text("auth_mode") == "apikey" {
		login.Forget("auth_mode")
	}

	if path := filepath.Join(u.folder, ".env"); wiring.Peek(path, splice.Dotenv) != nil {
		env := e.Open(path, splice.Dotenv)
		env.TakeKey(own, config.Text(present.Child("env_key")...))
		env.TakeCopies()
		env.NoteOtherKeys()
	}
}
