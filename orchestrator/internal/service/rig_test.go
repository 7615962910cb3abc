package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/report"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const app, lib = "example.com/acme/app", "example.com/acme/lib"

var (
	owner = wire.Caller{Name: wire.OwnerName, Role: wire.Owner}
	ann   = wire.Caller{Name: "token:ann", Role: wire.Operator}
	bob   = wire.Caller{Name: "token:bob", Role: wire.Operator}
	cat   = wire.Caller{Name: "token:cat", Role: wire.Operator, Repositories: []string{lib}}
)

// rig is a Service on a real queue, with a clock and an engine that the test works
// by hand. The tests of cmd/sequester have the real engine.
type rig struct {
	*testing.T
	*Service
	options Options
	halt    func() error
	clock   atomic.Int64
	commits atomic.Int64
	logged  bytes.Buffer

	started  chan *turn
	verdicts sync.Map // by job: what the ledger has
	stopped  atomic.Pointer[error]
}

// turn is a job in the engine, which ends as the test says.
type turn struct {
	Task
	end chan func() (*Outcome, error)
}

func newRig(t *testing.T, adjust func(*config.Serve)) *rig {
	t.Parallel()
	r := &rig{T: t, started: make(chan *turn, 1000)}
	r.clock.Store(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC).Unix())
	state := t.TempDir()
	r.options = Options{
		Engine: handEngine{r}, State: home.State(state), Info: wire.Info{Key: "first"}, Conceal: Concealer(state),
		Logger: slog.New(slog.NewTextHandler(&r.logged, nil)), Now: func() time.Time { return time.Unix(r.clock.Load(), 0) },
		Serve: &config.Serve{
			Concurrency: 1, Queue: 100, QueuePerSubmitter: 100, MaxUpload: 100, Uploads: config.Uploads{Count: 10, Total: 1000, Expiry: time.Hour},
			Repositories: map[string]string{app: "/srv/app", lib: "/srv/lib"},
		},
	}
	if adjust != nil {
		adjust(r.options.Serve)
	}
	r.open()
	t.Cleanup(func() { _ = r.halt() })
	return r
}

func (r *rig) open() {
	r.Helper()
	s, err := Open(r.options)
	r.must(err)
	ctx, drain := context.WithCancel(r.Context())
	ended := make(chan error, 1)
	s.enter(serving)
	go func() { ended <- s.Run(ctx, nil) }()
	r.Service, r.halt = s, sync.OnceValue(func() error {
		drain()
		return errors.Join(<-ended, s.Close())
	})
}

// crash leaves the queue as it is at this moment.
func (r *rig) crash() {
	r.must(r.store.Close())
	_ = r.halt() // It could not record the ends of its jobs.
}

func (r *rig) pass(d time.Duration) { r.clock.Add(int64(d / time.Second)) }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wantError(err, kind error, text string) {
	r.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) || len(problem.Hints(err)) == 0 {
		r.Errorf("got %v with the hints %q, want %v with %q", err, problem.Hints(err), kind, text)
	}
}

func (r *rig) request() wire.Submit {
	return wire.Submit{Repository: app, Commit: fmt.Sprintf("%040x", r.commits.Add(1))}
}

func (r *rig) try(caller wire.Caller, request wire.Submit) error {
	_, _, err := r.Submit(r.Context(), caller, request, "")
	return err
}

func (r *rig) send(caller wire.Caller, request wire.Submit) string {
	r.Helper()
	job, _, err := r.Submit(r.Context(), caller, request, "")
	r.must(err)
	return job.ID
}

func (r *rig) queue(caller wire.Caller) string {
	r.Helper()
	return r.send(caller, r.request())
}

// next demands which job reaches the engine next.
func (r *rig) next(id string) *turn {
	r.Helper()
	select {
	case t := <-r.started:
		if id != "" && t.ID != id {
			r.Fatalf("job %s of %s started, want %s", t.ID, t.Submitter, id)
		}
		return t
	case <-time.After(time.Minute):
		r.Fatal("no job started")
		return nil
	}
}

func (r *rig) approve(t *turn, tokens int64) {
	r.Helper()
	t.end <- func() (*Outcome, error) { return r.approval(t.ID, tokens), nil }
	r.ends(t.ID, wire.Done)
}

func (r *rig) approval(id string, tokens int64) *Outcome {
	e := &evidence.Evidence{
		Format: evidence.Format, Job: id, Verdict: receipt.Approve, Authorizes: true, Attempt: 1,
		Spend: &broker.Spend{InputTokens: tokens - 1, OutputTokens: 1, Money: broker.Money(tokens * 10)},
	}
	encoded, err := e.Encode()
	err = errors.Join(err, os.MkdirAll(r.options.State.Job(id), 0o700),
		os.WriteFile(r.path(id, wire.EvidenceFile), encoded, 0o600), os.WriteFile(r.path(id, wire.ReceiptFile), []byte("receipt"), 0o600))
	if err != nil {
		r.Error(err)
	}
	o := &Outcome{Report: report.Report{Evidence: e}, Evidence: encoded, Receipt: []byte("receipt"), Diff: "diff"}
	r.verdicts.Store(id, o)
	return o
}

func (r *rig) ends(id string, state wire.State) (last wire.Job) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	jobs, err := r.Watch(ctx, owner, id)
	r.must(err)
	for job := range jobs {
		last = job
	}
	if last.State != state {
		r.Fatalf("want a job that is %s, got %+v %+v", state, last, last.Error)
	}
	return last
}

func (r *rig) wantState(id string, state wire.State) {
	r.Helper()
	if job, err := r.Get(owner, id); err != nil || job.State != state {
		r.Fatalf("job %s is %s (%v), want %s", id, job.State, err, state)
	}
}

func (r *rig) wantUsage(caller wire.Caller, want config.Allowance) {
	r.Helper()
	if got, err := r.store.Usage(caller.Name, r.now()); err != nil || got != want {
		r.Errorf("%s has used %+v (%v), want %+v", caller.Name, got, err, want)
	}
}

type handEngine struct{ *rig }

func (handEngine) Plan(request wire.Submit) (Plan, error) {
	switch request.Reviewer {
	case "", "model":
		return Plan{Reviewer: "model", Reservation: config.Allowance{Jobs: 1, Tokens: 100, Money: 1000}}, nil
	case "checks":
		return Plan{Reviewer: "checks", Reservation: config.Allowance{Jobs: 1}}, nil
	}
	return Plan{}, problem.Input("no such reviewer").Hint("name another")
}

func (handEngine) Inspect(_ context.Context, t Task) (Change, error) {
	if t.Request.Range != "" {
		return Change{}, problem.Input("unknown revision in %s", t.Folder).Hint("fetch it into %s", t.Folder)
	}
	return Change{Commit: t.Request.Commit, Base: t.Request.Base, Lineage: t.Request.Lineage}, nil
}

func (h handEngine) Run(ctx context.Context, task Task) (*Outcome, error) {
	t := &turn{task, make(chan func() (*Outcome, error))}
	h.started <- t
	select {
	case end := <-t.end:
		return end()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (h handEngine) Settle(id string) (*Outcome, error) {
	stored, _ := h.verdicts.Load(id)
	outcome, _ := stored.(*Outcome)
	return outcome, h.Err()
}

func (h handEngine) Err() error {
	if err := h.stopped.Load(); err != nil {
		return *err
	}
	return nil
}
