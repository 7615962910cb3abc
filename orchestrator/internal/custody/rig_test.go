package custody

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/audit"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/probes"
)

var (
	alpha, beta = "U" + strings.Repeat("A", 55), "U" + strings.Repeat("B", 55)
	caps        = journal.Caps{PerContent: 3, PerLineage: 1 << 20, Faults: 30}

	byModel    = evidence.Policy{Format: evidence.PolicyFormat, Host: "builtin", Model: &evidence.ModelPolicy{Name: "one"}}
	otherModel = evidence.Policy{Format: evidence.PolicyFormat, Host: "builtin", Model: &evidence.ModelPolicy{Name: "other"}}
	byChecks   = evidence.Policy{Format: evidence.PolicyFormat, Host: "checks"}
	byPanel    = evidence.Policy{Format: evidence.PolicyFormat, Host: "panel", Panel: &evidence.PanelPolicy{Quorum: 1, Members: []evidence.Policy{byModel, otherModel}}}
)

func tested(p evidence.Policy) evidence.Policy {
	p.Test = &evidence.TestPolicy{Runtime: "sha256:" + strings.Repeat("c", 64)}
	return p
}

// board counts what the queue is asked.
type board struct{ posted, withdrawn atomic.Int32 }

func (b *board) Post(context.Context, string, string) error {
	b.posted.Add(1)
	return nil
}

func (b *board) Withdraw(context.Context, string, string) error {
	b.withdrawn.Add(1)
	return nil
}

// rig is a desk on a real ledger, which is audited when the test ends.
type rig struct {
	testing.TB
	*Desk
	board    *board
	journal  *journal.Journal
	draining chan struct{}
}

// newRig's leases never run out by themselves.
func newRig(t testing.TB) *rig { return newRigWith(t, time.Hour, time.Hour) }

func newRigWith(t testing.TB, lease, wait time.Duration) *rig {
	j, err := journal.Open(t.Context(), home.State(t.TempDir()), nil)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{TB: t, board: &board{}, journal: j, draining: make(chan struct{})}
	r.Desk = NewDesk(DeskOptions{Board: r.board, Journal: j, Lease: lease, Wait: wait, Draining: r.draining, Logger: slog.New(slog.DiscardHandler)})
	scratch := t.TempDir()
	t.Cleanup(func() {
		defer j.Close()
		r.audit(scratch)
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) audit(dir string) {
	auditor, err := audit.New(context.Background(), audit.Options{Dir: dir})
	r.must(err)
	defer auditor.Close()
	trust, err := receipt.ParseTrust(r.journal.Ledger().Key())
	r.must(err)
	report, err := auditor.Check(context.Background(), r.journal.Ledger(), trust)
	r.must(err)
	if report.Outcome != audit.Passed {
		r.Errorf("the audit found %+v", report.Violations)
	}
}

func (r *rig) entries() uint64 { return r.journal.Ledger().Size() }

func (r *rig) line(key string) Line {
	return func(_ context.Context, request []byte) ([]byte, error) { return r.Answer("w", key, request), nil }
}

// delegated is a job that is at the desk.
type delegated struct {
	*rig
	*docket
	cancel context.CancelCauseFunc
	ended  chan error
}

func evidenceOf(policy evidence.Policy) *evidence.Evidence {
	content := evidence.Digest([]byte(rand.Text()))
	e := &evidence.Evidence{
		Format: evidence.Format, Job: journal.NewJobID(), Salt: journal.NewSalt(), Policy: policy, Packet: evidence.Packet{Digest: content},
		Candidate: evidence.Candidate{Commit: content[:40], Tree: content[:40], Content: content},
	}
	if policy.Panel != nil {
		for _, member := range policy.Panel.Members {
			e.AddMember(member.Model.Name, journal.NewJobID(), journal.NewSalt(), member)
		}
	}
	return e
}

func (r *rig) delegate(policy evidence.Policy) *delegated { return r.delegateAgain(evidenceOf(policy)) }

func (r *rig) delegateAgain(e *evidence.Evidence) *delegated {
	terms := config.Terms{Policy: e.Policy, Limits: isolation.Limits{Time: time.Hour}, Models: make([]config.ModelTerms, len(e.Policy.Reviewers()))}
	ctx, cancel := context.WithCancelCause(context.Background())
	d, id := &delegated{rig: r, cancel: cancel, ended: make(chan error, 1)}, e.Job
	go func() {
		d.ended <- r.Delegate(ctx, Job{Evidence: e, Terms: terms, Caps: caps, Progress: func(string) {}})
	}()
	for d.docket == nil && len(d.ended) == 0 {
		time.Sleep(50 * time.Microsecond)
		d.docket = r.find(id)
	}
	if d.docket == nil {
		d.docket = &docket{Job: Job{Evidence: e}}
	}
	return d
}

func (d *delegated) claimAs(key string) *Hold {
	d.Helper()
	h, err := d.line(key).Claim(d.Context(), d.lane, d.id, "v1")
	d.must(err)
	return h
}

// expire has the desk find that the holder has been silent for a lease.
func (d *delegated) expire() {
	d.locked(func() {
		if d.hold != nil {
			d.hold.expires = time.Time{}
		}
		d.checkClock()
	})
}

// conclude demands a verdict and exactly these reasons.
func (d *delegated) conclude(verdict receipt.Verdict, reasons ...evidence.Code) *evidence.Evidence {
	d.Helper()
	d.must(<-d.ended)
	record, err := d.journal.Conclude(d.Evidence)
	d.must(err)
	e := record.Evidence
	same := e.Verdict == verdict && len(e.Reasons) == len(reasons)
	for _, code := range reasons {
		same = same && e.Has(code)
	}
	if !same {
		d.Fatalf("got %s for %v, want %s for %v", e.Verdict, e.Reasons, verdict, reasons)
	}
	return e
}

// send is a step that no Hold has made.
func (d *delegated) send(key string, s step) answer {
	s.Job = d.id
	encoded, err := json.Marshal(request{Format: format, Step: &s})
	d.must(err)
	var a answer
	d.must(json.Unmarshal(d.Answer("w", key, encoded), &a))
	return a
}

// proven returns a worker's own evidence, once its sandboxes are probed.
func proven(policy evidence.Policy) *evidence.Evidence {
	e := evidenceOf(policy)
	sandbox := func() (*evidence.Sandbox, []probes.Result) {
		var passed []probes.Result
		for _, name := range probes.Required() {
			passed = append(passed, probes.Result{Name: name, Outcome: probes.Pass})
		}
		return &evidence.Sandbox{Identity: rand.Text(), Info: isolation.Info{Backend: "userns"}}, passed
	}
	for _, seat := range seatsOf(e) {
		seat.Sandbox, seat.Probes = sandbox()
	}
	if policy.Test != nil {
		e.Test = &evidence.Test{}
		e.Test.Sandbox, e.Test.Probes = sandbox()
	}
	return e
}

func tornDown(e *evidence.Evidence) *evidence.Evidence {
	e.Checks = &evidence.Checks{}
	for _, seat := range seatsOf(e) {
		seat.Sandbox.Gone = true
	}
	if e.Test != nil {
		e.Test.Sandbox.Gone = true
	}
	return e
}

func sent(number int) evidence.Call { return evidence.Call{Number: number, Stage: "sent"} }

func answered(number int) evidence.Call {
	return evidence.Call{Number: number, Stage: "settled", Outcome: "answered", Output: true}
}

// say is one call in which the model submits a verdict.
func say(a *Attempt, verdict receipt.Verdict) error {
	if err := a.RecordCall(sent(1)); err != nil {
		return err
	}
	place, err := a.RecordSubmission(evidence.Submission{Verdict: verdict})
	if err != nil {
		return err
	}
	a.Confirm(place, evidence.Coverage{Pages: 1})
	return a.RecordCall(answered(1))
}

// reserve returns the worker's evidence, and the recorders.
func (d *delegated) reserveWith(h *Hold) (*evidence.Evidence, []*Attempt) {
	d.Helper()
	own := proven(d.Terms.Policy)
	attempts, err := h.Reserve(own)
	d.must(err)
	return own, attempts
}
