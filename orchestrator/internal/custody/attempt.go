package custody

import (
	"sync"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// Attempt is a journal.Attempt whose ledger is the daemon's. The worker's own evidence gets
// only what the job goes by: the test's outcome and the submissions.
type Attempt struct {
	hold    *Hold
	seat    int
	earlier []review.Finding

	mu        sync.Mutex
	e         *evidence.Evidence
	results   []evidence.Result
	decisions int
}

// Reserve asks for the attempt, on the sandboxes and probes in e. It returns the job's
// recorder, and then that of each member of its panel.
func (h *Hold) Reserve(e *evidence.Evidence) ([]*Attempt, error) {
	a, err := h.take(step{Reserve: reportOf(e)})
	if err != nil {
		return nil, err
	}
	var attempts []*Attempt
	for seat, own := range seatsOf(e) {
		attempts = append(attempts, &Attempt{hold: h, seat: seat, earlier: a.Earlier, e: own})
	}
	return attempts, nil
}

// record calls then, if it is set, once the step is durable.
func (a *Attempt) record(s step, then func()) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.Seat = a.seat; s.Call != nil {
		s.Call.Results, a.results = a.results, nil
	}
	_, err := a.hold.take(s)
	if err == nil && then != nil {
		then()
	}
	return err
}

// Connect passes any key: a job that is held to one never goes to a worker.
func (*Attempt) Connect(broker.Upstream, journal.Account, journal.Keyholder) error { return nil }

// EarlierFindings returns those that came with the reservation.
func (a *Attempt) EarlierFindings() ([]review.Finding, error) { return a.earlier, nil }

// RecordTest records how the tests ended.
func (a *Attempt) RecordTest(result evidence.TestResult) error {
	return a.record(step{Test: &result}, func() { a.e.Test.TestResult = result })
}

// ExpectResult has a tool's result recorded with the next call.
func (a *Attempt) ExpectResult(result evidence.Result) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.results = append(a.results, result)
}

// RecordCall records one stage of a provider call.
func (a *Attempt) RecordCall(c evidence.Call) error { return a.record(step{Call: &call{Call: c}}, nil) }

// RecordDecision records the gate's answer to a tool call, and returns its number.
func (a *Attempt) RecordDecision(decision evidence.Decision) (number int, err error) {
	err = a.record(step{Decision: &decision}, func() {
		a.decisions++
		number = a.decisions
	})
	return number, err
}

// RecordHook records an event of the Task Host's hook.
func (a *Attempt) RecordHook(hook evidence.Hook) error { return a.record(step{Hook: &hook}, nil) }

// RecordSubmission records a model's answer, and returns its place.
func (a *Attempt) RecordSubmission(submission evidence.Submission) (place int, err error) {
	err = a.record(step{Submission: &submission}, func() {
		place, a.e.Submissions = len(a.e.Submissions), append(a.e.Submissions, submission)
	})
	return place, err
}

// Confirm notes what the model had been shown, for Finish to tell.
func (a *Attempt) Confirm(place int, coverage evidence.Coverage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.e.Submissions[place].Coverage = &coverage
}
