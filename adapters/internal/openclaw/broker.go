package openclaw

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/internal/problem"
)

// broker is a provider of its own, which offers the model that the user has chosen.
func (u userFiles) broker() error {
	choice := document.Path{"agents", "defaults", "model"}
	if _, short := u.get(choice...).(string); !short {
		choice = choice.Child("primary")
	}
	present, model, qualified := strings.Cut(u.text(choice...), "/")
	if !qualified { // It is an alias, or nothing.
		present, model = "", u.Broker.Model
	}
	if model == "" {
		return problem.Input("neither OpenClaw nor the provider %s names a model", u.Broker.Provider).
			Hint("set %s in %s to PROVIDER/MODEL, or pass --no-broker", choice, u.root.Path)
	}
	env := u.editor.Open(filepath.Join(u.folder, ".env"), splice.Dotenv)
	u.takeKeys(env, present)

	api, address := apiAt(u.Broker.API, u.Broker.URL)
	u.set(document.Table{
		"api": api, "baseUrl": address, "apiKey": "${" + wiring.TokenVariable + "}", "models": u.models(present, model),
		// A held call holds up the model's reply too.
		"timeoutSeconds": 2 * int64(wiring.HookTimeout.Seconds()),
	}, "models", "providers", id)
	env.Set(u.Broker.Token, wiring.TokenVariable)
	u.set(id+"/"+model, choice...)
	// Behind these, the broker would see neither a tool's name nor its amount.
	u.set(false, "tools", "toolSearch")
	u.set(false, "tools", "codeMode")

	if present != id {
		u.editor.Note("OpenClaw will ask the provider %s for the model %.80q", u.Broker.Provider, model)
	}
	if len(u.list("agents", "defaults", "model", "fallbacks")) > 0 {
		u.editor.Note("the fallback models in %s go past the broker, where only the hook guards them", u.root.Path)
	}
	if u.Broker.CAFile != "" && u.Getenv("NODE_EXTRA_CA_CERTS") == "" {
		u.editor.Note("start OpenClaw with NODE_EXTRA_CA_CERTS=%s", u.Broker.CAFile)
	}
	return nil
}

// models keeps what the user has said of the provider's models, such as their windows.
func (u userFiles) models(provider, chosen string) document.List {
	models := u.list("models", "providers", provider, "models")
	if slices.ContainsFunc(models, func(model any) bool {
		name, _ := document.Find(model, document.Path{"id"})
		return name == chosen
	}) {
		return models
	}
	return append(models, document.Table{"id": chosen, "name": chosen})
}

// takeKeys takes the keys of the provider that OpenClaw has used so far, and their copies.
func (u userFiles) takeKeys(env *wiring.File, present string) {
	files := []*wiring.File{env, u.root}
	take := func(provider string, at ...string) {
		key := u.Broker.KeyOf(provider, u.text("models", "providers", provider, "baseUrl"))
		for _, p := range u.places(at...) {
			p.TakeKnownKey(key, env, p.at...)
			files = append(files, p.File)
		}
	}
	if present != id {
		take(present, "models", "providers", present, "apiKey")
		env.TakeCopies() // A copy under a vendor's name is not that vendor's.
	}
	for _, vendor := range []string{"anthropic", "openai"} {
		if variable := strings.ToUpper(vendor) + "_API_KEY"; vendor == present || u.Broker.StandsFor(vendor) {
			env.TakeKey(u.Broker.KeyOf(vendor, u.text("models", "providers", vendor, "baseUrl")), variable)
			take(vendor, "env", variable)
			take(vendor, "env", "vars", variable)
			take(vendor, "models", "providers", vendor, "apiKey")
		}
	}
	for _, file := range append(files, u.copies()...) {
		file.TakeCopies()
	}
	env.NoteOtherKeys()
	if u.get("auth", "profiles") != nil {
		u.editor.Note("OpenClaw keeps its own logins in a database, which wiring leaves alone; see `openclaw models auth --help`")
	}
}

// copies opens those of OpenClaw's own backups and derived files that hold a key which was taken.
func (u userFiles) copies() (files []*wiring.File) {
	for _, c := range []struct{ dir, pattern string }{
		{filepath.Dir(u.root.Path), "*.json.bak*"}, {filepath.Dir(u.root.Path), "*.json.last-good"}, {u.folder, "agents/*/agent/*.json"},
	} {
		names, _ := fs.Glob(os.DirFS(c.dir), c.pattern) // The patterns are sound.
		for _, name := range names {
			path := filepath.Join(c.dir, name)
			text, _ := wiring.Peek(path, document.Text{}, document.Whole).(string)
			if slices.ContainsFunc(u.editor.Keys(), func(key wiring.Key) bool { return strings.Contains(text, key.Secret) }) {
				files = append(files, u.editor.Open(path, splice.JSON5))
			}
		}
	}
	return files
}
