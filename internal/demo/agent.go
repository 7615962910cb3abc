package demo

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
)

// The stage stands in for the agent's host too. It runs the hook and the MCP server as a
// wired Claude Code does.

const (
	identityFile = "identity.json"
	hookBlocks   = 2 // the exit code
)

// askToPair returns the code that the owner must approve.
func (s *stage) askToPair() string {
	identity, err := actorclient.New(agent)
	if !s.ok(err) {
		return ""
	}
	identity.Socket = filepath.Join(s.dir, "state", "actors.sock")
	client, err := identity.Client()
	if !s.ok(err) || !s.ok(identity.Save(filepath.Join(s.dir, identityFile))) {
		return ""
	}
	defer client.Close()
	pairing, err := client.Pair(s.ctx)
	s.ok(err)
	s.tell("agent", "makes a key, asks to pair, and shows the code "+pairing.Code)
	return pairing.Code
}

func (s *stage) hook(event string) ending {
	return s.run([]byte(event), "hook", "claude", "--identity", identityFile)
}

// startSession returns what the hook gives the model before its first word.
func (s *stage) startSession() string {
	end := s.hook(`{"hook_event_name":"SessionStart","source":"startup"}`)
	var answer struct {
		HookSpecificOutput struct{ AdditionalContext string }
	}
	s.expect(end.code == 0 && json.Unmarshal([]byte(end.stdout), &answer) == nil, "the hook gave the session nothing: %s", end.stderr)
	briefing := answer.HookSpecificOutput.AdditionalContext
	s.tell("hook", "begins the session with:")
	for line := range strings.Lines(briefing) {
		if strings.HasPrefix(line, "Namespace ") || strings.HasPrefix(line, "| ") {
			s.tell("", line)
		}
	}
	return briefing
}

// pay has the model call the tool pay, which the hook must allow or else deny for the reason.
func (s *stage) pay(amount, what string, want actor.Reason) {
	input := fmt.Sprintf(`{"amount":%q,"currency":"USD","for":%q}`, amount, what)
	s.tell("model", "calls pay "+input)
	end := s.hook(`{"hook_event_name":"PreToolUse","tool_name":"pay","tool_input":` + input + `}`)
	if want == actor.WithinDailyCap {
		s.expect(end.code == 0 && end.stdout == "", "the hook did not allow the payment: %s", end.stderr)
		s.tell("hook", "lets it run")
		return
	}
	s.expect(end.code == hookBlocks && strings.Contains(end.stderr, "("+string(want)+")"),
		"the hook did not deny the payment as %s; it exited %d %s", want, end.code, end.stderr)
	s.tell("hook", end.stderr)
}

// getMemory has the model call memory_get, and returns all that it is shown.
func (s *stage) getMemory(namespace string, want actor.Reason) string {
	input := fmt.Sprintf(`{"namespace":%q}`, namespace)
	if s.tell("model", "calls memory_get "+input); s.err != nil {
		return ""
	}
	server := &mcp.CommandTransport{Command: s.command(s.ctx, "mcp", "--identity", identityFile)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "sequester-demo"}, nil).Connect(s.ctx, server, nil)
	if !s.ok(err) {
		return ""
	}
	defer session.Close()
	result, err := session.CallTool(s.ctx, &mcp.CallToolParams{Name: "memory_get", Arguments: json.RawMessage(input)})
	if !s.ok(err) {
		return ""
	}
	shown, err := json.Marshal(result)
	var read struct {
		StructuredContent struct {
			actor.Decision
			Content string
		}
	}
	if !s.ok(err) || !s.ok(json.Unmarshal(shown, &read)) {
		return ""
	}
	answer := read.StructuredContent
	s.expect(answer.Reason == want, "memory_get did not end as %s: %s", want, shown)
	if answer.Allowed {
		s.tell("mcp", answer.Content)
	} else {
		s.tell("mcp", answer.Denial())
	}
	return string(shown)
}
