package main

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
)

// hook runs `sequester hook` on an event, and returns the process when it has ended.
func (w *world) hook(code int, event string, args ...string) *process {
	w.Helper()
	p := &process{Cmd: exec.CommandContext(w.Context(), "sequester", append([]string{"hook"}, args...)...), w: w}
	p.Env, p.Stdin, p.Stdout, p.Stderr = []string{}, strings.NewReader(event), &p.stdout, &p.stderr
	w.must(p.Start())
	p.exits(code)
	return p
}

// hookDenies demands both forms of the denial that Claude Code and Codex honour.
func (w *world) hookDenies(why, event string, args ...string) {
	w.Helper()
	p := w.hook(2, event, args...)
	var answer struct {
		HookSpecificOutput struct{ HookEventName, PermissionDecision, PermissionDecisionReason string }
	}
	w.must(json.Unmarshal([]byte(p.stdout.String()), &answer))
	if said := answer.HookSpecificOutput; said.HookEventName != "PreToolUse" || said.PermissionDecision != "deny" || said.PermissionDecisionReason+"\n" != p.stderr.String() {
		w.Errorf("%s\n%s", p.stdout.String(), p.stderr.String())
	}
	w.wantIn(p.stderr.String(), why)
}

func TestHookAllowsOnlyWhatTheAuthorityAllows(t *testing.T) {
	const (
		start = `{"hook_event_name":"SessionStart","source":"compact"}`
		read  = `{"hook_event_name":"PreToolUse","tool_name":"Read","tool_input":{},"tool_use_id":"1"}`
	)
	w := newWorld(t)
	d := w.serve("")
	agent := d.pairAgent("helper", "tool:read", "memory:travel")
	w.run(0, "memory", "put", "travel", "window seat")
	w.run(0, "memory", "put", "health", "pollen allergy")

	for _, host := range []string{"claude", "codex"} {
		args := []string{host, "--identity", agent.file}
		if p := w.hook(0, read, args...); p.stdout.String()+p.stderr.String() != "" {
			t.Errorf("a spoken allow skips the host's own prompt: %s", p.stdout.String())
		}
		if told := w.hook(0, start, args...).stdout.String(); !strings.Contains(told, "window seat") || strings.Contains(told, "pollen") {
			t.Errorf("the conversation starts with %s", told)
		}
		w.hookDenies("scope_not_granted", strings.Replace(read, "Read", "Bash", 1), args...)
	}

	args := []string{"claude", "--identity", agent.file}
	w.hookDenies("cannot be read", read[:40], args...)
	w.hookDenies("names no tool", `{"hook_event_name":"PreToolUse"}`, args...)
	w.hookDenies("is unknown", `{"hook_event_name":"Later","tool_name":"Read"}`, args...)
	w.hookDenies("unknown flag", read, "--identiy", agent.file, "claude")
	w.hookDenies("must be run as", read, "claude", "--help")
	w.hookDenies("no such file", read, "claude", "--identity", agent.file+".gone")
	w.wantIn(w.hook(2, read, "emacs", "--identity", agent.file).stderr.String(), "use one of claude, codex")

	d.stop()
	w.hookDenies("`sequester serve`", read, args...)
	w.wantIn(w.hook(0, start, args...).stdout.String(), "additionalContext", "`sequester serve`")
}
