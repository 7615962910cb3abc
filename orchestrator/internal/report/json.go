package report

import (
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/probes"
)

// reviewJSON is what `review --json` prints. Fields may be added, never changed.
type reviewJSON struct {
	Job        string              `json:"job"`
	Verdict    receipt.Verdict     `json:"verdict"`
	Authorizes bool                `json:"authorizes"`
	Attempt    int                 `json:"attempt"`
	Round      int                 `json:"round"`
	Earlier    evidence.Past       `json:"earlier_attempts,omitempty"`
	Admission  evidence.Admission  `json:"admission,omitzero"`
	Authors    []evidence.Author   `json:"authors"`
	Stored     bool                `json:"stored"`
	Reasons    []string            `json:"reasons"`
	Hints      []string            `json:"hints"`
	Notes      []string            `json:"notes"`
	Summary    string              `json:"summary"`
	Findings   []evidence.Finding  `json:"findings"`
	FollowUps  []evidence.FollowUp `json:"follow_ups"`
	Probes     []probes.Result     `json:"probes"`
	Changes    []packets.Change    `json:"changes"`
	Spend      *broker.Spend       `json:"spend"`
	Panel      *panelJSON          `json:"panel,omitempty"`
	Test       *testJSON           `json:"test,omitempty"`
	Worker     *evidence.Worker    `json:"worker,omitempty"`
	Commit     string              `json:"commit"`
	Base       string              `json:"base"`
	Packet     string              `json:"packet"`
	Policy     string              `json:"policy"`
	Key        string              `json:"key"`
	Receipt    string              `json:"receipt"`
	Evidence   string              `json:"evidence"`
}

// JSON renders the report for programs. No list in it is null.
func (r Report) JSON() ([]byte, error) {
	hints := []string{}
	for _, reason := range r.Reasons {
		hints = append(hints, reason.Cure...)
	}
	return safetext.JSON(reviewJSON{
		Job: r.Job, Verdict: r.Verdict, Authorizes: r.Authorizes, Attempt: r.Attempt, Round: r.Round, Earlier: r.Past(), Admission: r.Admission, Stored: r.Stored,
		Reasons: r.reasonLines(), Hints: hints, Notes: notNil(r.Notes), Summary: r.summary(),
		Findings: r.Findings(), FollowUps: notNil(r.followUps()), Probes: notNil(r.Probes), Changes: notNil(r.Packet.Changes), Spend: r.Spend, Panel: r.panelJSON(),
		Commit: r.Candidate.Commit, Base: r.Candidate.Base, Packet: r.Packet.Digest, Policy: r.Policy.Digest(),
		Authors: notNil(r.Authors), Test: r.testJSON(), Worker: r.Worker, Key: r.Key, Receipt: r.ReceiptPath, Evidence: r.EvidencePath,
	})
}

func (r Report) reasonLines() []string {
	lines := []string{}
	for _, reason := range r.Reasons {
		lines = append(lines, reason.String())
	}
	return lines
}

func notNil[Item any](list []Item) []Item { return append([]Item{}, list...) }
