package jsonhooks

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// Everyday implements wiring.Dialect.
type Everyday struct{}

// ReadEvent takes every start of a session, since one that is cleared or compacted has
// lost its memory.
func (Everyday) ReadEvent(input []byte) (wiring.Event, error) {
	var said said
	if err := json.Unmarshal(input, &said); err != nil {
		return wiring.Event{}, errors.New("it is not the JSON of an event")
	}
	switch {
	case said.Event == SessionStart:
		return wiring.Event{Name: string(said.Event)}, nil
	case said.Event != PreToolUse:
		return wiring.Event{}, fmt.Errorf("the event %.40q is unknown", said.Event)
	case said.Tool == "":
		return wiring.Event{}, errors.New("it names no tool")
	}
	return wiring.Event{Name: string(said.Event), Tool: said.Tool, ID: said.ID, Input: said.Input}, nil
}

// Allow is silence. A spoken "allow" would skip Claude Code's own prompt.
func (Everyday) Allow() wiring.Answer { return wiring.Answer{} }

// Deny exits 2 as well, since both hosts run the tool if a shell's profile has printed
// something ahead of the JSON.
func (Everyday) Deny(reason string) wiring.Answer {
	return wiring.Answer{Stdout: decide("deny", reason).Stdout + "\n", Stderr: reason + "\n", Code: 2}
}

// Brief implements wiring.Dialect.
func (Everyday) Brief(event wiring.Event, text string) wiring.Answer {
	if text == "" {
		return wiring.Answer{}
	}
	encoded, _ := json.Marshal(map[string]map[string]string{"hookSpecificOutput": { // Strings always encode.
		"hookEventName": event.Name, "additionalContext": text,
	}})
	return wiring.Answer{Stdout: string(encoded) + "\n"}
}

// Wired are the events that wiring asks for.
func Wired() []Event { return []Event{SessionStart, PreToolUse} }

// Handler returns the setting that runs the hook at an event.
//
// Before a tool, any failure blocks twice over: by onFailure, and for a version that
// does not know that key, by the exit code.
func Handler(event Event, hook []string) document.Table {
	handler := document.Table{"type": "command", "command": wiring.ShellLine(hook), "timeout": int64(wiring.HookTimeout.Seconds())}
	if event == PreToolUse {
		handler["command"], handler["onFailure"] = wiring.ShellLine(hook)+" || exit 2", "block"
	}
	return handler
}

// Group returns a handler as an item of an event's list. With no matcher, it is for
// every tool.
func Group(host string, handler document.Table) wiring.Item {
	return wiring.Item{
		Value: document.Table{"hooks": document.List{handler}},
		Ours:  func(group any) bool { return commandOf(host, group) != "" },
	}
}

// commandOf returns "" unless a group has our hook and no other.
func commandOf(host string, group any) string {
	found, _ := document.Find(group, document.Path{"hooks", "0", "command"})
	_, shared := document.Find(group, document.Path{"hooks", "1"})
	if command, _ := found.(string); !shared && strings.Contains(command, " hook "+host+" --identity ") {
		return command
	}
	return ""
}

// Probe finds the hook in a file, where it must be as wiring writes it: a command that
// someone else put there is not run.
func Probe(host string, file *wiring.File, hook []string) (wiring.Probe, error) {
	groups, _ := file.Get("hooks", string(PreToolUse)).(document.List)
	want := Group(host, Handler(PreToolUse, hook)).Value
	i := slices.IndexFunc(groups, func(group any) bool { return document.Equal(group, want) })
	if i < 0 {
		return wiring.Probe{}, problem.Refused("%s does not have the hook", file.Path)
	}
	event, err := json.Marshal(said{Event: PreToolUse, Tool: actor.GateProbe, Input: json.RawMessage("{}")})
	return wiring.Probe{Command: []string{"/bin/sh", "-c", commandOf(host, groups[i])}, Event: event}, err
}
