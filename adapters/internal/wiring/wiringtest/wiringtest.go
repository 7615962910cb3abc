// Package wiringtest wires a host in a scratch home folder, with no daemon.
package wiringtest

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/internal/actor"
)

// Files are texts by their paths in a Home.
type Files = map[string]string

// Home is one user's. Its exported fields may be changed between runs.
type Home struct {
	Dir string
	Env map[string]string
	// Program stands in for Sequester. It does not exist until Hook makes it.
	Program string
	Broker  *wiring.Broker
	// Record has the record and the backups.
	Record string

	t    testing.TB
	host wiring.Host
}

// New makes a home that holds files.
func New(t testing.TB, host wiring.Host, files Files) *Home {
	h := &Home{
		Dir: t.TempDir(), Env: map[string]string{"SEQUESTER_ETC": t.TempDir()},
		Program: filepath.Join(t.TempDir(), "it's here"), Record: t.TempDir(), t: t, host: host,
		Broker: &wiring.Broker{
			Provider: "openai-chat", API: "openai-chat", URL: "http://127.0.0.1:8479/model/openai-chat", Model: "usual", Token: actor.TokenPrefix + "token",
		},
	}
	h.Write(files)
	return h
}

func (h *Home) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// Write adds or replaces files.
func (h *Home) Write(files Files) {
	for name, text := range files {
		path := filepath.Join(h.Dir, name)
		h.must(os.MkdirAll(filepath.Dir(path), 0o700))
		h.must(os.WriteFile(path, []byte(text), 0o600))
	}
}

// Hook makes Program a shell script.
func (h *Home) Hook(script string) {
	h.must(os.WriteFile(h.Program, []byte("#!/bin/sh\n"+script+"\n"), 0o700)) //nolint:gosec // It is a program.
}

// Read returns all files under dir.
func (h *Home) Read(dir string) Files {
	files := Files{}
	h.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(os.DirFS(dir), name)
		files[name] = string(text)
		return err
	}))
	return files
}

// User is the home's.
func (h *Home) User() wiring.User {
	return wiring.User{Home: h.Dir, Getenv: func(name string) string { return h.Env[name] }}
}

func (h *Home) session() *wiring.Session {
	formats := []document.Format{document.JSON{}, document.TOML{}, document.Text{}, splice.YAML, splice.JSON5, splice.Dotenv}
	s, err := wiring.NewSession(h.host, formats, h.User(), h.Record)
	h.must(err)
	return s
}

// Plan writes nothing, and returns what all steps came to.
func (h *Home) Plan() (s *wiring.Session, all wiring.Outcome, err error) {
	s = h.session()
	hook := []string{h.Program, "hook", h.host.About().Name, "--identity", "/id.json"}
	for _, step := range s.Plan(hook, []string{h.Program, "mcp", "--identity", "/id.json"}, h.Broker) {
		all.Changed, all.Notes, err = append(all.Changed, step.Changed...), append(all.Notes, step.Notes...), step.Err
	}
	return s, all, err
}

// Wire also demands that a second run would change nothing.
func (h *Home) Wire() (*wiring.Session, wiring.Outcome) {
	h.t.Helper()
	s, outcome, err := h.Plan()
	h.must(err)
	h.must(s.Commit())
	if _, again, err := h.Plan(); err != nil || len(again.Changed) > 0 {
		h.t.Fatalf("a second run would change %q, %v", again.Changed, err)
	}
	return s, outcome
}

// Unwire demands that exactly these files are left.
func (h *Home) Unwire(want Files) {
	h.t.Helper()
	s := h.session()
	h.must(s.PlanUndo().Err)
	h.must(s.Commit())
	if got := h.Read(h.Dir); !maps.Equal(got, want) {
		h.t.Errorf("unwiring left\n%q\nwant\n%q", got, want)
	}
}

// Refuses demands an error that says why.
func (h *Home) Refuses(why string) {
	h.t.Helper()
	if _, _, err := h.Plan(); err == nil || !strings.Contains(err.Error(), why) {
		h.t.Errorf("got %v, want %q", err, why)
	}
}

// Holds demands values of a file, by paths that are joined with dots.
func (h *Home) Holds(name string, format document.Format, want document.Table) {
	h.t.Helper()
	for path, value := range want {
		if got := wiring.Peek(filepath.Join(h.Dir, name), format, strings.Split(path, ".")...); !document.Equal(got, value) {
			h.t.Errorf("%s in %s is %#v, want %#v", path, name, got, value)
		}
	}
}

// Lacks demands that a secret is in no file, backup or record.
func (h *Home) Lacks(secret string) {
	h.t.Helper()
	for _, dir := range []string{h.Dir, h.Record} {
		for name, text := range h.Read(dir) {
			if strings.Contains(text, secret) {
				h.t.Errorf("%s still has %s", name, secret)
			}
		}
	}
}
