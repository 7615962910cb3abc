// Package custody hands a daemon's jobs to workers, and keeps the daemon the one writer
// of the ledger while they run them.
//
// A ticket from the queue gives a worker nothing. It has to claim the job at the daemon's
// Desk, which records a new generation and answers with a Hold. Each later request names
// that generation and the next number in a sequence, and is answered once its entry is
// durable; a request that is sent again gets the same answer. A hold lasts for a lease from
// its last request. The worker counts from when it sent that request and the desk from when
// it arrived, so the worker always shuts its gate before the desk gives the job away.
//
// The transport has to prove who sent a request, and that an answer is the daemon's answer
// to it. It may lose, repeat and delay both.
package custody

import (
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/jet"
	"github.com/sequester/sequester/probes"
)

// format is the version of these messages.
const format = "sequester/worker/v1"

// beatsPerLease is how often a worker speaks while it has nothing to record.
const beatsPerLease = 10

// request has one of its pointers set.
type request struct {
	Format string `json:"format"`
	// Nonce keeps an old answer from fitting a new request.
	Nonce string `json:"nonce"`
	Hello *Hello `json:"hello,omitempty"`
	Claim *claim `json:"claim,omitempty"`
	Step  *step  `json:"step,omitempty"`
}

type answer struct {
	// Refusal, if set, says why the worker does not hold the job.
	Refusal string `json:"refusal,omitempty"`
	// Busy refuses a claim only for now.
	Busy    bool             `json:"busy,omitempty"`
	Offer   *Offer           `json:"offer,omitempty"`
	Order   *Order           `json:"order,omitempty"`
	Earlier []review.Finding `json:"earlier,omitempty"`
	Stop    stop             `json:"stop,omitempty"`
}

// stop asks a worker to end a job early. It may still record what is under way.
type stop string

const (
	cancel    stop = "cancel"
	interrupt stop = "interrupt"
)

// Hello is what a worker says of itself, again and again.
type Hello struct {
	Version  string `json:"version"`
	Slots    int    `json:"slots"`
	Draining bool   `json:"draining,omitempty"`
	// Takes are the ids of the terms under which it can review, and Known those that it has
	// been told.
	Takes []string `json:"takes,omitempty"`
	Known []string `json:"known,omitempty"`
	// Wants are the digests of runtimes that it lacks.
	Wants []string `json:"wants,omitempty"`
}

// Offer answers a Hello.
type Offer struct {
	// Name is the worker's own.
	Name  string        `json:"name"`
	Lease time.Duration `json:"lease"`
	// Lanes are the ids of all terms, and Terms has by id those that were not Known.
	Lanes []string                `json:"lanes"`
	Terms map[string]config.Terms `json:"terms,omitempty"`
	// Stock has those of the wanted runtimes that are ready to be fetched.
	Stock []Stock `json:"stock,omitempty"`
}

// Stock is a runtime, as an image in the object store.
type Stock struct {
	Name   string     `json:"name"`
	Digest string     `json:"digest"`
	Image  jet.Object `json:"image"`
}

type claim struct {
	Lane    string `json:"lane"`
	Job     string `json:"job"`
	Version string `json:"version"`
}

// Order is what a worker is told of a job. It names no repository, commit or submitter.
type Order struct {
	Generation int           `json:"generation"`
	Lease      time.Duration `json:"lease"`
	Parcel
}

// Parcel is a job's files in the object store.
type Parcel struct {
	// Digest is the packet's, and Packet its archive.
	Digest string     `json:"digest"`
	Packet jet.Object `json:"packet"`
	// Commit is the commit's files, where a test is to be given those.
	Commit *jet.Object `json:"commit,omitempty"`
}

// step is a request under a hold. One with none of its pointers set only renews the lease.
type step struct {
	Job        string `json:"job"`
	Generation int    `json:"generation"`
	Number     int    `json:"number"`
	Progress   string `json:"progress,omitempty"`
	// Seat is whose record this is: 0 for the job's own, and from 1 a member's of its panel.
	Seat int `json:"seat,omitempty"`

	Reserve    *report              `json:"reserve,omitempty"`
	Test       *evidence.TestResult `json:"test,omitempty"`
	Call       *call                `json:"call,omitempty"`
	Decision   *evidence.Decision   `json:"decision,omitempty"`
	Hook       *evidence.Hook       `json:"hook,omitempty"`
	Submission *evidence.Submission `json:"submission,omitempty"`
	Finish     *report              `json:"finish,omitempty"`
	// Release gives the job up, and says why.
	Release *string `json:"release,omitempty"`
}

// call comes with the tool results that it is about to carry.
type call struct {
	evidence.Call
	Results []evidence.Result `json:"results,omitempty"`
}

// report is all that a worker can add to the evidence without an entry of its own.
type report struct {
	// Seats are numbered as in a step.
	Seats  []account        `json:"seats"`
	Test   *account         `json:"test,omitempty"`
	Checks *evidence.Checks `json:"checks,omitempty"`
}

// account is that of one sandbox.
type account struct {
	Host    *evidence.Host    `json:"host,omitempty"`
	Sandbox *evidence.Sandbox `json:"sandbox,omitempty"`
	Probes  []probes.Result   `json:"probes,omitempty"`
	Reasons []evidence.Reason `json:"reasons,omitempty"`
	Spend   *broker.Spend     `json:"spend,omitempty"`
	// Coverage is that of each submission.
	Coverage []*evidence.Coverage `json:"coverage,omitempty"`
}

// seatsOf returns a job's evidence and then that of its panel's members.
func seatsOf(e *evidence.Evidence) []*evidence.Evidence {
	seats := []*evidence.Evidence{e}
	for _, m := range e.Members() {
		seats = append(seats, m.Evidence)
	}
	return seats
}

func reportOf(e *evidence.Evidence) *report {
	r := &report{Checks: e.Checks}
	for _, seat := range seatsOf(e) {
		a := account{Host: seat.Host, Sandbox: seat.Sandbox, Probes: seat.Probes, Reasons: seat.Reasons, Spend: seat.Spend}
		for _, s := range seat.Submissions {
			a.Coverage = append(a.Coverage, s.Coverage)
		}
		r.Seats = append(r.Seats, a)
	}
	if e.Test != nil {
		r.Test = &account{Sandbox: e.Test.Sandbox, Probes: e.Test.Probes}
	}
	return r
}
