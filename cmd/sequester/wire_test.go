package main

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/testkit/isolationtest"
)

const (
	hostsOwnKey = "sk-made-up-key-in-a-hosts-own-file"
	// anyPort keeps a test's daemon off the usual one.
	anyPort = `authority: {listen: "127.0.0.1:0"}`
)

// desk is a user's home folder, with an awkward name, on a machine with no agent program.
type desk struct {
	*world
	home, etc string
}

func (w *world) desk(files map[string]string) desk {
	k := desk{w, filepath.Join(w.TempDir(), `Ann's "home" é`), w.TempDir()}
	w.pathWith("sequester", "git")
	w.env = append(w.env, "HOME="+k.home, "SEQUESTER_ETC="+k.etc)
	w.must(os.Mkdir(k.home, 0o700))
	for name, text := range files {
		k.write(name, text)
	}
	return k
}

func (k desk) write(name, text string) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(k.home, name)
	}
	k.must(os.MkdirAll(filepath.Dir(name), 0o700))
	k.must(os.WriteFile(name, []byte(text), 0o600))
}

func (k desk) edit(name, old, with string) {
	k.Helper()
	text := k.read(k.home, name)
	k.wantIn(text, old)
	k.write(name, strings.Replace(text, old, with, 1))
}

// filesUnder returns the text of each regular file.
func (w *world) filesUnder(dir string) map[string]string {
	files := map[string]string{}
	w.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name] = w.read(dir, name)
		}
		return err
	}))
	return files
}

func (k desk) wantFiles(want map[string]string) {
	k.Helper()
	if got := k.filesUnder(k.home); !maps.Equal(got, want) {
		k.Fatalf("the home folder has\n%q\nwant\n%q", got, want)
	}
}

// steps runs a wiring command, and returns each step as "status name".
func (w *world) steps(args ...string) (steps []string) {
	w.Helper()
	var report struct {
		Steps []struct{ Name, Status string }
	}
	w.must(json.Unmarshal([]byte(w.run(0, append(args, "--json")...)), &report))
	for _, step := range report.Steps {
		steps = append(steps, step.Status+" "+step.Name)
	}
	return steps
}

func (w *world) wantSteps(got []string, want string) {
	w.Helper()
	if strings.Join(got, ", ") != want {
		w.Errorf("the steps are %q\nwant %s", got, want)
	}
}

func (w *world) actorNamed(name string) (info actor.Info) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.run(0, "actors", "show", name, "--json")), &info))
	return info
}

func (w *world) wantScopes(name string, want ...actor.Scope) {
	w.Helper()
	var got []actor.Scope
	for _, grant := range w.actorNamed(name).Grants {
		got = append(got, grant.Scope)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.Errorf("%s has %q, want %q", name, got, want)
	}
}

func TestWireIsIdempotentCheckedAndUndone(t *testing.T) {
	for _, c := range []struct {
		host, provider, settings string
		files                    map[string]string
	}{
		{"claude", "anthropic", ".claude/settings.json", map[string]string{
			".claude/settings.json": "\uFEFF{\r\n\t\"model\": \"opus\",\r\n\t\"apiKeyHelper\": \"pass show key\",\r\n\t\"hooks\": {\"PreToolUse\": [{\"hooks\": []}]}\r\n}",
		}},
		{"codex", "openai", ".codex/config.toml", map[string]string{
			".codex/config.toml": "# mine\nmodel_provider = \"local\" # for now\n\n[[hooks.PreToolUse]]\nhooks = [{ type = \"command\", command = \"true\" }]\n\n[mcp_servers.docs]\ncommand = \"docs\"\n",
		}},
		{"codex", "openai", ".codex/hooks.json", map[string]string{".codex/hooks.json": `{"hooks": {"Stop": [{"hooks": []}]}}`}},
	} {
		t.Run(c.settings, func(t *testing.T) {
			k := newWorld(t).desk(c.files)
			d := k.serve(anyPort)
			k.wantIn(k.run(1, "wire", c.host, "--check"), "is not wired")
			k.wantSteps(k.steps("wire", c.host), "ok host, ok daemon, ok provider, ok actor, ok scopes, skip key, ok hooks, ok consent, ok mcp, ok broker, ok gate")
			own := actor.Scope(c.host)
			k.wantScopes(c.host, "memory:read:"+own, "memory:write:"+own, actor.Scope("model:"+c.provider), "tool:*")
			token := k.run(0, "bearer", "--identity", filepath.Join(k.state, "wired", c.host, "identity.json"))
			d.atDoor(strings.TrimSpace(token)).request("GET", "/v1/whoami", "").wants(200)

			k.run(0, "revoke", c.host, "tool:*")
			wired, kept := k.filesUnder(k.home), k.filesUnder(filepath.Join(k.state, "wired"))
			for _, args := range [][]string{{"wire", c.host}, {"wire", c.host, "--check"}} {
				k.wantSteps(k.steps(args...),
					"skip host, skip daemon, skip provider, skip actor, skip scopes, skip key, skip hooks, skip consent, skip mcp, skip broker, ok gate")
			}
			k.wantFiles(wired)
			if !maps.Equal(kept, k.filesUnder(filepath.Join(k.state, "wired"))) {
				t.Error("a second run changed the record or the backups")
			}
			k.wantScopes(c.host, "memory:read:"+own, "memory:write:"+own, actor.Scope("model:"+c.provider))

			k.edit(c.settings, "|| exit 2", "|| true")
			drifted := k.filesUnder(k.home)
			k.wantIn(k.run(1, "wire", c.host, "--check"), "drift hooks", "skip  mcp       the setting matches", "drift gate")
			k.wantFiles(drifted)
			k.run(0, "wire", c.host)
			k.wantFiles(wired)

			k.wantSteps(k.steps("unwire", c.host), "ok files, ok actor")
			k.wantFiles(c.files)
			d.atDoor(strings.TrimSpace(token)).request("GET", "/v1/whoami", "").wants(401)
			k.wantSteps(k.steps("unwire", c.host), "skip files, skip actor")
		})
	}
}

func TestWireStartsTheDaemonAndMovesKeysIntoIt(t *testing.T) {
	k := newWorld(t).desk(map[string]string{
		".claude/settings.json":                 `{"env": {"ANTHROPIC_API_KEY": "` + hostsOwnKey + `"}}`,
		".claude/backups/.claude.json.backup.1": `{"primaryApiKey": "` + hostsOwnKey + `"}`,
		"codex/auth.json":                       `{"auth_mode": "apikey", "OPENAI_API_KEY": "\u0073` + hostsOwnKey[1:] + `"}`,
	})
	k.env = append(k.env, "ANTHROPIC_API_KEY=", "OPENAI_API_KEY=", "CODEX_HOME="+filepath.Join(k.home, "codex"))
	k.configure(anyPort)
	k.pathWith("sequester") // With no git, there are no reviews.
	p := k.start("wire", "claude")
	_ = p.Wait()
	if started := regexp.MustCompile(`started as process (\d+)`).FindStringSubmatch(p.stdout.String()); started != nil {
		pid, _ := strconv.Atoi(started[1])
		t.Cleanup(func() { k.must(syscall.Kill(pid, syscall.SIGTERM)) }) // The audit then waits for its end.
	}
	k.wantIn(p.exits(0), "daemon.log", "--actors-only", "ok    key", "ok    gate")
	k.run(0, "wire", "codex")

	for _, dir := range []string{k.home, filepath.Join(k.state, "wired")} {
		for name, text := range k.filesUnder(dir) {
			if strings.Contains(text, hostsOwnKey[1:]) {
				t.Errorf("%s has the key", name)
			}
		}
	}
	if listed := k.run(0, "key", "list", "--json"); strings.Count(listed, `"stored"`) != 2 {
		t.Errorf("the keys are %s", listed)
	}
	k.write("codex/auth.json", `{"OPENAI_API_KEY": "another"}`)
	k.wantIn(k.run(1, "wire", "codex", "--check"), "drift broker")
	k.wantIn(k.run(3, "wire", "codex"), "Sequester has one already")
}

func TestWireRefusesAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "OPENAI_API_KEY=")
	w.serve(anyPort)
	const settings, config = ".claude/settings.json", ".codex/config.toml"
	for _, c := range []struct {
		code                  int
		host, file, text, why string
	}{
		{2, "claude", "other", "", "install the tested version"},
		{2, "claude", settings, `{"model": `, "line 1, column"},
		{2, "claude", settings, "{} // mine\n", "Claude Code ignores all of it"},
		{2, "claude", settings, `{"hooks": {"PreToolUse": "x"}}`, "hooks.PreToolUse is not a list"},
		{2, "claude", settings, `{"apiKeyHelper": "echo ` + hostsOwnKey + `"}`, "seems to hold a provider's key"},
		{3, "claude", settings, `{"disableAllHooks": true}`, "switches the hook off"},
		{3, "claude", settings, `{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}`, "past the broker"},
		{3, "claude", settings, `{"env": {"ANTHROPIC_API_KEY": "` + hostsOwnKey + `", "OTHER": "` + hostsOwnKey + `"}}`, "is also elsewhere"},
		{3, "claude", settings, `{"env": {"ANTHROPIC_API_KEY": "k-e-y", "ANTHROPIC_BASE_URL": "https://gateway.invalid"}}`, "that no provider"},
		{2, "codex", config, "model = gpt", "line 1, column"},
		{3, "codex", config, "features.hooks = false", "switches the hook off"},
		{3, "codex", config, "", "pass --no-broker"},
	} {
		k, files := w.desk(map[string]string{c.file: c.text}), map[string]string{c.file: c.text}
		printed := k.run(c.code, "wire", c.host)
		k.wantIn(printed, "fail ", c.why, "hint: ")
		k.wantNone(printed, hostsOwnKey)
		k.wantFiles(files)
	}
	k := w.desk(map[string]string{settings: "{}", config: ""})
	k.write(filepath.Join(k.etc, "claude-code/managed-settings.d/a.json"), `{"allowManagedHooksOnly": true}`)
	k.wantIn(k.run(3, "wire", "claude"), "allowManagedHooksOnly")
	k.wantNone(k.run(0, "actors", "list", "--json"), "claude", "codex")

	k.wantIn(k.run(0, "wire", "codex", "--no-broker"), "no token cap", "ok    gate")
	k.wantNone(k.read(k.home, config), "model_provider")
	k.run(0, "wire", "codex", "--check")
	k.run(2, "wire", "codex", "--check", "--name", "../codex")
	k.wantIn(k.run(2, "wire", "claude", "--name", "codex"), "that of a wired codex")
	other := w.desk(map[string]string{".openclaw/openclaw.json": "{agents: {defaults: {model: 'anthropic/m'}}, env: {ANTHROPIC_API_KEY: '" + hostsOwnKey + "'}}"})
	other.wantIn(other.run(3, "wire", "openclaw", "--provider", "openai"), "pass --provider anthropic")
	k.env = append(k.env, "HOME="+k.home)
	k.run(0, "actors", "remove", "codex")
	k.wantIn(k.run(3, "wire", "codex"), "the owner has removed")
}

func TestAKeyThatIsStoredAlreadyIsTakenOutToo(t *testing.T) {
	const settings = ".claude/settings.json"
	files := map[string]string{settings: `{"env": {"ANTHROPIC_API_KEY": "` + hostsOwnKey + `"}}`}
	k := newWorld(t).desk(files)
	k.serve(anyPort)
	k.must(os.Chmod(filepath.Join(k.home, settings), 0o400))
	k.wantIn(k.run(3, "wire", "claude"), "is read-only")
	k.wantNone(k.run(0, "key", "list", "--json"), `"stored"`)
	k.wantNone(k.run(0, "actors", "list", "--json"), "claude")

	k.must(os.Chmod(filepath.Join(k.home, settings), 0o600))
	for range 2 { // The second time is as after a run that was cut short, or for another host.
		k.write(settings, files[settings])
		k.wantIn(k.run(0, "wire", "claude"), "ok    key")
		k.wantNone(k.read(k.home, settings), hostsOwnKey)
	}
}

func TestAFolderHasOneActorWhateverItsName(t *testing.T) {
	files := map[string]string{".claude/settings.json": `{"apiKeyHelper": "pass show key"}`}
	k := newWorld(t).desk(files)
	k.serve(anyPort)
	k.run(0, "wire", "claude", "--name", "work")
	k.run(0, "revoke", "work", "tool:*")
	wired := k.filesUnder(k.home)
	k.wantIn(k.run(0, "wire", "claude"), "work matches")
	k.run(0, "wire", "claude", "--check")
	k.wantIn(k.run(2, "wire", "claude", "--name", "other"), "is wired already, as work")
	k.wantFiles(wired)

	k.write(filepath.Join(k.state, "wired/work/identity.json"), "")
	k.wantIn(k.run(2, "wire", "claude"), "is no identity file", "sequester unwire claude --name work")
	k.wantIn(k.run(0, "unwire", "claude"), "sequester actors remove work")
	k.wantFiles(files)
}

func TestUnwireKeepsWhatTheUserChangedSince(t *testing.T) {
	const config = "dotfiles/codex.toml"
	k := newWorld(t).desk(map[string]string{config: "model_provider = \"old\"\n", ".codex/AGENTS.md": ""})
	link := filepath.Join(k.home, ".codex/config.toml")
	k.must(os.Symlink("../"+config, link))
	k.must(os.Chmod(link, 0o664))
	d := k.serve(anyPort)
	k.run(0, "wire", "codex")
	k.edit(config, `model_provider = "sequester"`, `model_provider = "new"`)
	const later = "\n[[hooks.PreToolUse]]\nhooks = [{ type = \"command\", command = \"mine\" }]\n"
	k.write(config, k.read(link)+later)
	d.stop()
	k.wantIn(k.run(1, "wire", "codex", "--check"), "sequester serve")

	k.wantIn(k.run(0, "unwire", "codex"), "model_provider in", "is kept", "removed codex")
	// Codex trusts the user's hook by its position, which the empty group keeps.
	k.wantFiles(map[string]string{config: "model_provider = \"new\"\n\n[[hooks.PreToolUse]]\nhooks = []\n" + later, ".codex/AGENTS.md": ""})
	if info, err := os.Stat(link); err != nil || info.Mode() != 0o664 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestWireFromAContainerToTheAuthorityOutside(t *testing.T) {
	w := newWorld(t)
	isolationtest.Need(t, "bwrap")
	bwrap, err := exec.LookPath("bwrap")
	w.must(err)
	program, err := exec.LookPath("sequester")
	w.must(err)
	k := w.desk(map[string]string{"claude/settings.json": "{}", ".claude/CLAUDE.md": ""})
	k.mergeConfig(anyPort)
	d := k.serveTLS("")
	k.wantIn(k.run(3, "wire", "claude", "--provider", "anthropic"), "fail  provider", "--ca or SEQUESTER_CA")
	k.env = append(k.env, "SEQUESTER_CA="+d.caFile)
	k.wantIn(k.run(0, "wire", "claude", "--provider", "anthropic"), "ok    gate")
	k.wantIn(k.read(k.home, ".claude/settings.json"), d.caFile)
	inside := func(args ...string) *process {
		p := &process{w: w, Cmd: exec.CommandContext(w.Context(), bwrap, append([]string{
			"--unshare-all", "--share-net", "--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--ro-bind", "/usr", "/usr",
			"--ro-bind", "/bin", "/bin", "--ro-bind", "/lib", "/lib", "--ro-bind-try", "/lib64", "/lib64",
			"--ro-bind", program, "/opt/sequester", "--ro-bind", d.caFile, "/ca.pem", "--bind", k.home, "/home/agent", "/opt/sequester",
		}, args...)...)}
		p.Env, p.Stdout, p.Stderr = []string{"HOME=/home/agent", "CLAUDE_CONFIG_DIR=/home/agent/claude"}, &p.stdout, &p.stderr
		w.must(p.Start())
		return p
	}

	p, approve := inside("wire", "claude", "--name", "boxed", "--authority", d.doorURL(), "--ca", "/ca.pem"), regexp.MustCompile(`actors approve (\S+)\n`)
	w.eventually("the code is shown", func() bool {
		return approve.MatchString(p.stderr.String()) || strings.Contains(p.stdout.String(), "fail")
	})
	code := approve.FindStringSubmatch(p.stderr.String())
	if code == nil {
		t.Fatal(p.stdout.String())
	}
	k.wantNone(k.read(k.home, "claude/settings.json"), "hook")
	w.wantIn(inside("unwire", "claude").exits(3), "another run is wiring")
	w.run(0, "actors", "approve", code[1])
	w.wantIn(p.exits(0), "sequester grant boxed 'tool:*' model:anthropic memory:boxed", "ok    gate")
	w.wantScopes("boxed")
	w.wantIn(k.read(k.home, "claude/settings.json"), d.doorURL()+"/model/anthropic", `"NODE_EXTRA_CA_CERTS": "/ca.pem"`)
	w.wantIn(k.read(k.home, "claude/.claude.json"), "/opt/sequester")
	if _, err := os.Stat(filepath.Join(k.home, ".local")); err == nil {
		t.Error("the container got a state folder")
	}

	inside("wire", "claude", "--name", "boxed", "--check").exits(0)
	w.wantIn(inside("wire", "claude", "--name", "boxed", "--authority", w.provider.URL).exits(2), "is wired to the authority at")
	w.wantRequests(0)
	w.wantIn(inside("unwire", "claude", "--name", "boxed").exits(0), "sequester actors remove boxed")
	w.wantNone(k.read(k.home, "claude/settings.json"), "hook")
}
