package core

import (
	"context"
	"strconv"

	"github.com/sequester/sequester/internal/actor"
)

const (
	// tokens is the currency of a model scope's tally.
	tokens    = "tokens"
	maxTokens = 1 << 50
)

// ModelCall is a request to a provider that was allowed.
type ModelCall struct {
	caller *Caller
	entry  uint64
	scope  actor.Scope
	// reserved has the tokens that were set aside, and the tally that they are in.
	reserved tally
}

// BeginModelCall decides a request to a provider, and sets aside the most tokens that it
// can take. The ModelCall is nil for a denial. One that never ends keeps them all.
func (c *Caller) BeginModelCall(ctx context.Context, provider, requestSHA256 string, mostTokens int64) (*ModelCall, actor.Decision, error) {
	q := c.prepare(actor.Call{Via: actor.ViaSelf, Scope: string(actor.Model) + ":" + provider})
	q.digest, q.tokens = requestSHA256, min(max(mostTokens, 1), maxTokens)
	call := &ModelCall{caller: c, scope: q.scope}
	q.follow = func(change *change, _ actor.Decision) {
		for _, i := range change.puts {
			if i.Tally != nil {
				call.reserved = *i.Tally
			}
		}
	}
	decision, err := c.decide(ctx, q)
	if !decision.Allowed {
		return nil, decision, err
	}
	call.entry, call.reserved.Units = decision.Entry, q.tokens
	return call, decision, nil
}

// End records how the call went, in a word of the broker's, and charges the tokens used
// in place of those set aside. It is called once.
func (call *ModelCall) End(outcome string, usedTokens int64) error {
	m := call.caller.member
	m.mu.Lock()
	defer m.mu.Unlock()
	c := call.caller.authority.begin(m)
	usedTokens = min(max(usedTokens, 0), maxTokens)
	if total := m.tallies[call.reserved.key()]; total.Day == call.reserved.Day {
		total.Units = min(total.Units-call.reserved.Units+usedTokens, maxTokens)
		c.put(item{Tally: &total})
	}
	story := actor.Story{Type: "usage", Subject: string(call.scope), Outcome: outcome, Amount: strconv.FormatInt(usedTokens, 10) + " " + tokens}
	c.tell(story, func(detail string) actor.Record {
		return actor.UsageRecord{Actor: m.pseudonym, Of: call.entry, Outcome: outcome, Detail: detail}
	})
	_, err := c.commit()
	return err
}
