package custody

import (
	"errors"
	"slices"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// Limits on what one hold can make the daemon keep, far above what a door allows.
const (
	maxRecords   = 100_000
	maxHoldBytes = 256 << 20
	// The proof and a line for each submission are in the outline of an open attempt, which
	// must always fit in one batch of the ledger, or no restart could close it.
	maxProofBytes  = 256 << 10
	maxSubmissions = 20
)

// seat is a reserved attempt or a member of its panel, with what the order of its
// entries depends on.
type seat struct {
	*journal.Attempt
	evidence *evidence.Evidence
	// inFlight has every call so far, and whether it has yet to settle.
	inFlight       map[int]bool
	sent, answered bool
	// returned has the decisions whose results are recorded.
	returned map[int]bool
	records  int
}

// record takes the holder's next step. A breach leaves no trace in the ledger.
func (j *docket) record(s step, size int) (a answer, err error) {
	h := j.hold
	switch {
	case h.bytes > maxHoldBytes, s.Reserve != nil && size > maxProofBytes:
		return a, breach("it sent too much")
	case s.Release != nil:
		j.lose("gave the job up: " + tame(*s.Release, maxLineBytes))
	case s.Finish != nil:
		return a, j.finish(s.Finish)
	case s.Reserve != nil:
		return j.reserve(s.Reserve)
	case s.Test == nil && s.Call == nil && s.Decision == nil && s.Hook == nil && s.Submission == nil:
	case s.Seat < 0 || s.Seat >= len(h.seats):
		return a, breach("it recorded a step of no reserved attempt")
	case s.Test != nil:
		return a, j.recordTest(*s.Test)
	default:
		return a, h.seats[s.Seat].record(s, j.Evidence)
	}
	return a, nil
}

func (j *docket) reserve(r *report) (a answer, err error) {
	if j.reserved() {
		return a, breach("it asked for a second attempt")
	}
	if err := j.checkProof(r); err != nil {
		return a, err
	}
	j.takeProof(r)
	attempt, err := j.desk.options.Journal.Reserve(j.Evidence, j.Caps)
	if errors.Is(err, ledger.ErrClaimed) {
		j.takeProof(&report{Seats: make([]account, len(r.Seats))})
		return a, breach("it used a sandbox's identity again")
	}
	if err != nil {
		return a, err
	}
	attempts := append([]*journal.Attempt{attempt}, attempt.Seats()...)
	for i, e := range seatsOf(j.Evidence) {
		j.hold.seats = append(j.hold.seats, &seat{Attempt: attempts[i], evidence: e, inFlight: map[int]bool{}, returned: map[int]bool{}})
	}
	if j.Evidence.Policy.ByModel() {
		a.Earlier, err = attempt.EarlierFindings()
	}
	return a, err
}

// takeProof notes each sandbox, none of which has yet been seen to end.
func (j *docket) takeProof(r *report) {
	standing := func(s *evidence.Sandbox) *evidence.Sandbox {
		if s == nil {
			return nil
		}
		return &evidence.Sandbox{Identity: s.Identity, Info: s.Info}
	}
	for i, e := range seatsOf(j.Evidence) {
		e.Host, e.Sandbox, e.Probes = r.Seats[i].Host, standing(r.Seats[i].Sandbox), r.Seats[i].Probes
	}
	if j.Evidence.Test = nil; r.Test != nil {
		j.Evidence.Test = &evidence.Test{Name: j.Terms.Test, Sandbox: standing(r.Test.Sandbox), Probes: r.Test.Probes}
	}
}

func (j *docket) recordTest(result evidence.TestResult) error {
	if j.Evidence.Test == nil || j.Evidence.Test.Outcome != "" {
		return breach("no test waited for an outcome")
	}
	if !slices.Contains([]evidence.TestOutcome{evidence.Passed, evidence.Failed, evidence.Unfinished}, result.Outcome) {
		return breach("a test had an unknown outcome")
	}
	return j.hold.seats[0].RecordTest(result)
}

func (s *seat) record(next step, job *evidence.Evidence) (err error) {
	if err := s.check(next, job); err != nil {
		return err
	}
	s.records++
	switch {
	case next.Call != nil:
		c := next.Call
		for _, result := range c.Results {
			s.returned[result.Decision] = true
			s.ExpectResult(result)
		}
		leaves := c.Stage == string(broker.Sent)
		s.inFlight[c.Number], s.sent, s.answered = leaves, s.sent || leaves, s.answered || c.Outcome == string(broker.Answered)
		return s.RecordCall(c.Call)
	case next.Decision != nil:
		_, err = s.RecordDecision(*next.Decision)
	case next.Hook != nil:
		err = s.RecordHook(*next.Hook)
	default:
		next.Submission.Coverage = nil // It is not known until the reply has ended.
		_, err = s.RecordSubmission(*next.Submission)
	}
	return err
}

// finish takes the worker's last word. Of a reserved attempt it can no longer change the
// sandboxes, the probes or any record.
func (j *docket) finish(r *report) error {
	if err := j.checkFinish(r); err != nil {
		return err
	}
	if j.reserved() {
		j.Evidence.Checks = r.Checks
	} else {
		j.takeProof(r)
	}
	for i, e := range seatsOf(j.Evidence) {
		told := r.Seats[i]
		e.Reasons, e.Checks = append(e.Reasons, told.Reasons...), j.Evidence.Checks
		noteGone(e.Sandbox, told.Sandbox)
		if j.reserved() {
			e.Spend = told.Spend
		}
		for place, coverage := range told.Coverage {
			e.Submissions[place].Coverage = coverage
		}
	}
	if r.Test != nil {
		noteGone(j.Evidence.Test.Sandbox, r.Test.Sandbox)
	}
	j.finished = true
	j.close(nil)
	return nil
}

func noteGone(known, told *evidence.Sandbox) {
	if known != nil && told != nil {
		known.Gone = told.Gone && told.Identity == known.Identity
	}
}
