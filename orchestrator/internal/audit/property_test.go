package audit

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/probes"
)

// operator drives the real journal at random: jobs overlap, fail, are cancelled
// and asked again, and the process crashes.
type operator struct {
	t       *testing.T
	random  *rand.Rand
	state   home.State
	journal *journal.Journal
	running []*runningJob
	records []*journal.Record
}

type runningJob struct {
	*journal.Attempt
	e        *evidence.Evidence
	calls    int
	inFlight bool
	places   []int // of the submissions in the call in flight
}

func (o *operator) chance(oneIn int) bool { return o.random.IntN(oneIn) == 0 }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// honestLog returns the entries of so many random steps.
func honestLog(t *testing.T, seed uint64, steps int) (entries [][]byte) {
	o := &operator{t: t, random: rand.New(rand.NewPCG(seed, 0)), state: home.State(t.TempDir())}
	o.journal = must(journal.Open(t.Context(), o.state, nil))(t)
	for step := range steps {
		switch {
		case o.chance(80):
			must(0, o.journal.Close())(t)
			o.journal, o.running = must(journal.Open(t.Context(), o.state, nil))(t), nil
		case len(o.running) == 0 || len(o.running) < 3 && o.chance(4):
			o.begin(fmt.Sprint(step/25 + o.random.IntN(3)))
		case len(o.records) > 0 && o.chance(10):
			o.reuse(pick(o.random, o.records[max(0, len(o.records)-5):]...))
		default:
			o.advance(pick(o.random, o.running...))
		}
	}
	defer o.journal.Close()
	for e, err := range o.journal.Ledger().Entries(0) {
		entries = append(entries, bytes.Clone(must(e.Data, err)(t)))
	}
	return entries
}

func (o *operator) begin(content string) {
	variant := func(name string, n int) string { return fmt.Sprint(name, content, o.random.IntN(n)/(n-1)) }
	tree := objectID(variant("tree", 6))
	e := &evidence.Evidence{
		Format: evidence.Format, Job: journal.NewJobID(), Salt: journal.NewSalt(),
		Candidate: evidence.Candidate{
			Repository: pick(o.random, "ours", "ours", "theirs"), Commit: objectID(variant(tree, 2)), Tree: tree, Content: digest(content),
		},
		Lineage: evidence.Lineage{Name: pick(o.random, "one", "two")}, Packet: evidence.Packet{Digest: digest(tree)},
		Policy: evidence.Policy{Host: checksHost},
	}
	caps := journal.Caps{PerContent: 2, PerLineage: 1000, Faults: 30}
	if !o.chance(8) {
		e.Policy = evidence.Policy{Host: "builtin", Model: &evidence.ModelPolicy{}}
		// A stored verdict is asked for only by a process that has the ledger to itself.
		busy := slices.ContainsFunc(o.running, func(j *runningJob) bool { return j.e.Candidate.Content == digest(content) })
		if !busy && !o.chance(3) {
			if stored := must(o.journal.Stored(e))(o.t); stored != nil {
				o.records = append(o.records, stored)
				return
			}
		}
		if refusal := must(o.journal.Admit(e, caps))(o.t); refusal != nil {
			e.Fail(evidence.AttemptCap, refusal)
			o.conclude(e)
			return
		}
	}
	e.Sandbox = &evidence.Sandbox{Identity: journal.NewSalt(), Gone: true}
	e.Sandbox.Backend = "userns"
	for _, name := range probes.Required() {
		e.Probes = append(e.Probes, probes.Result{Name: name, Outcome: probes.Pass})
	}
	if o.chance(15) {
		e.Probes[0].Outcome = probes.Fail
		o.conclude(e)
		return
	}
	o.running = append(o.running, &runningJob{Attempt: must(o.journal.Reserve(e, caps))(o.t), e: e})
	if e.Checks = (&evidence.Checks{}); o.chance(12) {
		e.Checks.Findings = []evidence.Finding{{Finding: review.Finding{Severity: review.Blocker}}}
	}
}

func (o *operator) advance(j *runningJob) {
	switch {
	case j.inFlight && len(j.e.Submissions) == 0 && !o.chance(4), j.inFlight && o.chance(10):
		verdict := pick(o.random, approve, approve, approve, approve, approve, approve, revise, reject, "")
		submission := evidence.Submission{Verdict: verdict, Blocker: o.chance(15)}
		if verdict == "" {
			submission.Flaw = "it has no verdict"
		}
		j.places = append(j.places, must(j.RecordSubmission(submission))(o.t))
	case j.inFlight && o.chance(3):
		j.ExpectResult(evidence.Result{Decision: must(j.RecordDecision(evidence.Decision{}))(o.t)})
		must(0, j.RecordHook(evidence.Hook{Moment: review.Before}))(o.t)
	case j.inFlight:
		whole := !o.chance(8)
		call := evidence.Call{Number: j.calls, Stage: stageSettled, Outcome: "truncated", Output: whole || o.chance(2)}
		if whole {
			call.Outcome = answered
			for _, place := range j.places {
				j.Confirm(place, evidence.Coverage{})
			}
		}
		must(0, j.RecordCall(call))(o.t)
		j.inFlight, j.places = false, nil
	case j.e.Attempt > 0 && len(j.e.Submissions) == 0 && !o.chance(8):
		j.calls++
		j.inFlight = true
		must(0, j.RecordCall(evidence.Call{Number: j.calls, Stage: stageSent}))(o.t)
	default:
		if o.chance(5) {
			j.e.Fail(pick(o.random, evidence.Cancelled, evidence.ProviderFault, evidence.HostFailed), os.ErrClosed)
		}
		o.conclude(j.e)
		o.running = slices.DeleteFunc(o.running, func(other *runningJob) bool { return other == j })
	}
}

func (o *operator) conclude(e *evidence.Evidence) {
	o.records = append(o.records, must(o.journal.Conclude(e))(o.t))
}

// reuse may be refused, which leaves nothing in the log.
func (o *operator) reuse(record *journal.Record) {
	switch {
	case record.Evidence.Authorizes:
		_, _ = o.journal.Release(must(receipt.Verify(record.Receipt, o.journal.Ledger().Key()))(o.t), digest("build"), "owner")
	case o.chance(2):
		_ = o.journal.Grant(record.Evidence.Job, 1)
	default:
		must(0, os.RemoveAll(record.Dir))(o.t)
	}
}

// replayed judges entries afresh. With no limit, nothing reaches the database, so
// one scratch serves many replays.
func replayed(t testing.TB, s *scratch, limit int, entries [][]byte) *replay {
	clear(s.held)
	s.limit = limit
	p := newReplay(s, "")
	for _, data := range entries {
		must(0, p.take(data))(t)
	}
	return p
}

func TestWhatTheJournalWritesPasses(t *testing.T) {
	var all []byte
	for seed := range uint64(3) {
		entries := honestLog(t, seed, 500)
		held := replayed(t, newAuditor(t, Options{}).replay.scratch, math.MaxInt, entries)
		spilled := replayed(t, newAuditor(t, Options{}).replay.scratch, 1, entries)
		if held.totals.Violations > 0 || held.unknown != nil || held.totals != spilled.totals {
			t.Fatalf("seed %d: %+v\n%+v\n%+v", seed, held.violations, held.totals, spilled.totals)
		}
		if !reflect.DeepEqual(slices.Collect(held.list.show(t.Context(), 0)), slices.Collect(spilled.list.show(t.Context(), 0))) {
			t.Errorf("seed %d: the list depends on what was held in memory", seed)
		}
		all = append(all, slices.Concat(entries...)...)
	}
	for _, part := range []string{
		"/release/", "/grant/", "/repeat/", "/result/", "/hook/", "ending authorized", "ending abandoned", "ending fault",
		"reason interrupted", "reason attempt_cap", "reason probe_failed", "reason earlier_objection", "verdict checked",
	} {
		if !bytes.Contains(all, []byte(part)) {
			t.Errorf("no log had %q", part)
		}
	}
}

// expectation is what a change to an honest log must lead to. Some changes give
// another honest log, and only the rules could tell which.
type expectation int

const (
	either expectation = iota
	caught
	passes
)

// mutate changes a copy of a log at entry i, which is not its last.
func mutate(t *testing.T, random *rand.Rand, log [][]byte, i int) (changed [][]byte, what string, want expectation) {
	log = slices.Clone(log)
	e, next := must(entry.Parse(log[i]))(t), must(entry.Parse(log[i+1]))(t)
	kind := func(e entry.Entry) string { return strings.Split(e.Type(), "/")[1] }
	is := func(e entry.Entry, kinds string) bool { return slices.Contains(strings.Fields(kinds), kind(e)) }
	caughtIf := func(holds bool) expectation {
		if holds {
			return caught
		}
		return either
	}
	switch random.IntN(4) {
	case 0:
		lone := is(e, "probes") && is(next, "attempt") || is(e, "end release verdict") || is(e, "attempt") && !is(next, "end")
		call, _ := e.(*entry.Call)
		settles := call != nil && call.Stage == stageSent && slices.ContainsFunc(log, func(data []byte) bool {
			return bytes.Contains(data, fmt.Appendf(nil, "job %s\ncall %d\nstage settled", call.Job, call.Call))
		})
		return slices.Delete(log, i, i+1), "drop", caughtIf(lone || settles)
	case 1:
		if log = slices.Insert(log, i+1, log[i]); is(e, "grant repeat submission") {
			return log, "repeat", passes
		}
		return log, "repeat", caught
	case 2:
		log[i], log[i+1] = log[i+1], log[i]
		const steps = "call decision result hook submission"
		if is(e, steps) && is(next, steps) && e.(entry.Record).Header().Job != next.(entry.Record).Header().Job {
			return log, "swap", passes
		}
		return log, "swap", caughtIf(is(e, "probes end release") || is(next, "probes end release") && i+2 < len(log))
	}
	lines := strings.Split(string(log[i]), "\n")
	at := 1 + random.IntN(len(lines)-2)
	name, value, _ := strings.Cut(lines[at], " ")
	other := map[bool]string{true: "2", false: "1"}[value[0] == '1'] + value[1:]
	lines[at] = name + " " + other
	log[i] = []byte(strings.Join(lines, "\n"))
	switch {
	case slices.Contains([]string{"time", "detail", "backend", "moment"}, name):
		return log, "change " + name, passes
	case is(e, "verdict attempt"): // A refusal, and an attempt that is still open, are bound to nothing.
		return log, "change " + name, caughtIf(slices.Contains([]string{"job", "identity", "attempt", "round", "artifact"}, name))
	}
	return log, "change " + name, caughtIf(is(e, "decision hook submission release"))
}

// shopped is the promise that matters most, stated without the rules: is there an
// authorizing statement on content that a model had objected to?
func shopped(log [][]byte) bool {
	objected := map[string]bool{}
	for _, data := range log {
		switch parsed, _ := entry.Parse(data); e := parsed.(type) {
		case *entry.Submission:
			objected[e.Content] = objected[e.Content] || e.Objects() || e.Blocker
		case *entry.Verdict:
			if e.Authorizes && objected[e.Content] {
				return true
			}
		}
	}
	return false
}

func TestChangesToAnHonestLogAreCaught(t *testing.T) {
	honest, random := honestLog(t, 7, 150), rand.New(rand.NewPCG(7, 1))
	s := newAuditor(t, Options{}).replay.scratch
	seen := map[expectation]int{}
	for range 1500 {
		i := random.IntN(len(honest) - 1)
		log, what, want := mutate(t, random, honest, i)
		seen[want]++
		if p := replayed(t, s, math.MaxInt, log); want != either && (want == caught) != (p.totals.Violations > 0) {
			t.Fatalf("%s at entry %d gives %+v:\n%s", what, i, p.violations, honest[i])
		}
	}
	if seen[caught] < 500 || seen[passes] < 100 {
		t.Errorf("too few changes had a known outcome: %v", seen)
	}

	// Any objection, put in place of any answer, must not be followed by authority.
	tried := 0
	for i, data := range honest {
		log := slices.Clone(honest)
		if log[i] = bytes.Replace(data, []byte("blocker no"), []byte("blocker yes"), 1); !bytes.Equal(log[i], data) {
			broken := replayed(t, s, math.MaxInt, log).totals.Violations > 0
			if tried++; broken != shopped(log) {
				t.Errorf("with a blocker in entry %d, a rule is broken: %t", i, broken)
			}
		}
	}
	if tried == 0 {
		t.Error("the log has no submission")
	}
}
