package claude

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/native"
	"github.com/sequester/sequester/internal/review"
)

var brief = review.Brief{Door: "http://door", Model: "--resume", Instructions: "Be fair.", Prompt: "Review.", OutputTokens: 9}

// With --ignore-scripts, npm leaves a text file where the executable belongs.
func TestFindWithoutTheInstallScript(t *testing.T) {
	dir := t.TempDir()
	root := filepath.Join(dir, "node_modules/@anthropic-ai/claude-code")
	build := root + "-" + native.Platform()
	if err := errors.Join(
		os.MkdirAll(root+"/bin", 0o700), os.Mkdir(build, 0o700),
		os.WriteFile(root+"/bin/claude.exe", []byte("echo not installed"), 0o700),
		os.WriteFile(build+"/claude", []byte("\x7fELF"), 0o700),
		os.WriteFile(build+"/package.json", []byte(`{"name": "@anthropic-ai/claude-code-linux", "version": "3.0.0"}`), 0o600),
		os.Symlink(root+"/bin/claude.exe", dir+"/claude"),
	); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	got, err := Adapter{}.Find(t.Context())
	if err != nil || got.Version != "3.0.0" || !strings.HasSuffix(got.Programs[0].From, native.Platform()+"/claude") {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestArgumentsAreFixed(t *testing.T) {
	got := Adapter{}.Command(brief)
	want := []string{
		"--print", "--no-session-persistence", "--model=--resume",
		"--setting-sources", "", "--disable-slash-commands", "--strict-mcp-config", "--mcp-config", serversPath,
		"--system-prompt-file", instructionsPath, "--tools", "", "--permission-mode", "dontAsk",
	}
	if !slices.Equal(got.Args, want) || got.Stdin != brief.Prompt {
		t.Errorf("%+v", got)
	}
	for _, variable := range []string{"ANTHROPIC_BASE_URL=http://door", "CLAUDE_CODE_MAX_OUTPUT_TOKENS=9", "CLAUDE_CODE_DISABLE_ATTACHMENTS=1"} {
		if !slices.Contains(got.Env, variable) {
			t.Errorf("%s is not set", variable)
		}
	}
}

// Claude Code ignores a misspelt key, and leaves the gate open.
func TestAFailedHookBlocksTheCall(t *testing.T) {
	files, err := Adapter{}.Config(brief)
	if err != nil {
		t.Fatal(err)
	}
	var settings struct{ Hooks map[string]json.RawMessage }
	if err := json.Unmarshal(files[0].Content, &settings); err != nil {
		t.Fatal(err)
	}
	want := `[{"hooks":[{"args":[],"command":"` + host.Hook + `","onFailure":"block",`
	if got := string(settings.Hooks["PreToolUse"]); !strings.HasPrefix(got, want) {
		t.Errorf("PreToolUse is %s", got)
	}
}

func TestDialect(t *testing.T) {
	var a Adapter
	before := review.HookEvent{Moment: review.Before}
	if got := a.AnswerHook(before, review.Permission{Allowed: true}); !strings.Contains(got.Stdout, `"permissionDecision":"allow"`) {
		t.Errorf("allowed: %+v", got)
	}
	if got := a.AnswerHook(before, review.Permission{}); !strings.Contains(got.Stdout, `"permissionDecision":"deny"`) {
		t.Errorf("denied: %+v", got)
	}
	// What a start hook prints is given to the model.
	if got := a.AnswerHook(review.HookEvent{Moment: review.Start}, review.Permission{Allowed: true}); got != (review.HookAnswer{}) {
		t.Errorf("start: %+v", got)
	}
	for name, want := range map[[2]string]string{
		{"", "mcp__sequester__search"}: "search", {"", "search"}: "", {"", "Bash"}: "", {"x", "mcp__sequester__search"}: "",
	} {
		if got := a.ReviewTool(name[0], name[1]); got != want {
			t.Errorf("%q is %q", name, got)
		}
	}
	if got := a.ReviewTool(a.DeniedTool()); got != review.Denied {
		t.Errorf("the denied tool is %q", got)
	}
}
