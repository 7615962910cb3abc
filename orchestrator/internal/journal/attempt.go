package journal

import (
	"sync"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/packets"
)

// Attempt records what happens in a reserved attempt, in the ledger and in its
// evidence. It is safe for concurrent use.
type Attempt struct {
	journal *Journal
	mu      sync.Mutex
	e       *evidence.Evidence
	// results wait for the next call, whose sync they share.
	results []evidence.Result
	// pins are the accounts that it may use, and connected is the one that it does.
	pins      []evidence.Account
	connected *connection
}

// Reserve records e's probe results and uses up its job id and its sandbox's
// identity. For a model review it also takes the next attempt and round numbers;
// one that Admit would refuse is an error.
func (j *Journal) Reserve(e *evidence.Evidence, caps Caps) (*Attempt, error) {
	j.counting.Lock()
	defer j.counting.Unlock()

	if err := j.CheckStanding(e); err != nil {
		return nil, err
	}
	if err := j.NameAuthors(e, packets.Traces{}); err != nil { // A run may have ended since the job looked.
		return nil, err
	}
	if err := j.takeBack(e); err != nil {
		return nil, err
	}
	reserved := *e
	entries, values := admissionOf(e)
	if e.Policy.ByModel() {
		c, err := j.readCounts(e)
		if err != nil {
			return nil, err
		}
		if err := c.admit(e.Job, caps); err != nil {
			return nil, err
		}
		c.begin(e.Job)
		reserved.Attempt, reserved.Round = c.content.Attempts, c.lineage.Rounds
		reserved.History, reserved.Lineage = c.content.History, c.named
		entries = append(entries, j.originate(&reserved, &c.lineage)...)
		values = append(append(values, c.values()...), c.lastRound(e.Job))
		if err := j.laySpare(e.Job); err != nil {
			return nil, err
		}
	}
	batch := ledger.Batch{
		Entries: append(entries, probesEntry(&reserved), attemptEntry(&reserved)),
		Set:     append(values, openValue(&reserved)),
		Claim:   attemptClaims(e),
	}
	batch.Entries = append(batch.Entries, j.authorshipEntries(&reserved)...)
	if err := j.reserveSeats(&reserved, &batch); err != nil {
		return nil, err
	}
	reserveTest(&reserved, &batch)
	if _, err := j.log.Append(batch); err != nil {
		return nil, err
	}
	*e = reserved
	if e.Attempt > 0 {
		j.leaveTrail(e.Job, step{Packet: &e.Packet})
	}
	return &Attempt{journal: j, e: e, pins: e.Admission.Accounts}, nil
}

// ExpectResult has a tool's result recorded with the next call. No request leaves
// before its own call is recorded, so none can carry the result sooner.
func (a *Attempt) ExpectResult(result evidence.Result) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.results = append(a.results, result)
}

// RecordCall records one stage of a provider call.
func (a *Attempt) RecordCall(call evidence.Call) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	var entries [][]byte
	for _, result := range a.results {
		entries = append(entries, resultEntry(a.e, result))
	}
	index, err := a.journal.log.Append(ledger.Batch{Entries: append(entries, callEntry(a.e, call))})
	if err != nil {
		return err
	}
	for _, result := range a.results {
		result.Entry = index
		a.take(step{Result: &result})
		index++
	}
	call.Entry, a.results = index, nil
	a.take(step{Call: &call})
	return nil
}

// RecordDecision records the gate's answer to a tool call, and returns its number.
func (a *Attempt) RecordDecision(decision evidence.Decision) (number int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if decision.Entry, err = a.journal.log.Append(ledger.Batch{Entries: [][]byte{decisionEntry(a.e, decision)}}); err != nil {
		return 0, err
	}
	a.take(step{Decision: &decision})
	return len(a.e.Decisions), nil
}

// RecordHook records an event of the Task Host's hook, and its answer.
func (a *Attempt) RecordHook(hook evidence.Hook) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if hook.Entry, err = a.journal.log.Append(ledger.Batch{Entries: [][]byte{hookEntry(a.e, hook)}}); err != nil {
		return err
	}
	a.take(step{Hook: &hook})
	return nil
}

// RecordSubmission records a model's answer and returns its place among the
// attempt's submissions. From here on no crash can lose an objection.
func (a *Attempt) RecordSubmission(submission evidence.Submission) (place int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	submitted := *a.e
	submitted.Submissions = append(submitted.Submissions, submission)
	submission.Entry, err = a.journal.log.Append(ledger.Batch{
		Entries: [][]byte{submissionEntry(a.e, submission)},
		Set:     []ledger.Value{openValue(&submitted)},
	})
	if err != nil {
		a.journal.useSpare(a.e.Job, submission)
		return 0, err
	}
	a.take(step{Submission: &submission})
	return len(a.e.Submissions) - 1, nil
}

// Confirm notes that the reply which held a submission came whole, and what the
// model had been shown by then.
func (a *Attempt) Confirm(place int, coverage evidence.Coverage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.e.Submissions[place].Coverage = &coverage
}

func (a *Attempt) take(s step) {
	s.applyTo(a.e)
	a.journal.leaveTrail(a.e.Job, s)
}

func jobClaim(e *evidence.Evidence) string { return "v1/job/" + e.Job }

func attemptClaims(e *evidence.Evidence) []string {
	return []string{jobClaim(e), identityClaim(e.Sandbox.Identity)}
}

func identityClaim(identity string) string { return "v1/identity/" + identity }

// openValue marks an attempt as open, with enough to close it after a crash and
// none of the candidate's or the model's text.
func openValue(e *evidence.Evidence) ledger.Value {
	outline := evidence.Evidence{
		Format: e.Format, Job: e.Job, Salt: e.Salt, Candidate: e.Candidate, Lineage: e.Lineage,
		Attempt: e.Attempt, Round: e.Round, History: e.History, Origin: e.Origin, Admission: e.Admission, Policy: e.Policy,
		Packet: evidence.Packet{Digest: e.Packet.Digest}, Host: e.Host, Sandbox: e.Sandbox, Probes: e.Probes,
		Panel: outlineOfPanel(e.Panel), SeatOf: e.SeatOf, Test: outlineOfTest(e.Test), Authors: e.Authors, Terminals: e.Terminals, Worker: e.Worker,
	}
	for _, s := range e.Submissions {
		outline.Submissions = append(outline.Submissions, outlineOf(s))
	}
	return value(openPrefix+e.Job, outline)
}

func outlineOf(s evidence.Submission) evidence.Submission {
	return evidence.Submission{InputSHA256: s.InputSHA256, Verdict: s.Verdict, Blocker: s.Blocker}
}
