package adapters

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/adapters/internal/hook"
	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantInputError(t *testing.T, err error, text string) {
	t.Helper()
	if !problem.IsInput(err) || !strings.Contains(err.Error()+strings.Join(problem.Hints(err), ""), text) {
		t.Errorf("error = %v, want bad input with %q", err, text)
	}
}

// stub is a runtime with a script at each place, the first of which is its entry.
func stub(t *testing.T, places ...string) (*runtimes.Store, *runtimes.Runtime) {
	t.Helper()
	store, err := runtimes.Open(runtimes.Options{Dir: t.TempDir()})
	must(t, err)
	script := filepath.Join(t.TempDir(), "script")
	must(t, os.WriteFile(script, []byte("#!/bin/sh\n"), 0o700))
	source := runtimes.Source{Name: "stub", Entry: places[:1], Env: []string{"ANTHROPIC_BASE_URL=an image's", "COLOUR=grey"}}
	for _, place := range places {
		source.Trees = append(source.Trees, runtimes.Item{From: script, To: place})
	}
	runtime, err := store.Collect(t.Context(), source)
	must(t, err)
	t.Cleanup(runtime.Close)
	return store, runtime
}

func mounted(t *testing.T, b isolation.Boundary, target string) string {
	t.Helper()
	i := slices.IndexFunc(b.Mounts, func(m isolation.Mount) bool { return m.Target == target && !m.Writable })
	if i < 0 {
		t.Fatalf("%s is not mounted read-only", target)
	}
	content, err := os.ReadFile(b.Mounts[i].Source)
	must(t, err)
	return string(content)
}

func TestTheHookOutwaitsAHoldAndTheHostTheHook(t *testing.T) {
	const hermesAllows = 300 // seconds
	if actor.MaxHold >= wiring.Patience || wiring.Patience >= hook.WorkPatience || host.WorkHookTimeout <= hook.WorkPatience ||
		host.WorkHookTimeout.Seconds() > hermesAllows {
		t.Error("one of them gives up too soon")
	}
}

func TestOnlyWorkWithAProxyGetsItAndTheRoots(t *testing.T) {
	const certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
	bundle := filepath.Join(t.TempDir(), "bundle")
	must(t, os.WriteFile(bundle, []byte(strings.ReplaceAll(certificate, "CERTIFICATE", "PRIVATE KEY")+certificate), 0o600))
	t.Setenv("SSL_CERT_FILE", bundle)
	_, runtime := stub(t, "/opt/claude", "/mnt/an-image's")
	for _, proxy := range []bool{false, true} {
		w := Work{API: "anthropic", Provider: "p", Model: "m", Proxy: proxy, Env: []string{"COLOUR=red"}}
		b, err := Lookup("claude").FurnishWork(runtime, w, t.TempDir())
		must(t, err)
		if slices.Contains(b.Env, "https_proxy="+host.Door) != proxy || !slices.Contains(b.Env, "COLOUR=red") ||
			!slices.Contains(b.Env, "ANTHROPIC_BASE_URL="+host.Door+"/model/p") || strings.Contains(strings.Join(b.Env, " "), "grey") {
			t.Errorf("the environment is %q", b.Env)
		}
		if proxy && mounted(t, b, rootsPath) != certificate {
			t.Errorf("the roots are %q", mounted(t, b, rootsPath))
		}
		if slices.ContainsFunc(b.Mounts, func(m isolation.Mount) bool { return m.Target == grantedDir || m.Target == rootsPath && !proxy }) {
			t.Errorf("the mounts are %v", b.Mounts)
		}
	}
}

func TestWorkThatCannotBeDoneIsRefused(t *testing.T) {
	store, runtime := stub(t, "/opt/hermes/packages/hermes_cli")
	_, err := Lookup("hermes").Equip(t.Context(), store, runtime, runtime)
	wantInputError(t, err, "has no /bin/bash")

	for _, c := range []struct {
		host, want string
		change     func(*Work)
	}{
		{"hermes", "does not speak", func(w *Work) { w.API = "anthropic" }},
		{"hermes", "name of a model", func(w *Work) { w.Model = "" }},
		{"hermes", "Sequester sets HERMES_MANAGED_DIR", func(w *Work) { w.Env = []string{"HERMES_MANAGED_DIR=/work"} }},
		{"hermes", "at most 127 KiB", func(w *Work) { w.Task = strings.Repeat("x", 128<<10) }},
		{"hermes", "no NUL", func(w *Work) { w.Task = "\x00" }},
		{"hermes", "pipx inject hermes-agent", func(w *Work) { w.Gateway = &shift.Gateway{Telegram: &shift.Telegram{}} }},
		{"hermes", "is taken", func(w *Work) { w.Gateway = &shift.Gateway{MCP: []shift.MCPServer{{Name: host.ServerName, Port: 9000}}} }},
		{"codex", "cannot be a bot", func(w *Work) { w.Gateway = &shift.Gateway{} }},
	} {
		w := Work{API: "openai", Provider: "p", Model: "m"}
		c.change(&w)
		_, err := Lookup(c.host).FurnishWork(runtime, w, t.TempDir())
		if err == nil {
			_, _, err = Lookup(c.host).StartWork(runtime, w)
		}
		wantInputError(t, err, c.want)
	}
}

// judge allows the tool "good", and has no decision on "broken".
type judge struct{}

func (judge) Hook(_ context.Context, tool string, _ []byte, _ string) (actor.Decision, error) {
	if tool == "broken" {
		return actor.Decision{Allowed: true}, errors.New("the ledger is full")
	}
	return actor.Decision{Allowed: tool == "good"}, nil
}

func (judge) Recall(context.Context) (actor.Recollection, error) { return actor.Recollection{}, nil }

func TestEachHostsEventIsAllowedOnlyByADecision(t *testing.T) {
	for name, event := range map[string]string{
		"claude": "PreToolUse", "codex": "PreToolUse", "hermes": "pre_tool_call", "openclaw": "before_tool_call",
	} {
		for _, tool := range []string{"good", "bad", "broken", ""} {
			said, err := json.Marshal(map[string]string{"hook_event_name": event, "event": event, "tool_name": tool, "tool": tool})
			must(t, err)
			stdout, allowed := Lookup(name).AnswerEvent(t.Context(), said, judge{})
			if allowed != (tool == "good") || strings.Contains(string(stdout), "Sequester denied") == allowed {
				t.Errorf("%s, %q: %v, %s", name, tool, allowed, stdout)
			}
		}
	}
}
