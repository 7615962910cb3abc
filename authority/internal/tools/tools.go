// Package tools offers the authority to agents as seven MCP tools: in the daemon over
// streamable HTTP, and beside an agent over stdio, from where each call is passed on.
//
// No argument names an actor. Arguments are read from their own bytes, not from the SDK's
// decoding of them, so that an amount keeps its digits and a name given twice is seen.
package tools

import (
	"context"
	"strings"
	"time"

	"github.com/sequester/sequester/authority/internal/core"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/rawjson"
)

// A handler does one tool's work. It returns a JSON object with "allowed" and "reason".
type handler func(context.Context, *core.Caller, arguments) (any, error)

// arguments are a call's JSON, as it was sent.
type arguments []byte

func (a arguments) read(members rawjson.Members) error {
	if len(a) == 0 || string(a) == "null" {
		return nil
	}
	if err := members.Read(a); err != nil {
		return problem.Input("read the arguments: %w", err)
	}
	return nil
}

func missing(name string) error { return problem.Input("the argument %q is missing", name) }

func whoAmI(_ context.Context, c *core.Caller, a arguments) (any, error) {
	if err := a.read(nil); err != nil {
		return nil, err
	}
	identity, err := c.WhoAmI()
	if why := c.Ended(); err != nil && why != "" {
		return unrecorded{Reason: why, Explanation: explain(err)}, nil
	}
	return struct {
		unrecorded
		actor.Identity
	}{unrecorded{Allowed: true, Reason: actor.OwnTool}, identity}, err
}

func getMemory(ctx context.Context, c *core.Caller, a arguments) (any, error) {
	var namespace string
	if err := a.read(rawjson.Members{"namespace": &namespace}); err != nil {
		return nil, err
	}
	if namespace == "" {
		return nil, missing("namespace")
	}
	memory, decision, err := c.GetMemory(ctx, namespace)
	if !decision.Allowed {
		return decision, err
	}
	return struct {
		actor.Decision
		actor.Memory
	}{decision, memory}, err
}

func putMemory(ctx context.Context, c *core.Caller, a arguments) (any, error) {
	var (
		namespace string
		content   *string
		extend    bool
	)
	switch err := a.read(rawjson.Members{"namespace": &namespace, "content": &content, "append": &extend}); {
	case err != nil:
		return nil, err
	case namespace == "":
		return nil, missing("namespace")
	case content == nil:
		return nil, missing("content")
	}
	return c.PutMemory(ctx, namespace, *content, extend)
}

func checkPermission(ctx context.Context, c *core.Caller, a arguments) (any, error) {
	call := actor.Call{Via: actor.ViaCheck}
	var denial *string
	switch err := a.read(rawjson.Members{"scope": &call.Scope, "params": (*rawjson.Value)(&call.Input), actor.DenialArgument: &denial}); {
	case err != nil:
		return nil, err
	case denial != nil && *denial != "":
		return unrecorded{Reason: actor.Relayed, Explanation: *denial}, nil
	case call.Scope == "":
		return nil, missing("scope")
	case call.Input != nil && call.Input[0] != '{':
		return nil, problem.Input("params must be a JSON object").Hint("give the arguments themselves, not a string that holds them")
	}
	return c.Decide(ctx, call)
}

func mintCapability(_ context.Context, c *core.Caller, a arguments) (any, error) {
	var (
		scope   string
		seconds *int32
		life    time.Duration
	)
	switch err := a.read(rawjson.Members{"scope": &scope, "ttl": &seconds}); {
	case err != nil:
		return nil, err
	case scope == "":
		return nil, missing("scope")
	case seconds != nil && *seconds < 1:
		return nil, problem.Input("ttl is at least one second").Hint("leave it out for the default")
	case seconds != nil:
		life = time.Duration(*seconds) * time.Second
	}
	token, capability, decision, err := c.Mint(strings.Fields(scope), life)
	if !decision.Allowed {
		return decision, err
	}
	return struct {
		actor.Decision
		Token   string        `json:"cap"`
		ID      string        `json:"cap_id"`
		Scopes  []actor.Scope `json:"scopes"`
		Expires time.Time     `json:"expires"`
	}{decision, token, capability.ID, capability.Scopes, capability.Expires}, err
}

func revokeCapability(_ context.Context, c *core.Caller, a arguments) (any, error) {
	var id string
	if err := a.read(rawjson.Members{"cap_id": &id}); err != nil {
		return nil, err
	}
	if id == "" {
		return nil, missing("cap_id")
	}
	return c.RevokeCapability(strings.ToLower(strings.TrimSpace(id)))
}

func appendClaim(_ context.Context, c *core.Caller, a arguments) (any, error) {
	var event rawjson.Value
	if err := a.read(rawjson.Members{"event": &event}); err != nil {
		return nil, err
	}
	text := string(event)
	switch {
	case event == nil:
		return nil, missing("event")
	case event[0] == '"':
		if err := a.read(rawjson.Members{"event": &text}); err != nil {
			return nil, err
		}
	case event[0] != '{':
		return nil, problem.Input("event must be a string or a JSON object")
	}
	return c.Claim(text)
}
