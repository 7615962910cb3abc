package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/actor"
)

// provisions demands an exit code, and these among the steps, each as "status name: detail".
func (w *world) provisions(code int, args string, steps ...string) {
	w.Helper()
	var report struct {
		Steps []struct {
			Name, Status, Detail string
			Notes                []string
		}
	}
	w.must(json.Unmarshal([]byte(w.run(code, append([]string{"bot", "provision", "--json"}, strings.Fields(args)...)...)), &report))
	var told strings.Builder
	for _, s := range report.Steps {
		fmt.Fprintf(&told, "%s %s: %s %s\n", s.Status, s.Name, s.Detail, s.Notes)
	}
	w.wantIn(told.String(), steps...)
}

// writesNothingIn demands that do leaves every name, size and time in the folders as it was.
func (w *world) writesNothingIn(do func(), folders ...string) {
	w.Helper()
	list := func() (entries []string) {
		for _, folder := range folders {
			w.must(filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
				if err == nil {
					entries = append(entries, fmt.Sprint(path, info.Size(), info.ModTime()))
				}
				return err
			}))
		}
		return entries
	}
	before := list()
	do()
	if after := list(); !slices.Equal(before, after) {
		w.Errorf("it wrote %v", slices.DeleteFunc(after, func(entry string) bool { return slices.Contains(before, entry) }))
	}
}

func (w *world) wantBotScopes(name, want string) {
	w.Helper()
	var info actor.Info
	w.must(json.Unmarshal([]byte(w.run(0, "actors", "show", name, "--json")), &info))
	var got []string
	for _, g := range info.Grants {
		got = append(got, string(g.Scope)+map[bool]string{true: "(held)"}[g.Hold]+strings.TrimPrefix(fmt.Sprintf("=%d", g.DailyTokens), "=0"))
	}
	for _, scope := range info.Revoked {
		got = append(got, "-"+string(scope))
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		w.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

func TestABotIsScaffoldedRenderedAndProvisioned(t *testing.T) {
	w := newWorld(t)
	w.installStandInHermes()
	data := t.TempDir()
	w.env = append(w.env, "XDG_DATA_HOME="+data, "OPENAI_API_KEY=")
	home := filepath.Join(data, "sequester/bots/a/home")
	edit := func(name string, oldAndNew ...string) {
		w.declareBot(name, strings.NewReplacer(oldAndNew...).Replace(w.read(w.state, "bots", name+".yaml")))
	}

	w.refusesBot(2, "scaffold a --provider anthropic", "does not speak")
	w.wantIn(w.run(0, "bot", "scaffold", "a", "--model", "m"), "sequester key add openai-chat", "sequester bot provision a")
	w.refusesBot(2, "scaffold a", "--force")
	edit("a", "egress:", "egress:\n  services: {forge: {url: 'http://127.0.0.1:9', secret: forge}}", "\nsecrets:", "\nsecrets: [forge]")
	w.writesNothingIn(func() {
		w.wantIn(w.run(1, "bot", "render", "a", "--check"), "missing  boundary.txt")
		w.provisions(1, "a --check", "drift folder", "drift runtime", "drift actor", "drift scopes")
	}, w.state, data)
	w.run(0, "bot", "render", "a")
	w.run(0, "bot", "render", "a", "--check")

	w.provisions(0, "a", "ok folder", "ok runtime: hermes 0.19.0", "ok starter", "ok actor", "todo key", "todo secrets: it lacks forge")
	w.wantBotScopes("a", "memory:read:a memory:write:a model:openai-chat=2000000 tool:*")
	w.provisions(1, "a --check", "todo secrets")
	w.env = append(w.env, "OPENAI_API_KEY="+madeUpKey)
	w.must(os.WriteFile(filepath.Join(data, "token"), []byte("made-up-forge-credential"), 0o600))
	w.run(0, "secret", "add", "forge", "--bot", "a", "--file", filepath.Join(data, "token"))
	w.must(os.WriteFile(filepath.Join(home, ".hermes/config.yaml"), []byte("the bot's own"), 0o600))
	w.wantIn(w.run(0, "runtime", "prune", "--unused-for", "0s"), "Nothing to remove")
	w.writesNothingIn(func() { w.provisions(0, "a --check", "skip runtime", "skip secrets") }, w.state, data)
	w.provisions(0, "a", "skip declared", "skip folder", "skip runtime", "skip starter", "skip actor", "skip scopes", "skip key")
	w.wantIn(w.read(home, ".hermes/config.yaml"), "the bot's own")

	// The pin holds, even once the program is gone.
	w.run(0, "bot", "scaffold", "b")
	edit("b", "0.19.0", "0.19.1")
	w.provisions(3, "b", "fail runtime: the declaration pins hermes 0.19.1, and 0.19.0 is installed")
	edit("b", "0.19.1", "0.19.0", "toolchain: shell", "env: {HERMES_HOME: /work}")
	w.env = append(w.env, "PATH=/usr/bin:/bin")
	w.provisions(2, "b", "fail runtime: Sequester sets HERMES_HOME")
	edit("b", "HERMES_HOME", "MINE")
	w.must(os.MkdirAll(filepath.Join(home, ".cache/pip"), 0o700))
	w.must(os.WriteFile(filepath.Join(home, ".cache/pip/wheel"), []byte("a wheel"), 0o600))
	w.provisions(0, "b --cache-from a", "ok runtime", "ok cache: copied 1 files")
	w.wantIn(w.read(data, "sequester/bots/b/home/.cache/pip/wheel"), "a wheel")

	// What the owner has done outlasts each change of the declaration.
	d := w.serve("")
	w.run(0, "revoke", "b", "memory:write:b", "tool:push")
	w.run(0, "grant", "b", "model:openai-chat", "--hold")
	edit("b", "2_000_000", "5", `"tool:*"`, "tool:read\n  - tool:push")
	w.provisions(1, "b --check", "drift scopes: -tool:*")
	w.provisions(0, "b", "the owner has taken memory:write:b", "the owner has taken tool:push")
	w.wantBotScopes("b", "-memory:write:b -tool:* -tool:push memory:read:b model:openai-chat(held)=5 tool:read")
	w.run(0, "actors", "remove", "b")
	w.provisions(3, "b", "fail actor: the owner has removed")
	w.provisions(0, "b --new-actor", "ok actor")
	w.wantBotScopes("b", "memory:read:b memory:write:b model:openai-chat=5 tool:push tool:read")

	d.pairAgent("c")
	w.run(0, "bot", "scaffold", "c")
	w.provisions(3, "c", "fail actor: there is a paired agent named c")
}

func TestABotIsCheckedAgainAtEachStart(t *testing.T) {
	w := newWorld(t)
	w.installStandInHermes()
	link := filepath.Join(t.TempDir(), "notes")
	w.must(os.Symlink(t.TempDir(), link))
	declaration := "{version: 1, host: hermes, host_version: 0.19.0, provider: openai, model: m, paths: {notes: {read: " + link + "}}}"
	w.declareBot("a", declaration)
	w.provisions(0, "a")
	w.declareBot("b", declaration)
	w.refusesBot(3, "verify b", "not provisioned")

	w.declareBot("a", strings.Replace(declaration, "read:", "write:", 1))
	w.refusesBot(3, "verify a", "has changed since it was provisioned")
	w.declareBot("a", declaration)
	w.run(0, "actors", "remove", "a")
	w.refusesBot(3, "verify a", "the owner has removed")
	w.must(os.Remove(link))
	w.must(os.Symlink(w.state, link))
	w.refusesBot(2, "verify a", "a.yaml, line 1", "is the state folder")
}
