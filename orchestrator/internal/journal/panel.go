package journal

import (
	"errors"
	"fmt"
	"os"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/probes"
)

// A seat is kept like an attempt of its own, under its own id: it has an outline, a
// trail and a spare. But it is opened and closed only in the batches of its panel.

// Seats returns the recorder of each member of the attempt's panel, in order.
func (a *Attempt) Seats() []*Attempt {
	var seats []*Attempt
	for _, m := range a.e.Members() {
		seats = append(seats, &Attempt{journal: a.journal, e: m.Evidence, pins: a.pins})
	}
	return seats
}

// reserveSeats adds e's panel, if it has one, to the batch of its reservation.
func (j *Journal) reserveSeats(e *evidence.Evidence, batch *ledger.Batch) error {
	if e.Panel == nil {
		return nil
	}
	batch.Entries = append(batch.Entries, stamp(e.Job, &entry.Panel{Quorum: e.Panel.Quorum, Seats: len(e.Panel.Members)}))
	for i, m := range e.Panel.Members {
		if err := j.laySpare(m.Job); err != nil {
			return err
		}
		batch.Entries = append(batch.Entries, probesEntry(m.Evidence), stamp(m.Job, &entry.Seat{
			Panel: e.Job, Seat: i + 1, Identity: m.Sandbox.Identity, Host: m.Policy.Host,
			Content: e.Candidate.Content, Policy: m.Policy.Digest(),
		}))
		batch.Set = append(batch.Set, openValue(m.Evidence))
		batch.Claim = append(batch.Claim, attemptClaims(m.Evidence)...)
	}
	return nil
}

// closeSeats adds each member's vote to the batch of its panel's verdict.
func closeSeats(e *evidence.Evidence, batch *ledger.Batch) {
	for _, m := range e.Members() {
		vote := &entry.Vote{Vote: m.Vote}
		for _, reason := range m.Reasons {
			vote.Reasons = append(vote.Reasons, string(reason.Code))
		}
		batch.Entries = append(batch.Entries, stamp(m.Job, vote))
	}
	batch.Set = append(batch.Set, closedSeats(e)...)
}

func closedSeats(e *evidence.Evidence) (deleted []ledger.Value) {
	for _, m := range e.Members() {
		deleted = append(deleted, ledger.Value{Key: openPrefix + m.Job})
	}
	return deleted
}

// sweepSeats removes the members' trails and spares, once the verdict is durable.
func (j *Journal) sweepSeats(e *evidence.Evidence) {
	for _, m := range e.Members() {
		_ = os.Remove(j.trailPath(m.Job))
		_ = os.Remove(j.sparePath(m.Job))
		_ = os.Remove(j.state.Job(m.Job))
	}
}

// refusedSandbox returns the evidence whose probes explain a refusal best: that of
// the first member who failed them, or that of the tests, or else e.
func refusedSandbox(e *evidence.Evidence) *evidence.Evidence {
	for _, m := range e.Members() {
		if len(m.Probes) > 0 && probes.Admit(m.Probes, m.Policy.Probes) != nil {
			return &evidence.Evidence{Job: e.Job, Sandbox: m.Sandbox, Probes: m.Probes}
		}
	}
	if e.Test != nil && len(e.Test.Probes) > 0 && probes.Admit(e.Test.Probes, e.Policy.Probes) != nil {
		return testSandbox(e)
	}
	return e
}

// outlineOfPanel only names the seats. Each keeps its own outline, so that members
// never wait for one another.
func outlineOfPanel(p *evidence.Panel) *evidence.Panel {
	if p == nil {
		return nil
	}
	outline := &evidence.Panel{Quorum: p.Quorum}
	for _, m := range p.Members {
		outline.Members = append(outline.Members, &evidence.Member{Name: m.Name, Evidence: &evidence.Evidence{Job: m.Job}})
	}
	return outline
}

// readSeats fills the outline of a panel with those of its seats.
func readSeats(e *evidence.Evidence, read reader) (err error) {
	for _, m := range e.Members() {
		seat := m.Job
		if m.Evidence, err = get[*evidence.Evidence](read, openPrefix+seat); m.Evidence == nil {
			return errors.Join(err, fmt.Errorf("seat %s of job %s is not open", seat, e.Job))
		}
	}
	return nil
}

// interruptSeats gathers all that each member had done when the process died.
func (j *Journal) interruptSeats(e *evidence.Evidence) error {
	if err := readSeats(e, j.log.Get); err != nil {
		return err
	}
	for _, m := range e.Members() {
		if err := j.interrupt(m.Evidence); err != nil {
			return err
		}
	}
	return nil
}

func replayPanel(p *entry.Panel, read reader) ([]ledger.Value, error) {
	e, err := get[*evidence.Evidence](read, openPrefix+p.Job)
	if e == nil {
		return nil, errors.Join(err, fmt.Errorf("job %s is not open", p.Job))
	}
	e.Policy.Model, e.Policy.Panel = nil, &evidence.PanelPolicy{Quorum: p.Quorum}
	return []ledger.Value{openValue(e)}, nil
}

func replaySeat(s *entry.Seat, read reader) (set []ledger.Value, claim []string, err error) {
	e, err := get[*evidence.Evidence](read, openPrefix+s.Panel)
	if e == nil || e.Policy.Panel == nil {
		return nil, nil, errors.Join(err, fmt.Errorf("job %s is no open panel", s.Panel))
	}
	policy := evidence.Policy{Format: evidence.PolicyFormat, Host: s.Host, Model: &evidence.ModelPolicy{}, Lost: s.Policy}
	e.Policy.Panel.Members = append(e.Policy.Panel.Members, policy)
	seat := e.AddMember(fmt.Sprint("seat-", s.Seat), s.Job, NewSalt(), policy)
	seat.Sandbox = &evidence.Sandbox{Identity: s.Identity}
	return []ledger.Value{openValue(e), openValue(seat)}, attemptClaims(seat), nil
}
