package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

const (
	maxHeld = 16 // for one actor
	// maxHeldInput is as much as an owner can be asked to read.
	maxHeldInput = 64 << 10
	heldIDBytes  = 4
)

// heldCall waits for the owner.
type heldCall struct {
	actor.Held
	caller *Caller
	needs  []actor.Scope
	// answer gets one value, from whoever takes the call off the list.
	answer chan actor.Reason
}

// hold lists a call for the owner. It needs the member's lock for writing, which keeps an
// answer from being recorded before the question.
func (c *Caller) hold(q *question, v verdict) verdict {
	a := c.authority
	a.mu.Lock()
	defer a.mu.Unlock()
	waiting := 0
	for _, other := range a.held {
		if other.caller.member == c.member {
			waiting++
		}
	}
	switch {
	case len(q.input) > maxHeldInput:
		return denial(actor.LimitReached, q.scope, fmt.Sprintf("%s, and is too long to show: the limit is %d bytes", v.Explanation, maxHeldInput))
	case waiting >= maxHeld:
		return denial(actor.LimitReached, q.scope, fmt.Sprintf("%s, and %d calls are waiting already", v.Explanation, maxHeld))
	}
	for q.held == "" || a.held[q.held] != nil {
		q.held = randomHex(heldIDBytes)
	}
	a.held[q.held] = &heldCall{
		Held: actor.Held{
			ID: q.held, Actor: c.member.name, Scope: q.scope, Input: string(q.input), Amount: q.amount,
			Why: v.Explanation, Expires: a.now().Add(q.policy.holdTimeout()),
		},
		caller: c, needs: q.needs(), answer: make(chan actor.Reason, 1),
	}
	q.waiting = a.held[q.held].answer
	a.options.Logger.Info("a call waits for the owner", "actor", c.member.name, "id", q.held)
	return v
}

func (c *Caller) awaitOwner(ctx context.Context, q *question) (answer actor.Reason) {
	timeout := time.NewTimer(q.policy.holdTimeout())
	defer timeout.Stop()
	select {
	case answer = <-q.waiting:
	case <-timeout.C:
	case <-ctx.Done():
	case <-c.authority.holding.Done():
	}
	if answer == "" {
		c.authority.release(q.held, actor.ApprovalTimedOut)
		answer = <-q.waiting // The owner may have taken the call just before.
	}
	// An answer stands unless nobody is left to act on it.
	if ctx.Err() == nil {
		return answer
	}
	return actor.ApprovalTimedOut
}

// StopHolding times out every call that waits for the owner, now or later, so that a
// daemon can stop with each of them answered.
func (a *Authority) StopHolding() { a.stopHolding() }

// take removes a call from the list. Only one taker gets it.
func (a *Authority) take(id string) *heldCall {
	a.mu.Lock()
	defer a.mu.Unlock()
	call := a.held[id]
	delete(a.held, id)
	return call
}

func (a *Authority) release(id string, answer actor.Reason) {
	if call := a.take(id); call != nil {
		call.answer <- answer
	}
}

// reconsiderHeld ends the wait of calls that have lost a scope. It needs the member's lock.
func (a *Authority) reconsiderHeld(m *member) {
	a.mu.RLock()
	var lost []string
	for id, call := range a.held {
		if c := call.caller; c.member == m && (c.ended(a.now()) != "" || slices.ContainsFunc(call.needs, func(scope actor.Scope) bool {
			_, why := c.grantOf(scope, a.now())
			return why != actor.Granted
		})) {
			lost = append(lost, id)
		}
	}
	a.mu.RUnlock()
	for _, id := range lost {
		a.release(id, actor.ScopeRevoked)
	}
}

// Held lists the calls that wait for the owner, the most urgent first.
func (a *Authority) Held() []actor.Held {
	a.mu.RLock()
	defer a.mu.RUnlock()
	calls := []actor.Held{}
	for _, call := range a.held {
		calls = append(calls, call.Held)
	}
	slices.SortFunc(calls, func(p, q actor.Held) int { return cmp.Or(p.Expires.Compare(q.Expires), cmp.Compare(p.ID, q.ID)) })
	return calls
}

// Answer approves or denies a held call. An approved one is judged again, and so still
// has to fit its cap.
func (a *Authority) Answer(by, id string, approve bool) (actor.Held, error) {
	call := a.take(strings.ToLower(strings.TrimSpace(id)))
	if call == nil {
		return actor.Held{}, problem.Input("%w: no call waits under the id %.40q", actor.ErrNotFound, id).Hint("it may have timed out; `sequester approvals` lists those that wait")
	}
	answer := actor.OwnerDenied
	if approve {
		answer = actor.OwnerApproved
	}
	m := call.caller.member
	m.mu.RLock()
	defer m.mu.RUnlock()
	c := a.begin(m)
	story := actor.Story{Type: "approval", Subject: string(call.Scope), Outcome: string(answer), Amount: call.Amount.String(), InputSHA256: actor.SHA256([]byte(call.Input)), By: by}
	c.tell(story, func(detail string) actor.Record {
		return actor.ApprovalRecord{Actor: m.pseudonym, Held: call.ID, Approved: approve, Detail: detail}
	})
	_, err := c.commit()
	if err != nil {
		answer = actor.ApprovalTimedOut
	}
	call.answer <- answer
	return call.Held, err
}
