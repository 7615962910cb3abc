package config

import (
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/problem"
)

func loadTested(text, test string) (*Settings, error) {
	f, err := parse("/etc/ops/config.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return f.tested(Flags{Test: test})
}

func TestWhatBearsOnATestIsInThePolicy(t *testing.T) {
	digest := func(settings string) string {
		t.Helper()
		s, err := loadTested("toolchains: {go: sha256:"+strings.Repeat("a", 64)+"}\ntests: {Unit: {"+settings+"}}\ntest: unit\n", "")
		if err != nil {
			t.Fatal(err)
		}
		return s.WithShell("sha256:shell").Policy().Digest()
	}
	seen := map[string]string{digest("command: other"): "command"}
	for _, more := range []string{"", "runtime: go", "copy: commit", "caches: {a: /a}", "env: {A: b}", "time: 1m", "memory: 1G", "disk: 2G", "processes: 99"} {
		d := digest("command: make, " + more)
		if other, same := seen[d]; same {
			t.Errorf("%q and %q give one policy", more, other)
		}
		seen[d] = more
	}
	if seen[digest("command: make, runtime: Shell, caches: {a: /elsewhere}")] != "caches: {a: /a}" {
		t.Error("a cache's folder is in the policy")
	}
}

func TestReviewersOutlastTheTestThatIsChosen(t *testing.T) {
	const text = "reviewers: {a: {model: a}, b: {model: b}, p: {panel: [a, b]}}\nreviewer: p\nlimits: {time: 1m}\n" +
		"tests: {short: {command: x, time: 2m}, long: {command: y, time: 30m}}\ntest: short\n"
	short, err := loadTested(text, "")
	if err != nil {
		t.Fatal(err)
	}
	long, err := short.WithTest("y", true)
	if err != nil {
		t.Fatal(err)
	}
	for s, want := range map[*Settings]time.Duration{short: 3 * time.Minute, long: 31 * time.Minute} {
		if s.Limits.Time != want || s.Members()[1].Limits.Time != want {
			t.Errorf("got %s and %s, want %s", s.Limits.Time, s.Members()[1].Limits.Time, want)
		}
	}
}

func TestBadTestsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"tests: {a: {time: 1m}}":                      "needs a command",
		"tests: {a b: {command: x}}":                  "name is up to",
		"tests: {a: {command: x, runtime: go}}":       "no name under `toolchains`",
		"tests: {a: {command: x, copy: all}}":         "unknown copy",
		"tests: {a: {command: x, caches: {..: /a}}}":  "cache's name",
		"tests: {a: {command: x, caches: {a/b: /a}}}": "cache's name",
		"tests: {a: {command: x, env: {HOME: /}}}":    "cannot set",
		"tests: {a: {command: x, memory: 1M}}":        "at least",
		"tests: {a: {command: x}, b: {command: x}}":   "more than one",
		"toolchains: {go: latest}":                    "not pinned",
		"toolchains: {shell: latest}":                 "built in",
		"test: make check":                            "no name under `tests`",
	} {
		if _, err := loadTested(text, "x"); !problem.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
