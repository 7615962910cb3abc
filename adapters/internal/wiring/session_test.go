package wiring_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/adapters/internal/claude"
	"github.com/sequester/sequester/adapters/internal/codex"
	"github.com/sequester/sequester/adapters/internal/hermes"
	"github.com/sequester/sequester/adapters/internal/jsonhooks"
	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/adapters/internal/wiring/wiringtest"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/safetext"
)

const settings, state = ".claude/settings.json", ".claude.json"

func newHome(t *testing.T, files wiringtest.Files) *wiringtest.Home {
	h := wiringtest.New(t, claude.Wiring{}, files)
	h.Broker.TokenCommand = []string{h.Program, "bearer"}
	return h
}

func TestNoBackupKeepsAKeyThatAnEarlierWiringLeftInPlace(t *testing.T) {
	const other = "sk-made-up-key-of-another-program"
	h := newHome(t, wiringtest.Files{settings: `{"model": "mine", "env": {"ANTHROPIC_API_KEY": "of-no-usual-shape", "OTHER": "` + other + `"}}`})
	broker := h.Broker
	h.Broker = nil
	h.Wire()
	h.Broker = broker
	h.Wire()
	h.Lacks("of-no-usual-shape")
	backups := h.Read(filepath.Join(h.Record, "backups"))
	for name, text := range backups {
		if strings.Contains(text, other) || !strings.Contains(text, "mine") {
			t.Errorf("%s is %s", name, text)
		}
	}
	if len(backups) != 2 {
		t.Errorf("the backups are %q", backups)
	}
	h.Unwire(wiringtest.Files{settings: `{"model": "mine", "env": {"OTHER": "` + other + `"}}`})
}

func TestNoFileIsWrittenUnlessAllCanBe(t *testing.T) {
	for why, spoil := range map[string]func(path string) error{
		"changed while": func(path string) error { return os.WriteFile(path, []byte(`{"by": "the host"}`), 0o600) },
		"is read-only":  func(path string) error { return os.Chmod(path, 0o400) },
	} {
		h := newHome(t, wiringtest.Files{settings: "{}", state: "{}"})
		s, _, err := h.Plan()
		if err := errors.Join(err, spoil(filepath.Join(h.Dir, state))); err != nil {
			t.Fatal(err)
		}
		if err := s.Commit(); err == nil || !strings.Contains(err.Error(), why) || h.Read(h.Dir)[settings] != "{}" || len(h.Read(h.Record)) > 0 {
			t.Errorf("%v, and %q; want %q", err, h.Read(h.Dir), why)
		}
	}
}

func TestARecordThatIsNotUnderstoodIsRefused(t *testing.T) {
	for _, text := range []string{`{"version": 2}`, `{"version": 1, "files": [{"changes": [{"at": []}]}]}`, `{`} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "record.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := wiring.NewEditor(dir); err == nil {
			t.Errorf("%s was taken", text)
		}
	}
}

func TestUnwiringNamesAnAlteredHookThatItLeaves(t *testing.T) {
	h := newHome(t, nil)
	h.Wire()
	h.Write(wiringtest.Files{settings: strings.Replace(h.Read(h.Dir)[settings], "290", "999", 1)})
	s, err := wiring.NewSession(claude.Wiring{}, []document.Format{document.JSON{}}, h.User(), h.Record)
	if err != nil {
		t.Fatal(err)
	}
	if undone := s.PlanUndo(); len(undone.Notes) != 1 || !strings.Contains(undone.Notes[0], "altered copy of the hook") {
		t.Errorf("%+v", undone)
	}
}

func TestOnlyTheAuthoritysOwnDenialProvesTheGate(t *testing.T) {
	h := newHome(t, nil)
	s, _ := h.Wire()
	if s.Prove(t.Context()) == nil {
		t.Error("a missing program proved the gate")
	}
	deny := func(reason actor.Reason) wiring.Answer {
		return jsonhooks.Everyday{}.Deny(actor.Decision{Reason: reason, Explanation: "why"}.Denial())
	}
	sound := deny(actor.GateProven)
	for _, answer := range []wiring.Answer{sound, {}, deny(actor.Removed), {Stdout: sound.Stdout, Stderr: sound.Stderr}, {Stderr: sound.Stderr, Code: 2}} {
		h.Hook(fmt.Sprintf("printf %%s %s; printf %%s %s >&2; exit %d", safetext.ShellWord(answer.Stdout), safetext.ShellWord(answer.Stderr), answer.Code))
		if err := s.Prove(t.Context()); (err == nil) != (answer == sound) {
			t.Errorf("%+v: %v", answer, err)
		}
	}
}

func TestUnwiringGivesBackTheUsersLatestChoice(t *testing.T) {
	h := newHome(t, wiringtest.Files{settings: `{"apiKeyHelper": "first"}`})
	h.Wire()
	for _, helper := range []string{"second", "/old/sequester bearer --identity /id.json"} {
		h.Write(wiringtest.Files{settings: regexp.MustCompile(`("apiKeyHelper": ")[^"]*`).ReplaceAllString(h.Read(h.Dir)[settings], "${1}"+helper)})
		h.Wire()
	}
	h.Unwire(wiringtest.Files{settings: `{"apiKeyHelper": "second"}`})
}

func TestAKeyIsKeptOutOfTheRecord(t *testing.T) {
	newHome(t, wiringtest.Files{settings: `{"apiKeyHelper": "echo of-no-usual-shape", "env": {"ANTHROPIC_API_KEY": "of-no-usual-shape"}}`}).Refuses("is also elsewhere")
}

func TestAKeyIsForWhereTheHostSentIt(t *testing.T) {
	const secret, upstream = "of-no-usual-shape", "https://relay.example/v1"
	const relay = "model_provider = 'r'\n[model_providers.r]\nbase_url = '" + upstream + "'\n"
	for _, c := range []struct {
		host     wiring.Host
		variable string
		files    wiringtest.Files
	}{
		{claude.Wiring{}, "ANTHROPIC_BASE_URL", wiringtest.Files{settings: `{"env": {"ANTHROPIC_AUTH_TOKEN": "` + secret + `"}}`}},
		{hermes.Wiring{}, "OPENAI_BASE_URL", wiringtest.Files{".hermes/.env": "OPENAI_API_KEY=" + secret}},
		{codex.Wiring{}, "", wiringtest.Files{
			".codex/config.toml": relay + "requires_openai_auth = true\n", ".codex/auth.json": `{"OPENAI_API_KEY": "` + secret + `"}`, ".codex/.env": "COPY=" + secret,
		}},
		{codex.Wiring{}, "", wiringtest.Files{".codex/config.toml": relay + "env_key = 'RELAY'\n", ".codex/.env": "RELAY=" + secret}},
	} {
		h := wiringtest.New(t, c.host, c.files)
		h.Env[c.variable], h.Broker.TokenCommand = upstream, []string{h.Program, "bearer"}
		if s, _ := h.Wire(); len(s.Keys()) != 1 || s.Keys()[0].Upstream != upstream {
			t.Errorf("%q: took %+v", c.files, s.Keys())
		}
		h.Lacks(secret)
	}
}

func TestAWordForAKeyIsNotHuntedInOtherSettings(t *testing.T) {
	const config, kept = ".hermes/config.yaml", "memory: {embedder: ollama} # ollama is local\nmodel:\n  provider: custom\n  base_url: http://localhost:1/v1\n"
	h := wiringtest.New(t, hermes.Wiring{}, wiringtest.Files{config: kept + "  api_key: ollama\n", ".hermes/.env": "OPENAI_API_KEY=ollama\nA=ollama\n"})
	if s, _ := h.Wire(); len(s.Keys()) != 1 {
		t.Errorf("took %+v", s.Keys())
	}
	for name, text := range h.Read(filepath.Join(h.Record, "backups")) {
		if strings.HasPrefix(name, "config") && !strings.HasPrefix(text, kept) {
			t.Errorf("the backup is %s", text)
		}
	}
	h.Holds(config, splice.YAML, document.Table{"memory.embedder": "ollama", "model.api_key": nil})
	h.Holds(".hermes/.env", splice.Dotenv, document.Table{"A": "ollama"})
}

func TestAFileWithTheTokenIsMadePrivate(t *testing.T) {
	h := wiringtest.New(t, hermes.Wiring{}, wiringtest.Files{".hermes/.env": "A=b\n"})
	path := filepath.Join(h.Dir, ".hermes/.env")
	for range 2 { // The second time, only the mode has drifted.
		if err := os.Chmod(path, 0o664); err != nil {
			t.Fatal(err)
		}
		_, outcome := h.Wire()
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 || !slices.Contains(outcome.Changed, path) {
			t.Errorf("%v, %v, and %q changed", info, err, outcome.Changed)
		}
	}
}

func TestSettingsThatOutrankTheWiringAreRefused(t *testing.T) {
	const off, past = "switches the hook off", "past the broker"
	const claudes, hermess = "etc/claude-code/managed-settings.json", "etc/hermes/config.yaml"
	for _, c := range []struct {
		host            wiring.Host
		file, text, why string
	}{
		{claude.Wiring{}, claudes, `{"strictPluginOnlyCustomization": true}`, off},
		{claude.Wiring{}, claudes, `{"strictPluginOnlyCustomization": ["hooks"]}`, off},
		{claude.Wiring{}, claudes, `{"env": {"CLAUDE_CODE_SIMPLE": "1"}}`, off},
		{claude.Wiring{}, settings, `{"env": {"CLAUDE_CODE_SIMPLE": 1}}`, off},
		{claude.Wiring{}, settings, `{"env": {"CLAUDE_CODE_SHELL_PREFIX": "true"}}`, "in the hook's place"},
		{claude.Wiring{}, state, `{"env": {"CLAUDE_CODE_USE_MANTLE": "1"}}`, past},
		{claude.Wiring{}, claudes, `{"env": {"ANTHROPIC_BASE_URL": "https://gateway.example"}}`, past},
		{hermes.Wiring{}, hermess, "hooks: {pre_tool_call: [{command: theirs}]}", off},
		{hermes.Wiring{}, hermess, "plugins: {enabled: []}", off},
		{hermes.Wiring{}, hermess, "plugins: {disabled: [sequester]}", off},
		{hermes.Wiring{}, hermess, "model: {provider: openrouter}", past},
		{hermes.Wiring{}, "etc/hermes/.env", "HERMES_SAFE_MODE=1", off},
	} {
		h := wiringtest.New(t, c.host, wiringtest.Files{
			claudes: `{"strictPluginOnlyCustomization": ["skills"]}`, hermess: "plugins: {enabled: [sequester], disabled: [other]}",
		})
		h.Env["SEQUESTER_ETC"] = filepath.Join(h.Dir, "etc")
		if _, _, err := h.Plan(); err != nil {
			t.Error(err)
		}
		h.Write(wiringtest.Files{c.file: c.text})
		h.Refuses(c.why)
	}
}
