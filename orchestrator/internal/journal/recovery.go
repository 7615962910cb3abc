package journal

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// trailName is the file in which a running attempt leaves the text that the
// ledger must not hold. It only enriches the evidence after a crash: the counts
// and the verdict come from the ledger, so losing it is safe.
const trailName = "trail.jsonl"

// step is one line of a trail. One field is set.
type step struct {
	Packet     *evidence.Packet     `json:"packet,omitempty"`
	Test       *evidence.TestResult `json:"test,omitempty"`
	Call       *evidence.Call       `json:"call,omitempty"`
	Decision   *evidence.Decision   `json:"decision,omitempty"`
	Result     *evidence.Result     `json:"result,omitempty"`
	Hook       *evidence.Hook       `json:"hook,omitempty"`
	Submission *evidence.Submission `json:"submission,omitempty"`
}

func (s step) applyTo(e *evidence.Evidence) {
	switch {
	case s.Packet != nil:
		e.Packet = *s.Packet
	case s.Test != nil && e.Test != nil:
		e.Test.TestResult = *s.Test
	case s.Call != nil:
		e.Calls = append(e.Calls, *s.Call)
	case s.Decision != nil:
		e.Decisions = append(e.Decisions, *s.Decision)
	case s.Result != nil:
		e.Results = append(e.Results, *s.Result)
	case s.Hook != nil:
		e.Hooks = append(e.Hooks, *s.Hook)
	case s.Submission != nil:
		e.Submissions = append(e.Submissions, *s.Submission)
	}
}

func (j *Journal) trailPath(job string) string { return filepath.Join(j.state.Job(job), trailName) }

func (j *Journal) leaveTrail(job string, s step) {
	if file, err := os.OpenFile(j.trailPath(job), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_ = json.NewEncoder(file).Encode(s)
		_ = file.Close()
	}
}

// followTrail fills an attempt's outline with what its trail still holds.
func (j *Journal) followTrail(e *evidence.Evidence) {
	file, err := os.Open(j.trailPath(e.Job))
	if err != nil {
		return
	}
	defer file.Close()
	trail := evidence.Evidence{Test: &evidence.Test{}}
	for decoder := json.NewDecoder(file); ; {
		var s step
		if decoder.Decode(&s) != nil {
			break
		}
		s.applyTo(&trail)
	}

	e.Calls, e.Decisions, e.Results, e.Hooks = trail.Calls, trail.Decisions, trail.Results, trail.Hooks
	if trail.Packet.Digest == e.Packet.Digest {
		e.Packet = trail.Packet
	}
	if e.Test != nil && e.Test.Outcome == trail.Test.Outcome {
		e.Test.TestResult = trail.Test.TestResult
	}
	for i := range min(len(e.Submissions), len(trail.Submissions)) {
		recorded, told := &e.Submissions[i], trail.Submissions[i]
		recorded.Entry, recorded.Summary, recorded.Findings, recorded.Flaw = told.Entry, told.Summary, told.Findings, told.Flaw
	}
}

// closeInterrupted gives a verdict to each attempt whose process died. None is
// resumed.
func (j *Journal) closeInterrupted() error {
	for open, err := range j.log.Values(openPrefix) {
		if err != nil {
			return err
		}
		if err := j.closeOpen(open.Key, open.Data); err != nil {
			return err
		}
		j.interrupted = append(j.interrupted, open.Key[len(openPrefix):])
	}
	return nil
}

// Interrupted returns the jobs and seats that Open closed.
func (j *Journal) Interrupted() []string { return j.interrupted }

func (j *Journal) closeOpen(key string, outline []byte) error {
	e, err := evidence.Decode(outline)
	if err != nil {
		return fmt.Errorf("close %s: %w", key, err)
	}
	if e.SeatOf != "" { // It is closed with its panel.
		return nil
	}
	if err := j.interrupt(e); err != nil {
		return err
	}
	if _, err := j.Conclude(e); err != nil {
		return fmt.Errorf("close interrupted job %s: %w", e.Job, err)
	}
	return nil
}

// interrupt completes the outline of an attempt or a seat whose process died.
func (j *Journal) interrupt(e *evidence.Evidence) error {
	j.followTrail(e)
	if err := j.recordSpare(e); err != nil {
		return err
	}
	e.Fail(evidence.Interrupted, problem.Refused("the review's process ended before it recorded a verdict"))
	return j.interruptSeats(e)
}
