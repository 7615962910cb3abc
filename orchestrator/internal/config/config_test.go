package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/yamlfile"
	"github.com/sequester/sequester/packets"
)

const sample = `# A comment.
version: 1
host: builtin
provider: local
require: [landlock]
filter:
  exclude:
    - vendor/
  excuse: "*.pdf"
providers:
  local:
    api: openai-chat
    base_url: http://127.0.0.1:9/v1/
    model: Small-1
    key_file: keys/local
prices:
  Small-1: {input: 0.25, output: 2}
budget:
  tokens: 2_000_000
  bytes: 64 MiB
  money: 1.50
limits:
  time: 90s
`

func load(t *testing.T, text string, flags Flags) (*Settings, error) {
	t.Helper()
	f, err := parse("/etc/ops/config.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return f.settings(flags)
}

func mustLoad(t *testing.T, text string, flags Flags) *Settings {
	t.Helper()
	s, err := load(t, text, flags)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSample(t *testing.T) {
	s := mustLoad(t, sample, Flags{})
	m := s.Model
	if want := (broker.Upstream{API: broker.Chat, BaseURL: "http://127.0.0.1:9/v1", Model: "Small-1"}); m.Upstream != want {
		t.Errorf("upstream %+v", m.Upstream)
	}
	if b := m.Budget; b.Tokens != 2e6 || b.Bytes != 64<<20 || b.Money != 1_500_000 || b.Prices.Input != 250_000 || b.Prices.Output != 2e6 {
		t.Errorf("budget %+v", b)
	}
	if want := (packets.Filter{Exclude: []string{"vendor/"}, Excuse: []string{"*.pdf"}}); !reflect.DeepEqual(s.Filter, want) {
		t.Errorf("filter %+v", s.Filter)
	}
	if m.Key.File != "/etc/ops/keys/local" || s.Limits.Time != 90*time.Second || !strings.Contains(strings.Join(s.Require, " "), "landlock") {
		t.Errorf("settings %+v, %+v", s, m)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	want := mustLoad(t, sample, Flags{})
	for name, text := range map[string]string{
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":       utf16,
		"markers":      "---\n" + sample + "---\n",
		"letter case":  strings.NewReplacer("host: builtin", "Host: BuiltIn", "base_url", "Base-URL", "  local:", "  Local:", "MiB", "mib").Replace(sample),
	} {
		if got, err := load(t, text, Flags{}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestErrorsNameTheLineAndTheCure(t *testing.T) {
	for text, want := range map[string]string{
		"\nhots: checks":                              `line 2: unknown key "hots"; did you mean "host"?`,
		"budget:\n  token: 5":                         `line 2: unknown key "token"; did you mean "tokens"?`,
		"exclude: [a]":                                `"exclude" is a key of the section "filter"`,
		"host: biultin":                               `line 1: unknown host "biultin"; did you mean "builtin"?`,
		"host: checks\nHost: builtin":                 "line 2: host is already set on line 1",
		"version: 1\nhost:":                           "line 2: host has no value",
		"host: [checks]":                              "line 1: host must be a single value",
		"filter: vendor":                              "line 1: filter must be a set of",
		"- host":                                      "the config must be a set of",
		"require:\n  - landlock\n  - cgroup":          `line 3: unknown probe "cgroup"; did you mean "cgroups"?`,
		"attempts: {per_content: 0}":                  "attempts.per_content must be a whole number",
		"budget: {tokens: 1.5}":                       "budget.tokens must be a whole number",
		"budget:\n  money: 1,50":                      "line 2: budget.money must be an amount",
		"budget: {money: 0}":                          "budget.money is 0",
		"host: builtin\nbudget: {money: 2}":           "line 2: budget.money cannot be enforced without the prices",
		"prices: {m: {input: 1}}":                     "need both input and output",
		"limits: {time: 30}":                          "limits.time must be a time",
		"limits: {memory: 9999999999G}":               "limits.memory must be a whole size",
		"limits: {memory: 1}":                         "line 1: ",
		"filter:\n  exclude:\n    - *.pdf":            "quote a value that starts with *",
		"filter:\n  exclude:\n    - !keep":            "line 3: YAML reads !keep as a tag",
		"filter:\n  allow_secrets:\n    - x":          "line 3: ",
		"providers:\n  mine: {model: m}":              `line 2: provider "mine" needs api and base_url`,
		"providers:\n  openai: {key_env: a-b-c}":      "line 2: key_env must be the name",
		"providers:\n  openai: {base_url: 'ftp://x'}": "line 2: ",
		"host: builtin\ninstructions: absent.md":      "line 2: read instructions",
		"host: checks\n---\nhost: builtin":            "line 3: a second YAML document",
		"panels: 2\nversion: 2":                       "config version 2 is newer",
	} {
		_, err := load(t, text, Flags{})
		if !problem.IsInput(err) || !strings.Contains(err.Error()+strings.Join(problem.Hints(err), "\n"), want) {
			t.Errorf("%q: error %v %q, want %q", text, err, problem.Hints(err), want)
		}
	}
}

func TestStandardProvidersReadTheEnvironment(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
	m := mustLoad(t, "model: for-anthropic", Flags{Host: "builtin", Provider: "openai-chat"}).Model
	if m.Upstream.BaseURL != "http://127.0.0.1:9/v1" || m.Key != (broker.KeySource{Env: "OPENAI_API_KEY", Stored: m.Key.Stored}) || m.Upstream.Model == "for-anthropic" {
		t.Errorf("%+v", m)
	}
}

func TestPolicyDigestFollowsWhatBearsOnAVerdict(t *testing.T) {
	digest := func(old, replacement string) string {
		return mustLoad(t, strings.ReplaceAll(sample, old, replacement), Flags{}).Policy().Digest()
	}
	base := digest("", "")
	for old, replacement := range map[string]string{"keys/local": "/other", "90s": "91s", "[landlock]": "[files, landlock, landlock]", "64 MiB": "65536KiB"} {
		if digest(old, replacement) != base {
			t.Errorf("%s -> %s changed the digest", old, replacement)
		}
	}
	for old, replacement := range map[string]string{
		"vendor/": "lib/", "*.pdf": "*.so", "Small-1": "Small-2", ":9/": ":10/", "openai-chat": "openai", "landlock": "cgroups",
		"1.50": "1.51", "host: builtin": "host: checks", "limits:": "attempts: {per_content: 4}\nlimits:",
	} {
		if digest(old, replacement) == base {
			t.Errorf("%s -> %s left the digest alone", old, replacement)
		}
	}
}

func TestConfigIsFoundUnderItsUsualNames(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("SEQUESTER_HOME", dir)
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("Config.yml", "backend: userns\nrepositories: {.: acme/app}")
	s, err := Load(Flags{})
	if err != nil || s.Backend != "userns" || s.RepositoryName(&packets.Candidate{Root: dir}) != "acme/app" {
		t.Fatalf("%+v, %v", s, err)
	}
	write("config.yaml", strings.Repeat("#", maxFileBytes+1))
	if _, err := Load(Flags{}); err == nil || !strings.Contains(err.Error(), "more than one config") {
		t.Errorf("two configs: %v", err)
	}
	if _, err := Load(Flags{Config: filepath.Join(dir, "config.yaml")}); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("a huge config: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("filter: &a {exclude: *a}")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parse("config.yaml", []byte(text))
		if err != nil && !problem.IsInput(err) {
			t.Errorf("not reported as bad input: %v", err)
		}
		if err == nil && (parsed.Attempts.PerContent < 1 || parsed.Budget.Bytes < 1 || parsed.Budget.Money < 0 || parsed.Budget.Time < 1) {
			t.Errorf("a limit was switched off: %+v", parsed)
		}
	})
}

func TestManualHasEveryKeyAndItsExampleLoads(t *testing.T) {
	page, err := os.ReadFile("../../../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	manual := string(page)
	operating, err := os.ReadFile("../../../docs/operating.md")
	if err != nil {
		t.Fatal(err)
	}
	pages := map[string]string{"config.md": manual, "operating.md": string(operating)}
	var walk func(section reflect.Type, parent, page string)
	walk = func(section reflect.Type, parent, page string) {
		if section == reflect.TypeFor[serve]() {
			page = "operating.md"
		}
		if section.Kind() == reflect.Map {
			section = section.Elem()
		}
		if section.Kind() != reflect.Struct {
			return
		}
		for i, key := range yamlfile.KeysOf(section) {
			if !strings.Contains(pages[page], "`"+key+"`") && !strings.Contains(pages[page], "`"+parent+"."+key+"`") {
				t.Errorf("docs/%s lacks %s", page, key)
			}
			walk(section.Field(i).Type, key, page)
		}
	}
	walk(reflect.TypeFor[file](), "", "config.md")

	_, example, _ := strings.Cut(manual, "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if mustLoad(t, example, Flags{}).Model.Provider != "local" {
		t.Error("the example was not read")
	}
}
