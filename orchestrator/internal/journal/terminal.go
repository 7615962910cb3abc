package journal

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// RecordTerminal uses up a grant for the sandbox of a run or a bot. One that was used
// before is ledger.ErrClaimed.
func (j *Journal) RecordTerminal(identity string, t evidence.Terminal) error {
	batch, err := terminalBatch("", identity, t)
	if err == nil {
		_, err = j.log.Append(batch)
	}
	return err
}

// RecordTerminalEnd records why a terminal ended, and its counts of bytes.
func (j *Journal) RecordTerminalEnd(t evidence.Terminal) error {
	end := stamp("", &entry.TerminalEnd{Grant: t.Grant, Reason: t.Reason, BytesIn: t.BytesIn, BytesOut: t.BytesOut})
	if _, err := entry.Parse(end); err != nil {
		return err
	}
	_, err := j.log.Append(ledger.Batch{Entries: [][]byte{end}})
	return err
}

// RecordTerminal is the Journal's, for a reviewer's sandbox. From here on the attempt
// cannot authorize, whatever crashes.
func (a *Attempt) RecordTerminal(identity string, t evidence.Terminal) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	batch, err := terminalBatch(a.e.Job, identity, t)
	if err != nil {
		return err
	}
	attached := *a.e
	attached.Terminals = append(slices.Clone(attached.Terminals), t)
	batch.Set = append(batch.Set, openValue(&attached))
	if _, err := a.journal.log.Append(batch); err != nil {
		return err
	}
	a.e.Terminals = attached.Terminals
	return nil
}

// RecordTerminalEnd is the Journal's, and completes the evidence. An attempt has one
// terminal at a time.
func (a *Attempt) RecordTerminalEnd(t evidence.Terminal) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.e.Terminals[len(a.e.Terminals)-1] = t
	return a.journal.RecordTerminalEnd(t)
}

// terminalBatch checks its entry, whose values came over a relay.
func terminalBatch(job, identity string, t evidence.Terminal) (ledger.Batch, error) {
	opened := stamp(job, &entry.Terminal{Identity: identity, Grant: t.Grant, Requester: t.Requester, Owner: t.Owner})
	_, err := entry.Parse(opened)
	return ledger.Batch{Entries: [][]byte{opened}, Claim: []string{grantClaim(t.Grant)}}, err
}

func grantClaim(grant string) string { return "v1/terminal/" + grant }

func replayTerminal(t *entry.Terminal, read reader) (set []ledger.Value, claim []string, err error) {
	if claim = []string{grantClaim(t.Grant)}; t.Job == "" {
		return nil, claim, nil
	}
	e, err := get[*evidence.Evidence](read, openPrefix+t.Job)
	if e == nil {
		return nil, nil, errors.Join(err, fmt.Errorf("job %s is not open", t.Job))
	}
	e.Terminals = append(e.Terminals, evidence.Terminal{Grant: t.Grant, Requester: t.Requester, Owner: t.Owner, Opened: time.Unix(t.Time, 0).UTC()})
	return []ledger.Value{openValue(e)}, claim, nil
}
