package evidence

import (
	"encoding/json"
	"slices"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/probes"
)

// PanelPolicy is who sits on a panel, and how many of them must approve.
type PanelPolicy struct {
	Quorum  int      `json:"quorum"`
	Members []Policy `json:"members"`
}

// ByModel reports whether a review under p asks any model, and so is an attempt.
func (p Policy) ByModel() bool { return p.Model != nil || p.Panel != nil }

// Reviewers returns the policy of each model that a review under p asks.
func (p Policy) Reviewers() []Policy {
	switch {
	case p.Panel != nil:
		return p.Panel.Members
	case p.Model != nil:
		return []Policy{p}
	}
	return nil
}

// Panel is what the members of a panel did, in the order of their seats.
type Panel struct {
	Quorum  int       `json:"quorum"`
	Members []*Member `json:"members"`
}

// Member is one seat of a panel. It has evidence of its own, whose Job is the seat's
// id, so that whatever runs and records a single reviewer serves a member too.
type Member struct {
	// Name is the config's.
	Name string `json:"name"`
	// Vote is empty if the member gave none.
	Vote receipt.Verdict `json:"vote"`
	// Outvoted is true of a revise or reject on a panel that approved.
	Outvoted bool `json:"outvoted"`
	*Evidence
}

// MarshalJSON leaves out all that the member's evidence shares with the panel's.
func (m *Member) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Name        string          `json:"name"`
		Job         string          `json:"job"`
		Salt        string          `json:"salt"`
		Vote        receipt.Verdict `json:"vote"`
		Outvoted    bool            `json:"outvoted,omitempty"`
		Reasons     []Reason        `json:"reasons,omitempty"`
		Policy      Policy          `json:"policy"`
		Host        *Host           `json:"host,omitempty"`
		Sandbox     *Sandbox        `json:"sandbox,omitempty"`
		Probes      []probes.Result `json:"probes,omitempty"`
		Calls       []Call          `json:"calls,omitempty"`
		Decisions   []Decision      `json:"decisions,omitempty"`
		Results     []Result        `json:"results,omitempty"`
		Hooks       []Hook          `json:"hooks,omitempty"`
		Submissions []Submission    `json:"submissions,omitempty"`
		Spend       *broker.Spend   `json:"spend,omitempty"`
		Terminals   []Terminal      `json:"terminals,omitempty"`
	}{
		m.Name, m.Job, m.Salt, m.Vote, m.Outvoted, m.Reasons, m.Policy, m.Host, m.Sandbox, m.Probes,
		m.Calls, m.Decisions, m.Results, m.Hooks, m.Submissions, m.Spend, m.Terminals,
	})
}

// AddMember gives a reviewer the next seat on e's panel, and returns its evidence.
func (e *Evidence) AddMember(name, seat, salt string, policy Policy) *Evidence {
	if e.Panel == nil {
		e.Panel = &Panel{Quorum: e.Policy.Panel.Quorum}
	}
	own := &Evidence{
		Format: e.Format, Job: seat, SeatOf: e.Job, Salt: salt,
		Candidate: e.Candidate, Lineage: e.Lineage, Policy: policy, Packet: e.Packet,
	}
	e.Panel.Members = append(e.Panel.Members, &Member{Name: name, Evidence: own})
	return own
}

// Members returns those of e's panel, if it has one.
func (e *Evidence) Members() []*Member {
	if e.Panel == nil {
		return nil
	}
	return e.Panel.Members
}

// Reviews returns the evidence that holds each reviewer's calls and answers: that
// of a panel's members, or else e itself.
func (e *Evidence) Reviews() []*Evidence {
	if e.Panel == nil {
		return []*Evidence{e}
	}
	reviews := make([]*Evidence, len(e.Panel.Members))
	for i, m := range e.Panel.Members {
		reviews[i] = m.Evidence
	}
	return reviews
}

// Blocked reports whether a model raised a blocker in any of its answers.
func (e *Evidence) Blocked() bool {
	return slices.ContainsFunc(e.Reviews(), func(r *Evidence) bool {
		return slices.ContainsFunc(r.Submissions, func(s Submission) bool { return s.Blocker })
	})
}

// Objection returns the gravest revise or reject that a model submitted, or "".
// The verdict is that objection, unless a panel has outvoted it.
func (e *Evidence) Objection() receipt.Verdict {
	var gravest receipt.Verdict
	for _, r := range e.Reviews() {
		if answer := r.Answer(); answer != nil && answer.Objects() && gravest != receipt.Reject {
			gravest = answer.Verdict
		}
	}
	return gravest
}

// memberFindings returns the findings of each member's answer, under its name.
func (e *Evidence) memberFindings() []Finding {
	var findings []Finding
	for _, m := range e.Members() {
		if answer := m.Answer(); answer != nil {
			for _, f := range answer.Findings {
				f.Member = m.Name
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// spend is the members' total, or nil if no member's is known. Its OutputCap is
// set if they all have the same.
func (p *Panel) spend() *broker.Spend {
	var total *broker.Spend
	for _, m := range p.Members {
		s := m.Spend
		if s == nil {
			continue
		}
		if total == nil {
			total = &broker.Spend{OutputCap: s.OutputCap}
		}
		total.Requests += s.Requests
		total.Refused += s.Refused
		total.Bytes += s.Bytes
		total.InputTokens += s.InputTokens
		total.OutputTokens += s.OutputTokens
		total.Money += s.Money
		total.ChargedInFull += s.ChargedInFull
		if total.OutputCap != s.OutputCap {
			total.OutputCap = ""
		}
	}
	return total
}
