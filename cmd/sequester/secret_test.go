package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestASecretIsPrivateBoundAndNeverShown(t *testing.T) {
	w := newWorld(t)
	var shown string
	secret := func(code int, stdin string, args ...string) string {
		t.Helper()
		p := &process{Cmd: exec.CommandContext(w.Context(), "sequester", append([]string{"secret"}, args...)...), w: w}
		p.Dir, p.Env, p.Stdin, p.Stdout, p.Stderr = w.repo.Dir, w.env, strings.NewReader(stdin), &p.stdout, &p.stderr
		w.must(p.Start())
		said := p.exits(code) + p.stderr.String()
		shown += said
		return said
	}
	declare := func(url string) {
		w.must(os.MkdirAll(filepath.Join(w.state, "bots"), 0o700))
		w.must(os.WriteFile(filepath.Join(w.state, "bots", "ada.yaml"), []byte(`
version: 1
host: hermes
host_version: 0.19.0
provider: anthropic
model: small
egress: {services: {forge: {url: "`+url+`", secret: forge}}}
mcp: {notes: {command: [/bin/notes], port: 8931, secrets: {NOTES_TOKEN: notes}}}
secrets: [forge, notes]
`), 0o600))
	}
	declare("https://forge.example/api")
	w.configure("run: {egress: {services: {forge: {url: 'https://runs.example', secret: forge}}}}")

	w.wantIn(secret(0, "\uFEFF"+storedKey+"\r\n", "add", "Forge", "--bot", "Ada"), "only to https://forge.example:443.")
	w.wantIn(secret(0, "", "list"), "ready", "run `sequester secret add forge`", "run `sequester secret add notes --bot ada`")
	w.wantIn(secret(0, storedKey, "add", "forge"), "only to https://runs.example:443.")
	w.wantIn(secret(2, storedKey, "add", "notes"), "--bot")
	secret(2, "", "add", "forge", storedKey)
	secret(2, "", "add", storedKey)

	d := w.serve("")
	w.wantIn(secret(0, "two words", "add", "notes", "--bot", "ada", "--json"), `"mcp:notes"`)
	declare("https://elsewhere.example/api")
	w.wantIn(secret(0, "", "list", "--bot", "ada", "--json"), "was stored for https://forge.example:443, and would now go to https://elsewhere.example:443")
	w.must(filepath.WalkDir(w.state, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(w.read(path)+shown, storedKey) {
			t.Errorf("the secret is in %s, or was printed", path)
		}
		return err
	}))
	secret(0, "", "remove", "forge", "--bot", "ada")
	secret(2, "", "remove", "forge", "--bot", "ada")
	if log := w.run(0, "actors", "log", "--json") + d.stop(); strings.Count(log, `"secret-added"`) != 3 || strings.Count(log, `"secret-removed"`) != 1 || strings.Contains(log, storedKey) {
		t.Errorf("the record is\n%s", log)
	}
}
