package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/sequester/sequester/authority/internal/scopes"
	"github.com/sequester/sequester/internal/actor"
)

// tally is what was spent in one scope and currency on the latest day.
type tally struct {
	Scope    actor.Scope `json:"scope"`
	Currency string      `json:"currency"`
	Day      string      `json:"day"`
	Units    int64       `json:"units"`
}

func (t tally) key() string { return string(t.Scope) + " " + t.Currency }

// tallyOn starts afresh only on a later day, so a clock that steps back frees nothing.
func (m *member) tallyOn(day string, scope actor.Scope, currency string) tally {
	fresh := tally{Scope: scope, Currency: currency, Day: day}
	if t := m.tallies[fresh.key()]; t.Day >= day {
		return t
	}
	return fresh
}

// afford returns the day's tally with the call in it, or a denial.
func (c *Caller) afford(q *question, grant scopes.Rule, paid bool, now time.Time) (tally, *verdict) {
	m, day := c.member, q.policy.day(now)
	if q.tokens > 0 {
		total := m.tallyOn(day, grant.Scope, tokens)
		if grant.DailyTokens > 0 && total.Units+q.tokens > grant.DailyTokens {
			return total, new(denial(actor.TokenCapExceeded, q.scope,
				fmt.Sprintf("the call may take %d tokens, and %d of today's %d are left", q.tokens, max(0, grant.DailyTokens-total.Units), grant.DailyTokens)))
		}
		total.Units += q.tokens
		return total, nil
	}
	if q.spend == "" {
		return tally{}, nil
	}

	limit := grant.DailyCap
	total := m.tallyOn(day, grant.Scope, limit.Currency)
	left := actor.Money{Units: max(0, limit.Units-total.Units), Currency: limit.Currency}
	if !paid {
		total.Units += q.amount.Units
	}
	switch {
	case q.amount.Currency != limit.Currency:
		return total, new(denial(actor.CurrencyMismatch, q.spend, fmt.Sprintf("the cap is in %s, and the call is in %s", limit.Currency, q.amount.Currency)))
	case !m.lostSpend.IsZero() && q.policy.day(m.lostSpend) >= day:
		return total, new(denial(actor.SpendUnknown, q.spend, "the ledger was restored from a backup that lacks some of today's spending, so there is no more until tomorrow"))
	case total.Units > limit.Units:
		v := denial(actor.SpendCapExceeded, q.spend, fmt.Sprintf("the call is for %v, and %v of today's %v is left", q.amount, left, limit))
		v.Remaining = left
		return total, &v
	}
	return total, nil
}

const (
	actLife = 10 * time.Minute
	// maxActs are kept for an actor. One more is charged again at its next gate.
	maxActs = 1024
)

// gates are the places that one act may pass. The hook ends it. The check comes after the
// wire when a model sends both calls in one reply.
var gates = []actor.Via{actor.ViaCheck, actor.ViaWire, actor.ViaHook}

// act is a call that was charged or approved at one gate, and may pass each other gate once.
type act struct {
	ID     string      `json:"id"`
	Passed []actor.Via `json:"passed"`
	// CallID is set by the wire, and the hook must then have the same.
	CallID string      `json:"call_id,omitempty"`
	Spend  actor.Scope `json:"spend,omitempty"`
	Amount actor.Money `json:"amount,omitzero"`
	// Approved is the fingerprint of the call that the owner approved.
	Approved string    `json:"approved,omitempty"`
	Began    time.Time `json:"began"`
}

// earlierAct finds the act that q continues. A charge goes by its scope and amount, since
// hosts rename tools and models reword a memo. An approval goes by the whole call.
func (m *member) earlierAct(q *question, now time.Time, needsApproval bool) (best *act) {
	if q.spend == "" && !needsApproval || !slices.Contains(gates, q.via) {
		return nil
	}
	var fingerprint string
	if needsApproval {
		fingerprint = q.fingerprint()
	}
	fit := func(a act) (score int) {
		if a.Approved == fingerprint {
			score += 2
		}
		if a.CallID != "" {
			score++
		}
		return score
	}
	for _, a := range m.acts {
		switch {
		case slices.Contains(a.Passed, q.via), q.via == actor.ViaHook && a.CallID != "" && a.CallID != q.callID:
		case a.Spend != q.spend, a.Amount != q.amount, q.spend == "" && a.Approved != fingerprint:
		case now.Sub(a.Began) >= actLife, q.policy.day(a.Began) != q.policy.day(now), a.Began.Before(m.lostSpend):
		case best == nil, fit(a) > fit(*best), fit(a) == fit(*best) && a.Began.Before(best.Began):
			best = new(a)
		}
	}
	return best
}

// carry keeps an allowed act for the gates that are still to come, and returns its id.
func (c *change) carry(q *question, earlier *act, approved bool) string {
	a := act{ID: randomHex(idBytes), Spend: q.spend, Amount: q.amount, Began: c.at}
	if earlier != nil {
		a = *earlier
		c.drop(item{Act: earlier})
	}
	for _, old := range c.member.acts {
		if c.at.Sub(old.Began) >= actLife {
			c.drop(item{Act: new(old)})
		}
	}
	a.Passed = append(slices.Clone(a.Passed), q.via)
	if q.via == actor.ViaWire {
		a.CallID = q.callID
	}
	if approved {
		a.Approved = q.fingerprint()
	}
	if (q.via == actor.ViaCheck || q.via == actor.ViaWire) && len(c.member.acts)-len(c.drops) < maxActs {
		c.put(item{Act: &a})
	}
	return a.ID
}
