// Package journal writes the life of each job into the ledger, and keeps the
// counts that stop anyone from shopping for a verdict. Every method returns
// only once its entry is durable; the caller acts after that or not at all.
package journal

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"strings"
	"sync"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

const jobIDBytes = 8

// Journal owns the ledger until it is closed.
type Journal struct {
	log   *ledger.Ledger
	state home.State
	// succeeds is the origin of the ledger whose place this one took, if any.
	succeeds    string
	interrupted []string
	// counting is held from reading a count until the new one is durable.
	counting sync.Mutex
	// concluding lets one verdict at a time wait for counting. A worker's reservation has to
	// be answered within its lease, and so must not wait behind a burst of them.
	concluding sync.Mutex
	turns      turns
}

// Open waits for its turn at the ledger, calling onWait if it has to, and then
// closes the attempts that a crash left open, unless the ledger is sealed.
func Open(ctx context.Context, state home.State, onWait func()) (*Journal, error) {
	if err := state.Make(); err != nil {
		return nil, err
	}
	log, err := ledger.Open(ctx, ledger.Options{Dir: state.Ledger(), OnWait: onWait})
	if err != nil {
		return nil, err
	}
	j := &Journal{log: log, state: state}
	if j.succeeds, err = predecessor(log); err == nil && !log.Sealed() {
		err = errors.Join(j.closeInterrupted(), j.closeInterruptedTrials(), j.closeInterruptedRuns())
	}
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return j, nil
}

// Ledger is for reading.
func (j *Journal) Ledger() *ledger.Ledger { return j.log }

// CheckUnsealed refuses a restored or retired ledger. Even its stored verdicts are
// no answer, since it may lack what superseded them.
func (j *Journal) CheckUnsealed() (err error) {
	if j.log.Sealed() {
		_, err = j.log.Append(ledger.Batch{}) // Its refusal has the cure.
	}
	return err
}

// Close lets the next process in.
func (j *Journal) Close() error { return j.log.Close() }

// NewJobID returns a fresh job id.
func NewJobID() string { return randomHex(jobIDBytes) }

// IsJobID reports whether NewJobID could have returned text.
func IsJobID(text string) bool {
	return len(text) == 2*jobIDBytes && strings.Trim(text, "0123456789abcdef") == ""
}

// NewSalt returns a fresh salt for commitments.
func NewSalt() string { return randomHex(32) }

func randomHex(size int) string {
	random := make([]byte, size)
	rand.Read(random)
	return hex.EncodeToString(random)
}
