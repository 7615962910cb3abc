// Package rules applies the owner's Cedar rules, which can only take away from what
// was granted: each forbids a call, or with @hold makes it wait for the owner.
package rules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-policy/cedar-go"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/rawjson"
)

// Rules is a parsed policy. A nil one has no rules.
type Rules struct{ set *cedar.PolicySet }

// Parse refuses a rule that would seem to work and do nothing: a permit, or one that names
// what no call can be.
func Parse(text string) (*Rules, error) {
	set, err := cedar.NewPolicySetFromBytes("rules", []byte(text))
	if err != nil {
		return nil, err
	}
	var rules *Rules
	for _, rule := range set.All() {
		if rule.Effect() != cedar.Forbid {
			return nil, fmt.Errorf("line %d: only forbid rules are taken; `sequester grant` permits", rule.Position().Line)
		}
		if err := checkEntities(rule); err != nil {
			return nil, fmt.Errorf("line %d: %w", rule.Position().Line, err)
		}
		rules = &Rules{set}
	}
	return rules, nil
}

// Call is what a rule can see.
type Call struct {
	Actor string
	// Scopes are all that the call needs. The rules are asked about each.
	Scopes []actor.Scope
	Input  []byte
	Amount actor.Money
}

// Ruling is what the rules say of a call. The zero value has no objection.
type Ruling struct {
	// Reason is Forbidden, RuleFailed or HeldForOwner.
	Reason      actor.Reason
	Explanation string
}

// Judge lets a rule that forbids outrank one that holds.
func (r *Rules) Judge(call Call) Ruling {
	if r == nil {
		return Ruling{}
	}
	facts, err := contextOf(call)
	if err != nil {
		return Ruling{actor.RuleFailed, "the owner's rules cannot judge it, as " + err.Error()}
	}
	var ruling Ruling
	for _, scope := range call.Scopes {
		facts["scope"] = cedar.String(scope)
		found := r.judge(call.Actor, scope, cedar.NewRecord(facts))
		if found.Reason != "" && found.Reason != actor.HeldForOwner {
			return found
		}
		ruling = cmp.Or(ruling, found)
	}
	return ruling
}

func (r *Rules) judge(principal string, scope actor.Scope, facts cedar.Record) Ruling {
	area, name := scope.Split()
	_, found := cedar.Authorize(r.set, cedar.EntityMap{}, cedar.Request{
		Principal: cedar.NewEntityUID(principalType, cedar.String(principal)),
		Action:    cedar.NewEntityUID(actionType, cedar.String(area)),
		Resource:  cedar.NewEntityUID(resourceType, cedar.String(name)),
		Context:   facts,
	})
	// Cedar skips a rule that fails to evaluate, which would open it.
	if len(found.Errors) > 0 {
		return Ruling{actor.RuleFailed, fmt.Sprintf("the owner's rule on line %d could not be evaluated", found.Errors[0].Position.Line)}
	}
	slices.SortFunc(found.Reasons, func(a, b cedar.DiagnosticReason) int { return a.Position.Offset - b.Position.Offset })
	var ruling Ruling
	for _, matched := range found.Reasons {
		notes := r.set.Get(matched.PolicyID).Annotations()
		why := cmp.Or(string(notes["reason"]), fmt.Sprintf("the owner's rule on line %d applies", matched.Position.Line))
		if _, holds := notes["hold"]; !holds {
			return Ruling{actor.Forbidden, why}
		}
		ruling = cmp.Or(ruling, Ruling{actor.HeldForOwner, why})
	}
	return ruling
}

func contextOf(call Call) (cedar.RecordMap, error) {
	facts := cedar.RecordMap{"input": cedar.NewRecord(nil), "text": cedar.String(call.Input)}
	if !call.Amount.IsZero() {
		const step = actor.One / 10_000 // Cedar has four decimals, and rounding up never hides an excess.
		amount, err := cedar.NewDecimal((call.Amount.Units+step-1)/step, -4)
		if err != nil {
			return nil, err
		}
		facts["amount"], facts["currency"] = amount, cedar.String(call.Amount.Currency)
	}
	input := jsontext.Value(slices.Clone(call.Input))
	if len(input) == 0 || input.Kind() != '{' && !rawjson.IsValue(input) {
		return facts, nil
	}
	// Written anew, so that no escape hides a word from a rule on the text.
	unsound := input.Format(jsontext.PreserveRawStrings(false))
	decoder := json.NewDecoder(bytes.NewReader(input))
	decoder.UseNumber()
	var decoded any
	if unsound != nil || decoder.Decode(&decoded) != nil {
		return nil, errors.New("its arguments are not JSON with one reading")
	}
	facts["text"] = cedar.String(input)
	switch v := decoded.(type) {
	case string: // A tool that takes free text has no input, only text.
		facts["text"] = cedar.String(v)
	case map[string]any:
		facts["input"] = valueOf(v)
	}
	return facts, nil
}

// valueOf gives nil for null. A number that is no integer becomes a string.
func valueOf(decoded any) cedar.Value {
	switch v := decoded.(type) {
	case string:
		return cedar.String(v)
	case bool:
		return cedar.Boolean(v)
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return cedar.Long(n)
		}
		return cedar.String(v)
	case []any:
		var items []cedar.Value
		for _, item := range v {
			if value := valueOf(item); value != nil {
				items = append(items, value)
			}
		}
		return cedar.NewSet(items...)
	case map[string]any:
		fields := cedar.RecordMap{}
		for name, field := range v {
			if value := valueOf(field); value != nil {
				fields[cedar.String(name)] = value
			}
		}
		return cedar.NewRecord(fields)
	}
	return nil
}
