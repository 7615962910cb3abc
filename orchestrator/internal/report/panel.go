package report

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/probes"
)

// seat is one member of a panel, whose own report is that of a single reviewer.
type seat struct {
	*evidence.Member
	own Report
}

func (r Report) seats() []seat {
	var seats []seat
	for _, m := range r.Members() {
		own := *m.Evidence
		own.Attempt = r.Attempt
		seats = append(seats, seat{m, Report{Evidence: &own, Stored: r.Stored}})
	}
	return seats
}

func (s seat) vote() string {
	switch {
	case s.Vote == "":
		return "no vote"
	case s.Outvoted:
		return string(s.Vote) + ", outvoted"
	}
	return string(s.Vote)
}

func (s seat) overview() []fact {
	facts := []fact{{"Reviewer", s.own.reviewer()}, {"Sandbox", s.own.sandbox()}, {"Spend", s.own.spend()}}
	for _, reason := range s.Reasons {
		if reason.Code != evidence.NotApproved { // That is its vote.
			facts = append(facts, fact{"Reason", reason.String()})
		}
	}
	return facts
}

func (r Report) panel() string {
	policy := r.Policy.Panel
	text := fmt.Sprintf("a panel of %d with a quorum of %d", len(policy.Members), policy.Quorum)
	if r.Panel != nil && r.Attempt > 0 {
		text += fmt.Sprintf("; %d approved", r.Approvals())
	}
	return text
}

// dissent names the members who were outvoted, or is empty.
func (r Report) dissent() string {
	var dissents []string
	for _, m := range r.Members() {
		if m.Outvoted {
			dissents = append(dissents, fmt.Sprintf("%s said %s and was outvoted", m.Name, m.Vote))
		}
	}
	return strings.Join(dissents, "; ")
}

// partlyShown names the members who are not known to have seen the whole diff.
func (r Report) partlyShown() []string {
	var names []string
	for _, m := range r.Members() {
		if answer := m.Answer(); answer == nil || answer.Coverage == nil || len(answer.Coverage.UnreadPages) > 0 {
			names = append(names, m.Name)
		}
	}
	return names
}

func (t *terminal) seats(r Report) {
	for _, s := range r.seats() {
		t.heading(safetext.Line("Member " + s.Name + ": " + s.vote()))
		for _, f := range s.overview() {
			t.fact(f.label, f.text)
		}
		if summary := s.own.summary(); summary != "" {
			t.quote("  ", summary)
		}
	}
}

func writeSeats(b *bytes.Buffer, r Report) {
	for _, s := range r.seats() {
		fmt.Fprintf(b, "\n## Member %s: %s\n\n", code(s.Name), s.vote())
		for _, f := range s.overview() {
			fmt.Fprintf(b, "- **%s:** %s\n", f.label, code(f.text))
		}
		if summary := s.own.summary(); summary != "" {
			b.WriteString("\n" + fence(summary))
		}
	}
}

// markedOrigin keeps a member's name from being read as markup.
func markedOrigin(f evidence.Finding) string {
	if f.Member != "" {
		f.Member = code(f.Member)
	}
	return origin(f)
}

// dissentResults keep a viewer from showing an outvoted objection as a clean pass.
func (r Report) dissentResults() []sarifResult {
	if r.dissent() == "" {
		return nil
	}
	return []sarifResult{r.result("dissent", "warning", r.dissent(), "", 0)}
}

// panelJSON is a panel in the reports for programs.
type panelJSON struct {
	Quorum    int          `json:"quorum"`
	Approvals int          `json:"approvals"`
	Members   []memberJSON `json:"members"`
}

type memberJSON struct {
	Name     string          `json:"name"`
	Job      string          `json:"job"`
	Host     string          `json:"host"`
	Model    string          `json:"model"`
	Policy   string          `json:"policy"`
	Vote     receipt.Verdict `json:"vote"`
	Outvoted bool            `json:"outvoted"`
	Reasons  []string        `json:"reasons"`
	Summary  string          `json:"summary"`
	Probes   []probes.Result `json:"probes"`
	Spend    *broker.Spend   `json:"spend"`
}

func (r Report) panelJSON() *panelJSON {
	if r.Panel == nil {
		return nil
	}
	panel := &panelJSON{Quorum: r.Panel.Quorum, Approvals: r.Approvals()}
	for _, s := range r.seats() {
		panel.Members = append(panel.Members, memberJSON{
			Name: s.Name, Job: s.Job, Host: s.Policy.Host, Model: s.Policy.Model.Name, Policy: s.Policy.Digest(),
			Vote: s.Vote, Outvoted: s.Outvoted, Reasons: s.own.reasonLines(), Summary: s.own.summary(),
			Probes: notNil(s.Probes), Spend: s.Spend,
		})
	}
	return panel
}
