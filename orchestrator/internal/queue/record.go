package queue

import (
	"time"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Record is a job, with what only the daemon needs to know of it.
type Record struct {
	wire.Job
	// Number orders the jobs by their arrival, from 1.
	Number  uint64      `json:"number"`
	Request wire.Submit `json:"request"`

	// Starts counts the times that the job began to run, but for those that a
	// drain undid. Ledger is the public key of the ledger at the last one.
	Starts int    `json:"starts,omitempty"`
	Ledger string `json:"ledger,omitempty"`
	// Held is what a running job has reserved of the budget of the day that it started.
	Held       config.Allowance `json:"held,omitzero"`
	Cancelling bool             `json:"cancelling,omitempty"`
	// Retries counts the jobs that this one replaces.
	Retries int `json:"retries,omitempty"`

	// Removed says when retention removed each kind of the job's files.
	Removed map[Kept]time.Time `json:"removed,omitempty"`
}

// Kept is a kind of file that retention removes.
type Kept string

// The kinds, as the config calls them.
const (
	Packets     Kept = "packets"
	Transcripts Kept = "transcripts"
)
