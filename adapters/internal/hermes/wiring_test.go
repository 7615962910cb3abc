package hermes

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/adapters/internal/wiring/wiringtest"
	"github.com/sequester/sequester/internal/actor"
)

const (
	configFile    = ".hermes/config.yaml"
	allowlistFile = ".hermes/shell-hooks-allowlist.json"
	envFile       = ".hermes/.env"

	personal = `# My agent
model:
  default: "mine"   # cheap
  provider: "auto"

  # context_length: 1

hooks:
  pre_tool_call:
  - matcher: terminal  # only this
    command: ~/bin/check
mcp_servers: {shop: {command: shop}}
tools:
  tool_search:
    enabled: auto
`
)

func TestWiringIsUndoneToTheByte(t *testing.T) {
	for name, files := range map[string]wiringtest.Files{
		"nothing yet":   {},
		"only comments": {configFile: "# to do\n"},
		"defaults":      {configFile: "model: ''\nproviders: {}\nhooks: {}  # none\nhooks_auto_accept: false\n"},
		"short forms":   {configFile: "model: mine\ntools: {tool_search: true}"},
		"Windows":       {configFile: "\uFEFF" + strings.ReplaceAll(personal, "\n", "\r\n"), envFile: "A=b\r\n"},
		"personal":      {configFile: personal, allowlistFile: "{\n  \"approvals\": [\n    {\"event\": \"pre_tool_call\", \"command\": \"~/bin/check\"}\n  ]\n}"},
	} {
		t.Run(name, func(t *testing.T) {
			h := wiringtest.New(t, Wiring{}, files)
			h.Wire()
			model := "usual"
			if strings.Contains(files[configFile], "mine") {
				model = "mine"
			}
			h.Holds(configFile, splice.YAML, document.Table{
				"model.provider": "custom:sequester", "model.default": model, "providers.sequester.base_url": h.Broker.URL + "/v1",
				"mcp_servers.sequester.command": h.Program, "hooks.output_spill.max_chars": actor.MaxBriefing,
			})
			h.Holds(envFile, splice.Dotenv, document.Table{wiring.TokenVariable: h.Broker.Token})
			h.Unwire(files)
		})
	}
}

func TestOurHookFollowsTheUsersAndHasItsOwnConsent(t *testing.T) {
	h := wiringtest.New(t, Wiring{}, wiringtest.Files{configFile: personal})
	h.Wire()
	h.Program += "-moved"
	h.Wire()
	command := wiring.Peek(filepath.Join(h.Dir, configFile), splice.YAML, "hooks", beforeTool, "1", "command").(string)
	if !strings.Contains(command, "-moved") {
		t.Errorf("the hook is %s", command)
	}
	h.Holds(configFile, splice.YAML, document.Table{
		"hooks.pre_tool_call.0.command": "~/bin/check", "hooks.pre_tool_call.2": nil, "hooks_auto_accept": nil,
		"hooks.pre_tool_call.1": document.Table{"command": command, "timeout": 290, "fail_closed": true}, "tools.tool_search.enabled": false,
	})
	h.Holds(allowlistFile, document.JSON{}, document.Table{"approvals.1": document.Table{"event": beforeTool, "command": command}, "approvals.2": nil})
	h.Unwire(wiringtest.Files{configFile: personal})
}

func TestDriftIsJudgedOnValues(t *testing.T) {
	h := wiringtest.New(t, Wiring{}, wiringtest.Files{configFile: personal})
	h.Wire()
	saved, _ := yaml.Marshal(wiring.Peek(filepath.Join(h.Dir, configFile), splice.YAML))
	for text, drifts := range map[string]bool{
		string(saved): false, // as Hermes saves it
		strings.Replace(string(saved), "fail_closed: true", "matcher: pay", 1): true,
		strings.Replace(string(saved), "custom:sequester", "openrouter", 1):    true,
	} {
		h.Write(wiringtest.Files{configFile: text})
		if _, outcome, err := h.Plan(); err != nil || (len(outcome.Changed) > 0) != drifts {
			t.Errorf("%q would change, %v:\n%s", outcome.Changed, err, text)
		}
	}
}

func TestTheProvidersKeyLeavesEveryFile(t *testing.T) {
	const secret, upstream = "made-up-key", "https://llm.example/v1"
	pool := func(name string) string {
		return `{"credential_pool": {"` + name + `": [{"auth_type": "api_key", "access_token": "` + secret + `"}]}}`
	}
	for _, c := range []struct{ config, env, login, upstream string }{
		{"model: {provider: custom, base_url: '" + upstream + "', api_key: " + secret + "}\nauxiliary: {vision: {api_key: " + secret + "}}", "", pool("other"), upstream},
		{"model: {provider: custom, base_url: '" + upstream + "', api_key: '${MINE}'}", "export MINE='" + secret + "'\n", "", upstream},
		{"model: {provider: 'custom:lab'}\nproviders: {lab: {api: '" + upstream + "', key_env: LAB}}", "LAB=" + secret, "", upstream},
		{"model: {provider: 'custom:my-lab'}\ncustom_providers:\n- {name: My Lab, base_url: '" + upstream + "', api_key: " + secret + "}", "", "", upstream},
		{"", "OPENROUTER_API_KEY=" + secret + "\nCOPY=" + secret, "", "https://openrouter.ai/api/v1"},
		{"model: {provider: openai-api}", "", pool("openai-api"), ""},
	} {
		h := wiringtest.New(t, Wiring{}, wiringtest.Files{configFile: c.config, envFile: "SEARCH_API_KEY=other\n" + c.env, ".hermes/auth.json": c.login})
		s, outcome := h.Wire()
		if keys := s.Keys(); len(keys) != 1 || keys[0].Secret != secret || keys[0].Upstream != c.upstream {
			t.Errorf("%s: took %+v", c.config, keys)
		}
		h.Lacks(secret)
		if notes := strings.Join(outcome.Notes, "\n"); !strings.Contains(notes, "keeps SEARCH_API_KEY,") {
			t.Errorf("the notes are %q", notes)
		}
	}
}

func TestWhatWouldNotBeGatedIsRefused(t *testing.T) {
	for why, files := range map[string]wiringtest.Files{
		"line 1":            {configFile: "hooks: [\n"},
		"is not a list":     {configFile: "hooks: {pre_tool_call: mine}"},
		"share an anchor":   {configFile: "hooks:\n  pre_tool_call: &all [{command: x}]\n  post_tool_call: *all\n"},
		"plugins.disabled":  {configFile: "plugins: {disabled: [sequester]}"},
		"not strict JSON":   {allowlistFile: "\uFEFF{}"},
		"switches the hook": {envFile: "HERMES_SAFE_MODE=True"},
	} {
		wiringtest.New(t, Wiring{}, files).Refuses(why)
	}
	h := wiringtest.New(t, Wiring{}, nil)
	h.Broker.Model = ""
	h.Refuses("names a model")
	h.Program = "/${HOME}/sequester"
	h.Refuses("for a variable")
}

func TestFolder(t *testing.T) {
	h := wiringtest.New(t, Wiring{}, wiringtest.Files{"data/active_profile": "work\n", "odd/active_profile": "../x", "data/profiles/play/active_profile": "work"})
	for variable, want := range map[string]string{"": ".hermes", "data": "data/profiles/work", "odd": "odd", "data/profiles/play": "data/profiles/play"} {
		if h.Env["HERMES_HOME"] = ""; variable != "" {
			h.Env["HERMES_HOME"] = filepath.Join(h.Dir, variable)
		}
		if got := (Wiring{}).Folder(h.User()); got != filepath.Join(h.Dir, want) {
			t.Errorf("%q gives %s", variable, got)
		}
	}
}

func TestEveryFailureOfTheHookPrintsADenial(t *testing.T) {
	h := wiringtest.New(t, Wiring{}, nil)
	command := userFiles{Target: wiring.Target{Hook: []string{h.Program}}}.command(beforeTool)
	for _, c := range []struct {
		script, reason string
		code           int
	}{
		{"", "did not run", 2}, // There is no program.
		{"exit 0", "did not run", 2},
		{"echo panic >&2; exit 2", "did not run", 2},
		{"kill -9 $$", "did not run", 2},
		{"echo '" + block("no") + "'; exit 2", "no", 2},
		{"echo {}", "", 0},
	} {
		if c.script != "" {
			h.Hook(c.script)
		}
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		stdout, _ := cmd.Output()
		var answer struct{ Decision, Reason string }
		if err := json.Unmarshal(stdout, &answer); err != nil || cmd.ProcessState.ExitCode() != c.code ||
			(answer.Decision == "block") != (c.code != 0) || !strings.Contains(answer.Reason, c.reason) {
			t.Errorf("%q: %s, %s", c.script, stdout, cmd.ProcessState)
		}
	}
}

func TestProofNeedsTheHookAndItsConsent(t *testing.T) {
	h := wiringtest.New(t, Wiring{}, nil)
	s, _ := h.Wire()
	if s.Prove(t.Context()) == nil {
		t.Error("proved with no program")
	}
	denial := Wiring{}.Deny(actor.Decision{Reason: actor.GateProven, Explanation: "x"}.Denial())
	h.Hook("printf %s '" + denial.Stdout + "'; printf %s '" + denial.Stderr + "' >&2; exit 2")
	if err := s.Prove(t.Context()); err != nil {
		t.Error(err)
	}
	h.Write(wiringtest.Files{allowlistFile: "{}"})
	if err := s.Prove(t.Context()); err == nil || !strings.Contains(err.Error(), "does not approve") {
		t.Errorf("without consent: %v", err)
	}
}

func TestMemoryIsNotToldTwiceRunning(t *testing.T) {
	const tea, coffee = "Notes:\ntea\nEnd.\n", "Notes:\ncoffee\nEnd.\n"
	for _, c := range []struct {
		earlier []string
		told    bool
	}{{nil, true}, {[]string{tea}, false}, {[]string{coffee, tea, ""}, false}, {[]string{tea, coffee}, true}} {
		var history []object
		for _, text := range c.earlier {
			history = append(history, object{"role": "user", "api_content": "hi\n\n" + text}, object{"role": "assistant", "api_content": tea})
		}
		input, _ := json.Marshal(object{"hook_event_name": beforeTurn, "extra": object{"conversation_history": history}})
		event, err := Wiring{}.ReadEvent(input)
		if answer := (Wiring{}).Brief(event, tea); err != nil || strings.Contains(answer.Stdout, `"context":"Notes:\ntea`) != c.told {
			t.Errorf("after %q: %+v, %v", c.earlier, answer, err)
		}
	}
}

func TestOnlyWiredEventsAreRead(t *testing.T) {
	event, err := Wiring{}.ReadEvent([]byte(`{"hook_event_name": "pre_tool_call", "tool_name": "pay", "tool_input": {"amount": 1.10}, "extra": {"tool_call_id": "c"}}`))
	if err != nil || event.Tool != "pay" || event.ID != "c" || string(event.Input) != `{"amount": 1.10}` {
		t.Errorf("%+v, %v", event, err)
	}
	for _, input := range []string{"", "null", `{"hook_event_name": "post_tool_call", "tool_name": "x"}`, `{"hook_event_name": "pre_tool_call"}`} {
		if _, err := (Wiring{}).ReadEvent([]byte(input)); err == nil {
			t.Errorf("read %q", input)
		}
	}
}

func TestAKeyGoesToNoOtherProviderThanItsOwn(t *testing.T) {
	h := wiringtest.New(t, Wiring{}, wiringtest.Files{configFile: "model: {provider: deepseek, api_key: made-up}"})
	if s, outcome := h.Wire(); len(s.Keys()) > 0 || !strings.Contains(outcome.Notes[0], "keeps model.api_key") {
		t.Errorf("took %+v, and noted %q", s.Keys(), outcome.Notes)
	}
	h = wiringtest.New(t, Wiring{}, wiringtest.Files{configFile: "model: {provider: openai-api}", envFile: "OPENAI_API_KEY=made-up"})
	h.Broker.Provider = "openai-lookalike"
	if s, _ := h.Wire(); len(s.Keys()) != 1 || s.Keys()[0].Provider != "openai" {
		t.Errorf("took %+v", s.Keys())
	}
}
