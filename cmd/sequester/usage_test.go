package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAnUnknownSubcommandIsBadUsage(t *testing.T) {
	w := newWorld(t)
	for _, cmd := range allCommands() {
		if cmd.HasSubCommands() && cmd.Name() != "packet" { // There it is a range.
			p := w.start(append(strings.Fields(cmd.CommandPath())[1:], "nonsense")...)
			if p.exits(2) != "" {
				t.Errorf("%s printed its refusal on standard output", cmd.CommandPath())
			}
			w.wantIn(p.stderr.String(), `unknown command "nonsense"`, "hint: see `"+cmd.CommandPath()+" --help`")
		}
	}
}

func TestBadUsageNamesItsCure(t *testing.T) {
	w := newWorld(t)
	for line, want := range map[string]string{
		"revew":                              "hint: did you mean review?",
		"-v":                                 "unknown shorthand flag",
		"ledger":                             "its subcommands are audit, key, log,",
		"help ledger nonsense":               `unknown command "nonsense" for "sequester ledger"`,
		"completion csh":                     "usage: sequester completion bash|zsh|fish",
		"release":                            "usage: sequester release RECEIPT --artifact FILE",
		"packet nonsense --out p":            "unknown revision",
		"ledger audit --key a --key b":       "only once",
		"actors log --limit 0x10":            "in digits",
		"runtime prune --unused-for -1h":     "12h or 30d",
		"runtime add":                        "either a Task Host or --toolchain",
		"runtime add claude --toolchain kit": "either a Task Host or --toolchain",
		"doctor --apparmor-profile --json":   "prints no JSON",
	} {
		w.start(strings.Fields(line)...).refuses(2, want)
	}
	w.start("actors", "log", "").refuses(2, "argument 1 is empty")
	w.wantIn(w.run(0, "help", "ledger", "audit"), "Examples:", "--follow")
	w.wantIn(w.run(0, "--version"), w.run(0, "version"))
	w.wantIn(w.run(0, "completion", "bash"), "__complete")
	w.wantIn(w.run(0, "__complete", "ledger", ""), "catch-up")
	w.run(0, "policy", "digest", "--host", "builtin", "--host", "checks")
}

func TestDurationsTakeDays(t *testing.T) {
	padded := " 1d12h "
	for text, want := range map[string]string{"30D": "30d", padded: "36h", "90m": "90m", "1500ms": "1.5s", "0": "", "-1h": "", "5": "", "d": "", "999999d": ""} {
		value := durationValue{Duration: new(time.Duration)}
		if err := value.Set(text); (err != nil) != (want == "") || err == nil && value.String() != want {
			t.Errorf("%q is %v, %v; want %q", text, value, err, want)
		}
	}
}

// field runs a command with --json, and returns one member of its answer as JSON.
func (w *world) field(code int, name string, args ...string) string {
	w.Helper()
	printed := w.run(code, append(args, "--json")...)
	var answer map[string]json.RawMessage
	if w.must(json.NewDecoder(strings.NewReader(printed)).Decode(&answer)); answer[name] == nil {
		w.Fatalf("%v printed no %s:\n%s", args, name, printed)
	}
	return strings.Trim(string(answer[name]), `"`)
}

func TestJSONSaysWhatTheTextSays(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	o := w.authorizes()
	same := func(got, want string) {
		if t.Helper(); got != strings.TrimSpace(want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	packet, backup, export := filepath.Join(dir, "packet"), filepath.Join(dir, "backup"), filepath.Join(dir, "export")
	digest := w.field(0, "digest", "packet", "--out", packet)
	same(w.field(0, "packet", "verify", o.Receipt, "--key", o.Key), digest)
	same(w.field(0, "verified", "packet", "verify", packet, digest), "true")
	same(w.field(1, "verified", "packet", "verify", packet, strings.Repeat("0", 64)), "false")
	same(w.field(0, "key", "ledger", "key"), o.Key)
	same(w.field(0, "digest", "policy", "digest"), w.run(0, "policy", "digest"))
	same(w.field(0, "entry", "ledger", "log"), "0")
	same(w.field(0, "commit", "receipt", "note", o.Receipt), o.Commit)
	same(w.field(0, "removed", "runtime", "prune"), "[]")

	size := w.field(0, "size", "ledger", "backup", backup)
	same(w.field(0, "count", "attempts", "grant", o.Job, "--count", "02"), "2")
	grown := w.field(0, "size", "ledger", "export", export)
	w.env = append(w.env, "SEQUESTER_HOME="+filepath.Join(dir, "state"))
	same(w.field(0, "size", "ledger", "restore", backup), size)
	same(w.field(0, "size", "ledger", "catch-up", export), grown)
	same(w.field(0, "old_key", "ledger", "succeed", "--retire"), o.Key)
}
