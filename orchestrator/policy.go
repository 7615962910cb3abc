package orchestrator

import (
	"context"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/door"
)

// Policy returns the effective policy in its canonical form, and its digest.
func Policy(ctx context.Context, choices Choices) (canonical []byte, digest string, err error) {
	settings, err := choices.loadPinned(ctx)
	if err != nil {
		return nil, "", err
	}
	policy := settings.Policy()
	return policy.Canonical(), policy.Digest(), nil
}

// GateRules returns the Cedar policy that judges a reviewer's tool calls.
func GateRules(choices Choices) (string, error) { return config.LoadGateRules(choices.Config) }

// Ruling is the gate's answer to a call that was only imagined.
type Ruling struct {
	Allowed bool   `json:"allowed"`
	Tool    string `json:"tool"`
	// Path is the cleaned path that was judged, if the tool takes one.
	Path string `json:"path"`
	// Rule is the @id of the rule that decided, if one did.
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// CheckCall judges a tool call as a review's gate would. It runs and records
// nothing. input is the call's JSON.
func CheckCall(choices Choices, tool, input string) (Ruling, error) {
	rules, err := GateRules(choices)
	if err != nil {
		return Ruling{}, err
	}
	gate, err := authority.NewGate(authority.GateOptions{Rules: rules})
	if err != nil {
		return Ruling{}, err
	}
	request, decision := door.Decide(gate, "reviewer", review.ToolCall{Name: tool, Input: input})
	return Ruling{Allowed: decision.Allowed, Tool: tool, Path: request.Path, Rule: decision.Rule, Reason: decision.Reason}, nil
}
