package codex

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/internal/review"
)

var brief = review.Brief{Door: "http://door", Model: "resume", Instructions: "Be \"fair\".\n[features]", Prompt: "Review."}

func TestFindTakesOnlyTheExecutable(t *testing.T) {
	dir := t.TempDir()
	root := filepath.Join(dir, "node_modules/@openai/codex")
	bin := filepath.Dir(filepath.Join(root, "node_modules", build()))
	if err := errors.Join(
		os.MkdirAll(root+"/bin", 0o700), os.MkdirAll(bin, 0o700),
		os.WriteFile(root+"/bin/codex.js", []byte("#!/usr/bin/env node"), 0o700),
		os.WriteFile(bin+"/codex", []byte("\x7fELF"), 0o700),
		os.WriteFile(bin+"/codex-code-mode-host", []byte("\x7fELF"), 0o700),
		os.WriteFile(bin+"/../codex-package.json", []byte(`{"entrypoint": "bin/codex", "version": "0.200.0"}`), 0o600),
		os.Symlink(root+"/bin/codex.js", dir+"/codex"),
	); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	got, err := Adapter{}.Find(t.Context())
	if err != nil || got.Version != "0.200.0" || len(got.Programs)+len(got.Trees) != 1 || !strings.HasSuffix(got.Programs[0].From, "musl/bin/codex") {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestArgumentsAreFixed(t *testing.T) {
	got := Adapter{}.Command(brief)
	want := "exec --ephemeral --skip-git-repo-check --strict-config --ignore-user-config --ignore-rules --sandbox read-only --model=resume -"
	if !slices.Equal(got.Args, strings.Fields(want)) || got.Stdin != brief.Prompt {
		t.Errorf("%+v", got)
	}
}

func TestConfig(t *testing.T) {
	list, err := Adapter{}.Config(brief)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]host.File{}
	for _, file := range list {
		files[file.Path] = file
	}
	if !files["/bin/sh"].Self {
		t.Error("hooks have no shell to start through")
	}
	// Codex ignores a misspelt onFailure, and leaves the gate open.
	_, before, _ := strings.Cut(string(files[requirementsPath].Content), "[[hooks.PreToolUse]]\n")
	if before, _, _ = strings.Cut(before, "\n"); !strings.HasSuffix(before, `, onFailure = "block" }]`) {
		t.Errorf("PreToolUse is %s", before)
	}
	text := string(files[settingsPath].Content)
	if !strings.Contains(text, `base_url = "http://door/v1"`) || strings.Contains(text, "%") || strings.Contains(text, "fair") {
		t.Errorf("the settings are\n%s", text)
	}

	var listed struct{ Models []map[string]any }
	if err := json.Unmarshal(files[catalogPath].Content, &listed); err != nil || len(listed.Models) != 1 {
		t.Fatalf("%+v, %v", listed, err)
	}
	if m := listed.Models[0]; m["slug"] != brief.Model || m["base_instructions"] != brief.Instructions || m["tool_mode"] != nil {
		t.Errorf("the model is %v", m)
	}
}

func TestDialect(t *testing.T) {
	var a Adapter
	before := review.HookEvent{Moment: review.Before}
	if got := a.AnswerHook(before, review.Permission{Allowed: true}); got != (review.HookAnswer{}) {
		t.Errorf("allowed: %+v", got)
	}
	if got := a.AnswerHook(before, review.Permission{}); !strings.Contains(got.Stdout, `"permissionDecision":"deny"`) {
		t.Errorf("denied: %+v", got)
	}
	for name, want := range map[[2]string]string{
		{"mcp__sequester", "search"}: "search", {"mcp__sequester", "exec"}: "", {"", "search"}: "", {"", "exec"}: "",
		{"", "mcp__sequester__search"}: "", {"", "read_mcp_resource"}: "",
	} {
		if got := a.ReviewTool(name[0], name[1]); got != want {
			t.Errorf("%q is %q", name, got)
		}
	}
	if got := a.ReviewTool(a.DeniedTool()); got != review.Denied {
		t.Errorf("the denied tool is %q", got)
	}
}
