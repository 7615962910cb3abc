package evidence

import (
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
)

// costsOnlyTheVote is true of what can go wrong in one seat while the panel goes on.
func (c Code) costsOnlyTheVote() bool {
	return slices.Contains([]Code{ProviderFault, BudgetSpent, HostFailed, NoAnswer, BadAnswer, DiffUnread}, c)
}

// voidsPanel is true of any code that is not known to be milder.
func (r Reason) voidsPanel() bool { return r.Code.makesIncomplete() && !r.Code.costsOnlyTheVote() }

func (m *Member) voidsPanel() bool { return slices.ContainsFunc(m.Reasons, Reason.voidsPanel) }

// Failed reports whether a step has gone so wrong that no other should follow.
func (e *Evidence) Failed() bool {
	return len(e.Reasons) > 0 || slices.ContainsFunc(e.Members(), (*Member).voidsPanel)
}

func (e *Evidence) unfinished() bool {
	return slices.ContainsFunc(e.Reasons, func(r Reason) bool { return r.Code.makesIncomplete() })
}

// judgePanel counts the votes, and takes on those of the members' reasons that
// decide the matter. whole is true if no step was seen to fail.
func (e *Evidence) judgePanel(whole bool) {
	for _, m := range e.Members() {
		if whole { // Otherwise a failed step already explains what is missing.
			m.demandSteps()
		}
		m.judgeTerminals()
		m.castVote()
		e.adopt(m, Reason.voidsPanel)
	}
	if e.Panel != nil {
		e.Spend = e.Panel.spend()
	}
	if e.Blocked() && !e.Has(BlockerStands) {
		e.note(BlockerStands, nil, "a member raised a blocker")
	}
	if !whole || e.hasQuorum() {
		return
	}
	policy := e.Policy.Panel
	e.note(NoQuorum, nil, "%d of %s approved, and the quorum is %d", e.Approvals(), Count(len(policy.Members), "member"), policy.Quorum)
	for _, m := range e.Members() {
		e.adopt(m, func(r Reason) bool { return r.Code.costsOnlyTheVote() })
	}
}

// castVote hears an objection whatever else went wrong, and an approve only if
// nothing did.
func (m *Member) castVote() {
	m.judgeAnswer()
	if answer := m.Answer(); answer != nil && (answer.Objects() || !m.unfinished()) {
		m.Vote = answer.Verdict
	}
}

// adopt makes a member's chosen reasons the panel's own.
func (e *Evidence) adopt(m *Member, chosen func(Reason) bool) {
	for _, r := range m.Reasons {
		switch {
		case !chosen(r):
		case r.Code != Cancelled && r.Code != Interrupted:
			e.note(r.Code, r.Cure, "%s: %s", m.Name, r.Message)
		case !e.Has(r.Code): // It befell them all.
			e.Reasons = append(e.Reasons, r)
		}
	}
}

// Approvals counts the members who voted to approve.
func (e *Evidence) Approvals() int {
	n := 0
	for _, m := range e.Members() {
		if m.Vote == receipt.Approve {
			n++
		}
	}
	return n
}

// hasQuorum is false if a seat is missing, since it might have held a blocker.
func (e *Evidence) hasQuorum() bool {
	policy := e.Policy.Panel
	return policy != nil && len(e.Members()) == len(policy.Members) && e.Approvals() >= max(policy.Quorum, 1)
}

// weighDissent follows the verdict that a panel would give if nobody had objected.
// Only an approve with no blocker outvotes anyone; any other yields to the gravest
// objection.
func (e *Evidence) weighDissent() {
	outvoted := e.Verdict == receipt.Approve && !e.Blocked()
	for _, m := range e.Members() {
		switch {
		case m.Vote != receipt.Revise && m.Vote != receipt.Reject:
		case outvoted:
			m.Outvoted = true
		default:
			e.Verdict = e.Objection()
			e.note(NotApproved, nil, "%s said %s", m.Name, m.Vote)
		}
	}
}
