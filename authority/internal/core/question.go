package core

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sequester/sequester/authority/internal/amount"
	"github.com/sequester/sequester/authority/internal/rules"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/safetext"
)

// question is a call, with all that can be worked out before taking its actor's lock.
type question struct {
	via    actor.Via
	scope  actor.Scope
	callID string
	input  []byte
	digest string // of the input
	policy *policy

	// unfit, if set, denies the call whatever was granted.
	unfit *amount.Fault
	// spend is the scope that is charged, and unpriced says why amount is not known.
	spend    actor.Scope
	amount   actor.Money
	unpriced *amount.Fault
	tokens   int64
	ruling   rules.Ruling

	// held is set once the call has been held, and answer once that has an end.
	held    string
	waiting <-chan actor.Reason
	answer  actor.Reason
	// follow, if set, sees the final decision, and may add to its batch.
	follow func(*change, actor.Decision)
}

func (c *Caller) prepare(call actor.Call) *question {
	q := &question{via: call.Via, input: call.Input, digest: actor.SHA256(call.Input), callID: actor.SHA256([]byte(call.ID))}
	parse := actor.ParseScope
	if call.Via == actor.ViaWire || call.Via == actor.ViaHook {
		parse = actor.Tool.Of
	}
	var err error
	if q.scope, err = parse(call.Scope); err != nil {
		q.scope = actor.Scope(fmt.Sprintf("%+q", safetext.Clip(call.Scope, 200)))
		q.unfit = &amount.Fault{Reason: actor.BadRequest, Explanation: err.Error()}
		return q
	}
	if q.policy, err = c.authority.policy(); err != nil {
		q.unfit = &amount.Fault{Reason: actor.PolicyUnreadable, Explanation: "the owner's policy cannot be read; `sequester actors` tells the owner why"}
		return q
	}
	if rule, spends := q.policy.spending(q.scope); spends {
		q.spend = rule.Scope
		q.amount, q.unpriced = amount.Find(call.Input, rule)
	}
	q.ruling = q.policy.rules.Judge(rules.Call{Actor: c.member.name, Scopes: q.needs(), Input: call.Input, Amount: q.amount})
	return q
}

// needs lists the scopes that the call must have.
func (q *question) needs() []actor.Scope {
	if q.spend == "" || q.spend == q.scope {
		return []actor.Scope{q.scope}
	}
	return []actor.Scope{q.scope, q.spend}
}

// fingerprint is the same for the same call, however a host has spaced and ordered its JSON.
func (q *question) fingerprint() string {
	input := jsontext.Value(slices.Clone(q.input))
	if input.Format(jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false)) != nil {
		input = q.input
	}
	return actor.SHA256(append([]byte(q.scope+"\n"), input...))
}

// isOwnTool knows the authority's MCP tools. They need no scope
// at the gate, since each is judged when it gets here.
func (q *question) isOwnTool() bool {
	if q.via != actor.ViaWire && q.via != actor.ViaHook {
		return false
	}
	_, name := q.scope.Split()
	return actor.OwnToolOf(name) != ""
}
