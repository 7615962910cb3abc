package audit

import (
	"context"
	"encoding/base64"
	"errors"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// Predecessor is the log whose place this one took. Its attempts and objections
// are not known here.
type Predecessor struct {
	Origin string `json:"origin"`
	Key    string `json:"key"`
	// Size is that of its last checkpoint that the operator knew.
	Size uint64 `json:"size"`
	// Seen is set if this auditor remembers it longer. An operator who lost the
	// store may honestly know less, so that is no violation.
	Seen uint64 `json:"seen,omitempty"`
}

// comparePredecessor adds what earlier audits saw of the log that was succeeded.
func (l *look) comparePredecessor(context.Context) error {
	named := l.replay.predecessor
	if named == nil {
		return nil
	}
	trust, err := receipt.ParseTrust(named.Key)
	if err != nil {
		return err
	}
	m, last := l.folder.memoryOf(named.Origin), l.replay.succeeded
	old, err := m.recall(trust)
	switch {
	case old == nil:
	case old.Size > last.Size:
		named.Seen = old.Size
	case old.Size == last.Size && old.Root != last.Root:
		const fork = "the log that this one succeeds has signed two histories of %d entries"
		if err := m.keep(NoFork, old, last); err != nil {
			return breached(NoFork, fork+"; the proof could not be kept: %v", old.Size, err)
		}
		return breached(NoFork, fork+"; the signed checkpoints are kept in %s: %s, %s", old.Size, m.proofDir(NoFork), proofName(old), proofName(last))
	}
	return err
}

func (p *replay) succession(e *entry.Succession) {
	if p.index != 0 {
		p.violate(SuccessionFirst, "only entry 0 can be a succession")
		return
	}
	last, err := lastCheckpoint(e)
	if err != nil {
		p.violate(SuccessionFirst, "its checkpoint does not verify under its key: %v", err)
		return
	}
	p.predecessor, p.succeeded = &Predecessor{Origin: last.Origin, Key: e.Key, Size: last.Size}, last
}

func lastCheckpoint(e *entry.Succession) (*receipt.Checkpoint, error) {
	trust, err := receipt.ParseTrust(e.Key)
	if err != nil {
		return nil, err
	}
	signed, err := base64.StdEncoding.Strict().DecodeString(e.Checkpoint)
	if err != nil {
		return nil, errors.New("it is not base64")
	}
	return trust.OpenCheckpoint(signed)
}
