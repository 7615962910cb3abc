package custody

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// Board is the queue in which workers find tickets.
type Board interface {
	// Post does nothing while the job's ticket is still there.
	Post(ctx context.Context, lane, job string) error
	Withdraw(ctx context.Context, lane, job string) error
}

// DeskOptions are what a Desk is made of. None may be left out.
type DeskOptions struct {
	Board   Board
	Journal *journal.Journal
	// Offered are the terms of all the jobs that it will be given.
	Offered []config.Terms
	// Stock returns a runtime if it is ready to be fetched. It must not block.
	Stock func(digest string) (Stock, bool)
	// Lease is how long a silent worker keeps a job, and Wait how long a job waits for one.
	Lease, Wait time.Duration
	// Draining, once closed, sends back the jobs that no worker holds.
	Draining <-chan struct{}
	Logger   *slog.Logger
}

// Desk is the daemon's side. It is safe for concurrent use.
type Desk struct {
	options DeskOptions
	lanes   []string // the id of each of the offered terms

	mu      sync.Mutex
	dockets map[string]*docket  // by job
	seen    map[string]sighting // by key
}

// NewDesk returns a desk with no jobs.
func NewDesk(options DeskOptions) *Desk {
	d := &Desk{options: options, dockets: map[string]*docket{}, seen: map[string]sighting{}}
	for _, terms := range options.Offered {
		d.lanes = append(d.lanes, terms.ID())
	}
	return d
}

// Answer answers one request of an enrolled worker, once all that it records is durable.
func (d *Desk) Answer(name, key string, encoded []byte) []byte {
	a, err := json.Marshal(d.answer(evidence.Worker{Name: name, Key: key}, encoded))
	if err != nil {
		panic(err) // Strings and numbers always encode.
	}
	return a
}

func (d *Desk) answer(worker evidence.Worker, encoded []byte) answer {
	var r request
	switch err := json.Unmarshal(encoded, &r); {
	case err != nil || r.Format != format:
		return answer{Refusal: "the daemon speaks " + format + "; run the same version of sequester as it does", Busy: true}
	case r.Hello != nil:
		return answer{Offer: d.greet(worker, *r.Hello)}
	case r.Claim != nil:
		if job := d.find(r.Claim.Job); job != nil && job.lane == r.Claim.Lane {
			worker.Version = tame(r.Claim.Version, maxVersionBytes)
			return job.claim(worker, r.Nonce)
		}
	case r.Step != nil:
		if job := d.find(r.Step.Job); job != nil {
			return job.take(worker.Key, *r.Step, len(encoded))
		}
	}
	return answer{Refusal: "the job has ended, or the daemon has been restarted"}
}

func (d *Desk) find(job string) *docket {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.dockets[job]
}

func (d *Desk) file(job *docket) (unfile func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	id := job.Evidence.Job
	d.dockets[id] = job
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.dockets, id)
	}
}

const (
	maxVersionBytes = 100
	maxLineBytes    = 500
)

// tame keeps a worker's text to one short line.
func tame(text string, limit int) string { return safetext.Clip(safetext.Line(text), limit) }
