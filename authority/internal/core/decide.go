package core

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/sequester/sequester/authority/internal/scopes"
	"github.com/sequester/sequester/internal/actor"
)

// verdict is a decision that is not recorded yet.
type verdict struct {
	actor.Decision
	grants []scopes.Rule
	act    string
}

// Decide judges a call, and charges it if it spends. If the call is held for the owner,
// Decide waits; the end of ctx then counts as a time-out.
func (c *Caller) Decide(ctx context.Context, call actor.Call) (actor.Decision, error) {
	return c.decide(ctx, c.prepare(call))
}

// Confirm looks again at a call that was allowed and has had to wait since. If it has lost
// a scope, that is a denial on the record. Otherwise nothing is recorded or charged.
func (c *Caller) Confirm(call actor.Call) (actor.Decision, error) {
	q := c.prepare(call)
	c.member.mu.RLock()
	defer c.member.mu.RUnlock()
	change := c.authority.begin(c.member)
	if v, final := c.screen(q, change); final {
		if v.Allowed {
			return v.Decision, nil
		}
		return c.record(change, q, v)
	}
	for _, scope := range q.needs() {
		if _, why := c.grantOf(scope, change.at); why != actor.Granted {
			return c.record(change, q, c.deny(why, scope))
		}
	}
	return actor.Decision{Allowed: true, Reason: actor.Granted, Scope: q.scope}, nil
}

func (c *Caller) decide(ctx context.Context, q *question) (actor.Decision, error) {
	decision, err := c.settle(q)
	if q.held == "" {
		return decision, err
	}
	if err != nil {
		c.authority.take(q.held)
		return decision, err
	}
	q.answer = c.awaitOwner(ctx, q)
	// The policy may have changed meanwhile. The owner approved one amount, and no other.
	again := c.prepare(actor.Call{Via: actor.ViaCheck, Scope: string(q.scope), Input: q.input})
	q.policy, q.ruling, q.unfit = again.policy, again.ruling, again.unfit
	if q.answer == actor.OwnerApproved && (again.spend != q.spend || again.amount != q.amount) {
		q.answer = actor.ApprovalTimedOut
	}
	return c.settle(q)
}

// settle judges and records. Decisions that change nothing share the lock, and so a sync.
func (c *Caller) settle(q *question) (actor.Decision, error) {
	m := c.member
	m.mu.RLock()
	change := c.authority.begin(m)
	if v := c.judge(change, q); !change.hasEffect() && v.Reason != actor.HeldForOwner {
		defer m.mu.RUnlock()
		return c.record(change, q, v)
	}
	m.mu.RUnlock()

	m.mu.Lock()
	defer m.mu.Unlock()
	change = c.authority.begin(m)
	v := c.judge(change, q)
	if v.Reason == actor.HeldForOwner {
		v = c.hold(q, v)
	}
	return c.record(change, q, v)
}

// judge adds to change the effect of a call that it allows.
func (c *Caller) judge(change *change, q *question) verdict {
	if v, final := c.screen(q, change); final {
		return v
	}
	var v verdict
	for _, scope := range q.needs() {
		grant, why := c.grantOf(scope, change.at)
		if why != actor.Granted {
			return c.deny(why, scope)
		}
		v.grants = append(v.grants, grant)
	}
	switch {
	case q.unpriced != nil:
		return denial(q.unpriced.Reason, q.spend, q.unpriced.Explanation)
	case q.ruling.Reason != "" && q.ruling.Reason != actor.HeldForOwner:
		return denial(q.ruling.Reason, q.scope, q.ruling.Explanation)
	case q.answer != "" && q.answer != actor.OwnerApproved:
		return c.deny(q.answer, q.scope)
	}
	return c.weigh(change, q, v)
}

// screen decides what no grant bears on.
func (c *Caller) screen(q *question, change *change) (v verdict, final bool) {
	switch why := c.ended(change.at); {
	case why != "":
		return c.deny(why, q.scope), true
	case q.unfit != nil:
		return denial(q.unfit.Reason, q.scope, q.unfit.Explanation), true
	case q.scope == actor.Scope(actor.Tool)+":"+actor.GateProbe:
		return c.deny(actor.GateProven, q.scope), true
	case q.isOwnTool():
		return verdict{Decision: actor.Decision{Allowed: true, Reason: actor.OwnTool, Scope: q.scope, Explanation: "the tool is judged when it is called"}}, true
	}
	return v, false
}

// weigh holds a call that has its grants to their terms.
func (c *Caller) weigh(change *change, q *question, v verdict) verdict {
	grant := v.grants[len(v.grants)-1]
	why := whyHold(q, v.grants)
	earlier := c.member.earlierAct(q, change.at, why != "")
	total, refusal := c.afford(q, grant, earlier != nil, change.at)
	if refusal != nil {
		return *refusal
	}
	approved := q.answer == actor.OwnerApproved || earlier != nil && earlier.Approved == q.fingerprint()
	if why != "" && !approved {
		return denial(actor.HeldForOwner, q.scope, why)
	}

	v.Decision = actor.Decision{Allowed: true, Reason: actor.Granted, Scope: q.scope, Explanation: string(grant.Scope) + " is granted"}
	if q.spend != "" {
		v.Remaining = actor.Money{Units: grant.DailyCap.Units - total.Units, Currency: total.Currency}
		v.Scope, v.Reason = q.spend, actor.AlreadyCharged
		v.Explanation = fmt.Sprintf("%v of today's %v is left", v.Remaining, grant.DailyCap)
		if earlier == nil {
			v.Reason, v.Charged = actor.WithinDailyCap, q.amount
		}
	}
	if approved {
		v.Reason = actor.OwnerApproved
	}
	if earlier == nil && (q.spend != "" || q.tokens > 0) {
		change.put(item{Tally: &total})
	}
	if q.spend != "" || approved {
		v.act = change.carry(q, earlier, approved)
	}
	return v
}

func whyHold(q *question, grants []scopes.Rule) string {
	for _, grant := range grants {
		switch {
		case grant.Hold:
			return "every call in " + string(grant.Scope) + " needs the owner's approval"
		case !grant.HoldAbove.IsZero() && q.amount.Units > grant.HoldAbove.Units:
			return "an amount above " + grant.HoldAbove.String() + " needs the owner's approval"
		}
	}
	if q.ruling.Reason == actor.HeldForOwner {
		return q.ruling.Explanation
	}
	return ""
}

// record commits a verdict, with whatever else change holds.
func (c *Caller) record(change *change, q *question, v verdict) (actor.Decision, error) {
	c.tellVerdict(change, q, v)
	if q.follow != nil && v.Reason != actor.HeldForOwner {
		q.follow(change, v.Decision)
	}
	entry, err := change.commit()
	if err != nil {
		return actor.Decision{}, err
	}
	v.Entry = entry
	return v.Decision, nil
}

func (c *Caller) tellVerdict(change *change, q *question, v verdict) {
	story := actor.Story{
		Type: "permission", Subject: string(q.scope), Outcome: string(v.Reason), Allowed: &v.Allowed, Via: q.via,
		Amount: q.amount.String(), InputSHA256: q.digest,
	}
	if q.tokens > 0 {
		story.Amount = strconv.FormatInt(q.tokens, 10) + " " + tokens
	}
	change.tell(story, func(detail string) actor.Record {
		r := actor.PermissionRecord{
			Actor: c.member.pseudonym, Via: q.via, Capability: c.capabilityID(), Allowed: v.Allowed, Reason: v.Reason,
			Act: v.act, Charged: !v.Charged.IsZero(), Held: q.held, Policy: cmp.Or(q.policy, &policy{}).digest, Detail: detail,
		}
		for _, grant := range v.grants {
			r.Grants = append(r.Grants, change.scopePseudonym(grant.Scope))
		}
		return r
	})
}
