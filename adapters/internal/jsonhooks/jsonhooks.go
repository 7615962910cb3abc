// Package jsonhooks is the hook dialect that Claude Code and Codex share: one
// JSON event on stdin, and a JSON decision on stdout.
package jsonhooks

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/internal/review"
)

// Event is a host's name for a moment.
type Event string

// The events. Only Claude Code has the two failures.
const (
	SessionStart       Event = "SessionStart"
	PreToolUse         Event = "PreToolUse"
	PostToolUse        Event = "PostToolUse"
	PostToolUseFailure Event = "PostToolUseFailure"
	Stop               Event = "Stop"
	StopFailure        Event = "StopFailure"
)

const (
	// Namespace is what both hosts call our tool server.
	Namespace = "mcp__" + host.ServerName
	// Prefix starts the name of each of our tools in an event.
	Prefix = Namespace + "__"
)

// said is an event on the hook's standard input.
type said struct {
	Event  Event           `json:"hook_event_name"`
	Source string          `json:"source"`
	ID     string          `json:"tool_use_id"`
	Tool   string          `json:"tool_name"`
	Input  json.RawMessage `json:"tool_input"`
}

// Read parses an event. It refuses a session that has a past: one that is
// resumed, forked, cleared or compacted.
func Read(input []byte) (review.HookEvent, error) {
	var said said
	if err := json.Unmarshal(input, &said); err != nil {
		return review.HookEvent{}, errors.New("it is not the JSON of an event")
	}
	event := review.HookEvent{Name: string(said.Event)}
	switch said.Event {
	case SessionStart:
		if said.Source != "startup" {
			return review.HookEvent{}, fmt.Errorf("the session is not new: it starts from %.40q", said.Source)
		}
		event.Moment = review.Start
		return event, nil
	case Stop, StopFailure:
		event.Moment = review.Stop
		return event, nil
	case PreToolUse:
		event.Moment = review.Before
	case PostToolUse, PostToolUseFailure:
		event.Moment = review.After
	default:
		return review.HookEvent{}, fmt.Errorf("the event %.40q is unknown", said.Event)
	}

	if said.ID == "" || said.Tool == "" {
		return review.HookEvent{}, fmt.Errorf("%s names no call", said.Event)
	}
	event.Call = review.ToolCall{ID: said.ID, Name: PrefixedTool(said.Tool), Input: string(said.Input)}
	if event.Call.Name == "" {
		event.Call.Name = review.ForeignTool(said.Tool)
	}
	return event, nil
}

// Answer words a permission. Allowing is silence; both hosts honour a denial that
// has a reason and exits 0.
func Answer(event review.HookEvent, permission review.Permission) review.HookAnswer {
	switch {
	case permission.Allowed:
		return review.HookAnswer{}
	case event.Moment != review.Before:
		return review.HookAnswer{Fail: true}
	default:
		return decide("deny", "denied: "+permission.Reason)
	}
}

// Allow is the answer for a host that runs a tool only when it is told to.
func Allow() review.HookAnswer { return decide("allow", "the gate allows this") }

func decide(decision, reason string) review.HookAnswer {
	encoded, _ := json.Marshal(map[string]map[string]string{"hookSpecificOutput": { // Strings always encode.
		"hookEventName": string(PreToolUse), "permissionDecision": decision, "permissionDecisionReason": reason,
	}})
	return review.HookAnswer{Stdout: string(encoded)}
}

// Tool returns name if our server has that tool, and otherwise "".
func Tool(name string) string {
	if name == review.Denied || slices.ContainsFunc(review.Tools(), func(t review.Tool) bool { return t.Name == name }) {
		return name
	}
	return ""
}

// PrefixedTool is Tool for a name that must start with Prefix.
func PrefixedTool(name string) string {
	if name, ours := strings.CutPrefix(name, Prefix); ours {
		return Tool(name)
	}
	return ""
}
