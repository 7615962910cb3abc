package journal

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// reserveTest adds the tests' sandbox, if there is one, to the batch of e's reservation.
func reserveTest(e *evidence.Evidence, batch *ledger.Batch) {
	if e.Test == nil {
		return
	}
	identity := e.Test.Sandbox.Identity
	batch.Entries = append(batch.Entries, probesEntry(testSandbox(e)),
		stamp(e.Job, &entry.Test{Identity: identity, Runtime: strings.TrimPrefix(e.Policy.Test.Runtime, "sha256:")}))
	batch.Claim = append(batch.Claim, identityClaim(identity))
}

func testSandbox(e *evidence.Evidence) *evidence.Evidence {
	return &evidence.Evidence{Job: e.Job, Sandbox: e.Test.Sandbox, Probes: e.Test.Probes}
}

// RecordTest records how the tests ended. From here on no crash makes a failure free.
func (a *Attempt) RecordTest(result evidence.TestResult) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	tested, test := *a.e, *a.e.Test
	tested.Test, test.TestResult = &test, result
	outcome := &entry.TestOutcome{
		Outcome: string(result.Outcome),
		Detail:  entry.Commit(a.e.Salt, "test", result.Detail, evidence.Digest([]byte(result.Output))),
	}
	result.Entry, err = a.journal.log.Append(ledger.Batch{Entries: [][]byte{stamp(a.e.Job, outcome)}, Set: []ledger.Value{openValue(&tested)}})
	if err == nil {
		a.take(step{Test: &result})
	}
	return err
}

// outlineOfTest leaves out the candidate's text.
func outlineOfTest(t *evidence.Test) *evidence.Test {
	if t == nil {
		return nil
	}
	outline := *t
	if outline.TestResult = (evidence.TestResult{Outcome: t.Outcome}); t.Outcome != "" {
		outline.Detail, outline.Withheld = "only the outcome was kept", "it was not kept"
	}
	return &outline
}

func replayTest(t *entry.Test, read reader) (set []ledger.Value, claim []string, err error) {
	e, err := get[*evidence.Evidence](read, openPrefix+t.Job)
	if e == nil {
		return nil, nil, errors.Join(err, fmt.Errorf("job %s is not open", t.Job))
	}
	e.Policy.Test = &evidence.TestPolicy{Runtime: "sha256:" + t.Runtime}
	e.Test = &evidence.Test{Sandbox: &evidence.Sandbox{Identity: t.Identity}}
	return []ledger.Value{openValue(e)}, []string{identityClaim(t.Identity)}, nil
}

func replayTestOutcome(o *entry.TestOutcome, read reader) ([]ledger.Value, error) {
	e, err := get[*evidence.Evidence](read, openPrefix+o.Job)
	if e == nil || e.Test == nil {
		return nil, errors.Join(err, fmt.Errorf("job %s has no open test", o.Job))
	}
	e.Test.Outcome = evidence.TestOutcome(o.Outcome)
	return []ledger.Value{openValue(e)}, nil
}
