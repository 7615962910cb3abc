package openclaw

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/adapters/internal/wiring/wiringtest"
	"github.com/sequester/sequester/internal/actor"
)

const (
	configFile = ".openclaw/openclaw.json"
	envFile    = ".openclaw/.env"

	personal = `// My agent
{
  agents: { defaults: { model: { primary: "lab/org/mine" } } }, /* cheap */
  models: { providers: { lab: { baseUrl: 'https://llm.example/v1', models: [{ id: 'org/mine', contextWindow: 9000 }] } } },
  plugins: {
    allow: ['voice',], // only these
    load: { paths: ['~/voice'] },
  },
}
`
)

func TestWiringIsUndoneToTheByte(t *testing.T) {
	for name, files := range map[string]wiringtest.Files{
		"nothing yet": {},
		"strict":      {configFile: "{\n  \"agents\": {\"defaults\": {\"model\": \"openai/mine\"}},\n  \"tools\": {\n    \"toolSearch\": true\n  }\n}\n"},
		"personal":    {configFile: personal},
		"Windows":     {configFile: "\uFEFF" + strings.ReplaceAll(personal, "\n", "\r\n")},
	} {
		t.Run(name, func(t *testing.T) {
			h := wiringtest.New(t, Wiring{}, files)
			h.Wire()
			h.Holds(configFile, splice.JSON5, document.Table{
				"plugins.entries.sequester.config.hook.0": h.Program, "mcp.servers.sequester.command": h.Program,
				"models.providers.sequester.baseUrl": h.Broker.URL + "/v1", "tools.toolSearch": false, "tools.codeMode": false,
			})
			h.Holds(envFile, splice.Dotenv, document.Table{wiring.TokenVariable: h.Broker.Token})
			h.Unwire(files)
		})
	}
}

func TestTheUsersPluginsAndModelStay(t *testing.T) {
	h := wiringtest.New(t, Wiring{}, wiringtest.Files{configFile: personal})
	h.Wire()
	h.Holds(configFile, splice.JSON5, document.Table{
		"plugins.allow": []string{"voice", id}, "plugins.load.paths": []string{"~/voice", filepath.Join(h.Dir, ".openclaw/sequester-plugin")},
		"agents.defaults.model.primary": "sequester/org/mine", "models.providers.sequester.models.0.contextWindow": 9000,
	})

	h = wiringtest.New(t, Wiring{}, wiringtest.Files{configFile: "{plugins: {allow: []}}"})
	h.Wire()
	h.Holds(configFile, splice.JSON5, document.Table{"plugins.allow": document.List{}, "agents.defaults.model.primary": "sequester/usual"})
}

func TestIncludes(t *testing.T) {
	const root = "{\n  $include: ['base.json5'],\n  plugins: { $include: './parts/plugins.json5' },\n  mcp: { $include: '../shared.json5' },\n}"
	files := wiringtest.Files{
		configFile:                      root,
		".openclaw/base.json5":          "{agents: {defaults: {model: 'openai/mine'}}}",
		".openclaw/parts/plugins.json5": "{allow: ['voice']}",
		"shared.json5":                  "{servers: {}}",
	}
	h := wiringtest.New(t, Wiring{}, files)
	h.Wire()
	h.Holds(".openclaw/parts/plugins.json5", splice.JSON5, document.Table{"allow": []string{"voice", id}, "entries.sequester.enabled": true})
	h.Holds(configFile, splice.JSON5, document.Table{
		"plugins": document.Table{includeKey: "./parts/plugins.json5"}, "mcp.servers.sequester.command": h.Program, "agents.defaults.model": "sequester/mine",
	})
	h.Holds("shared.json5", splice.JSON5, document.Table{"servers": document.Table{}})
	h.Unwire(files)
}

func TestTheProvidersKeyLeavesEveryFile(t *testing.T) {
	const secret, upstream = "made-up-key", "https://llm.example/v1"
	lab := func(key string) string {
		return "{agents: {defaults: {model: 'lab/m'}}, models: {providers: {lab: {baseUrl: '" + upstream + "', apiKey: '" + key + "'}}}}"
	}
	for _, c := range []struct {
		files    wiringtest.Files
		upstream string
	}{
		{wiringtest.Files{configFile: lab(secret), configFile + ".bak.1": lab(secret), ".openclaw/agents/main/agent/models.json": `{"apiKey": "` + secret + `"}`}, upstream},
		{wiringtest.Files{configFile: lab("${LAB}"), envFile: "LAB=" + secret}, upstream},
		{wiringtest.Files{configFile: "{$include: 'base'}", ".openclaw/base": lab(secret)}, upstream},
		{wiringtest.Files{configFile: "{env: {vars: {OPENAI_API_KEY: '" + secret + "'}}}"}, ""},
		{wiringtest.Files{envFile: "OPENAI_API_KEY=" + secret}, ""},
	} {
		h := wiringtest.New(t, Wiring{}, c.files)
		if s, _ := h.Wire(); len(s.Keys()) != 1 || s.Keys()[0].Secret != secret || s.Keys()[0].Upstream != c.upstream {
			t.Errorf("%q: took %+v", c.files, s.Keys())
		}
		h.Lacks(secret)
	}
}

func TestWhatWouldNotBeGatedIsRefused(t *testing.T) {
	for why, files := range map[string]wiringtest.Files{
		"line 2":            {configFile: "{\n,}"},
		"plugins.enabled":   {configFile: "{plugins: {enabled: false}}"},
		"plugins.deny":      {configFile: "{$include: 'base'}", ".openclaw/base": "{plugins: {deny: ['sequester']}}"},
		"which is missing":  {configFile: "{plugins: {$include: 'gone'}}"},
		"nested too deeply": {configFile: "{$include: ['openclaw.json', 'openclaw.json']}"},
		"still in":          {".clawdbot/clawdbot.json": "{}"},
	} {
		wiringtest.New(t, Wiring{}, files).Refuses(why)
	}
}

func TestWhereTheFilesAre(t *testing.T) {
	for _, c := range []struct{ variable, value, config, state string }{
		{"OPENCLAW_STATE_DIR", " ~/state ", "state/openclaw.json", "state"},
		{"OPENCLAW_CONFIG_PATH", "~/my.json5", "my.json5", ".openclaw"},
		{"OPENCLAW_HOME", "~/svc", "svc/.openclaw/openclaw.json", "svc/.openclaw"},
		{"OPENCLAW_PROFILE", "work", ".openclaw-work/openclaw.json", ".openclaw-work"},
	} {
		h := wiringtest.New(t, Wiring{}, nil)
		h.Env[c.variable] = c.value
		h.Wire()
		h.Holds(c.config, splice.JSON5, document.Table{"plugins.load.paths.0": filepath.Join(h.Dir, c.state, "sequester-plugin")})
	}
}

// The installed plugin runs in a real Node, with a script for its hook.
func TestOnlyAClearAllowLetsAToolRun(t *testing.T) {
	interpreter, err := exec.LookPath("node")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("there is no node")
	}
	t.Setenv("PATH", filepath.Dir(interpreter))
	h := wiringtest.New(t, Wiring{}, nil)
	s, _ := h.Wire()
	denial := Wiring{}.Deny(actor.Decision{Reason: actor.GateProven, Explanation: "x"}.Denial()).Stdout
	for _, c := range []struct{ script, want string }{
		{"", "did not run"}, // There is no program.
		{"exit 0", "did not run"},
		{"echo null", "did not run"},
		{`echo '{"allowed": "true"}'`, "did not run"},
		{`echo '{"allowed": true}'; exit 1`, "did not run"},
		{`echo '{"allowed": true}'`, `{"allowed":true}`},
		{"echo '" + denial + "'; exit 2", ""},
	} {
		if c.script != "" {
			h.Hook(c.script)
		}
		if err := s.Prove(t.Context()); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: %v", c.script, err)
		}
	}
	h.Write(wiringtest.Files{".openclaw/sequester-plugin/plugin.mjs": "export default {}"})
	if err := s.Prove(t.Context()); err == nil || !strings.Contains(err.Error(), "does not have the plugin") {
		t.Errorf("with another plugin: %v", err)
	}
}

func TestOnlyWiredEventsAreRead(t *testing.T) {
	event, err := Wiring{}.ReadEvent([]byte(`{"event": "before_tool_call", "tool": "pay", "id": "call|item", "input": {"amount": 5}}`))
	if err != nil || event.Tool != "pay" || event.ID != "call" || string(event.Input) != `{"amount": 5}` {
		t.Errorf("%+v, %v", event, err)
	}
	for _, input := range []string{"", "null", `{"event": "after_tool_call", "tool": "x"}`, `{"event": "before_tool_call"}`} {
		if _, err := (Wiring{}).ReadEvent([]byte(input)); err == nil {
			t.Errorf("read %q", input)
		}
	}
}

func TestAKeyOfUnknownPurposeStays(t *testing.T) {
	h := wiringtest.New(t, Wiring{}, wiringtest.Files{configFile: "{agents: {defaults: {model: 'google/m'}}, models: {providers: {google: {apiKey: 'made-up'}}}}"})
	if s, outcome := h.Wire(); len(s.Keys()) > 0 || !strings.Contains(outcome.Notes[0], "keeps models.providers.google.apiKey") {
		t.Errorf("took %+v, and noted %q", s.Keys(), outcome.Notes)
	}
}
