package custody

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/probes"
)

func TestNoAttemptWithoutProof(t *testing.T) {
	r := newRig(t)
	first := r.delegate(byChecks)
	used, _ := first.reserveWith(first.claimAs(alpha))
	first.expire()
	first.conclude(receipt.Incomplete, evidence.Interrupted, evidence.NoModel)

	for name, spoil := range map[string]func(*report){
		"a failed probe":          func(r *report) { r.Seats[0].Probes[0].Outcome = probes.Fail },
		"a member's silent probe": func(r *report) { r.Seats[2].Probes = r.Seats[2].Probes[1:] },
		"the tests' gap":          func(r *report) { r.Test.Probes[0].Outcome = probes.Gap },
		"no sandbox for the test": func(r *report) { r.Test = nil },
		"a missing seat":          func(r *report) { r.Seats = r.Seats[:2] },
		"one sandbox for two":     func(r *report) { r.Seats[1].Sandbox = r.Seats[2].Sandbox },
		"a used identity":         func(r *report) { r.Seats[1].Sandbox = used.Sandbox },
		"a line in a name":        func(r *report) { r.Seats[0].Sandbox.Backend = "userns\nprobe files FAIL" },
		"a line in a probe": func(r *report) {
			r.Seats[0].Probes = append(r.Seats[0].Probes, probes.Result{Name: "x FAIL\nprobe y", Outcome: probes.Pass})
		},
		"another runtime": func(r *report) { r.Seats[2].Host.Runtime = "sha256:" + strings.Repeat("e", 64) },
		"nothing":         nil,
	} {
		d := r.delegate(tested(byPanel))
		pinned := "sha256:" + strings.Repeat("d", 64)
		d.locked(func() { d.Terms.Models[1].Runtime = pinned })
		d.claimAs(alpha)
		proof, size := reportOf(proven(d.Terms.Policy)), r.entries()
		if proof.Seats[2].Host = (&evidence.Host{Runtime: pinned}); spoil != nil {
			spoil(proof)
		}
		a := d.send(alpha, step{Generation: 1, Number: 1, Reserve: proof})
		if refused := a.Refusal != "" && r.entries() == size; refused != (spoil != nil) {
			t.Errorf("%s: %+v", name, a)
		}
		d.cancel(nil)
		d.expire()
		r.must(<-d.ended)
		_, err := r.journal.Conclude(d.Evidence)
		r.must(err)
	}
}

func TestLastWordCannotMakeAnApproval(t *testing.T) {
	r := newRig(t)
	whole := []*evidence.Coverage{{Pages: 1}}
	for name, c := range map[string]struct {
		steps []step
		told  account
	}{
		"an answer that was never recorded": {told: account{Coverage: whole}},
		"an answer in a call that is in flight": {
			steps: []step{{Call: &call{Call: sent(1)}}, {Submission: &evidence.Submission{Verdict: receipt.Approve}}}, told: account{Coverage: whole},
		},
		"an answer in a call that failed": {steps: []step{
			{Call: &call{Call: sent(1)}}, {Submission: &evidence.Submission{Verdict: receipt.Approve}},
			{Call: &call{Call: evidence.Call{Number: 1, Stage: "settled", Outcome: "truncated"}}},
		}, told: account{Coverage: whole}},
		"a cancel that nobody asked for": {told: account{Reasons: []evidence.Reason{{Code: evidence.Cancelled}}}},
		"a refund":                       {told: account{Spend: &broker.Spend{InputTokens: -1}}},
	} {
		d := r.delegate(byModel)
		own, _ := d.reserveWith(d.claimAs(alpha))
		last := reportOf(tornDown(own))
		last.Seats[0].Coverage, last.Seats[0].Reasons, last.Seats[0].Spend = c.told.Coverage, c.told.Reasons, c.told.Spend
		for i, s := range append(c.steps, step{Finish: last}) {
			s.Generation, s.Number = 1, i+2
			if a := d.send(alpha, s); (a.Refusal != "") != (s.Finish != nil) {
				t.Errorf("%s: step %d got %+v", name, i, a)
			}
		}
		r.must(<-d.ended)
		if record, err := r.journal.Conclude(d.Evidence); err != nil || record.Evidence.Verdict != receipt.Incomplete {
			t.Errorf("%s: %+v, %v", name, record, err)
		}
	}
}

func TestWhatAWorkerLeavesOutIsNotTakenAsDone(t *testing.T) {
	r := newRig(t)
	for want, spoil := range map[evidence.Code]func(*account){
		evidence.TeardownFailed: func(a *account) { a.Sandbox.Identity = "another" },
		evidence.BadAnswer:      func(a *account) { a.Coverage = nil },
	} {
		d := r.delegate(byModel)
		h := d.claimAs(alpha)
		own, attempts := d.reserveWith(h)
		r.must(attempts[0].RecordCall(sent(1)))
		_, err := attempts[0].RecordSubmission(evidence.Submission{Verdict: receipt.Approve, Coverage: &evidence.Coverage{Pages: 1}})
		r.must(errors.Join(err, attempts[0].RecordCall(answered(1))))
		last := reportOf(tornDown(own))
		spoil(&last.Seats[0])
		_, err = h.take(step{Finish: last})
		r.must(err)
		d.conclude(receipt.Incomplete, want)
	}
}

func TestWorkerThatOverstepsLosesItsHold(t *testing.T) {
	r := newRig(t)
	for want, overstep := range map[string]func(*delegated) step{
		"a second attempt": func(*delegated) step { return step{Reserve: reportOf(proven(byChecks))} },
		"sent too much": func(d *delegated) step {
			d.locked(func() { d.hold.bytes = maxHoldBytes })
			return step{}
		},
		"did not end the job in time": func(d *delegated) step {
			d.locked(func() { d.hold.ends = time.Time{} })
			return step{}
		},
	} {
		d := r.delegate(byChecks)
		h := d.claimAs(alpha)
		d.reserveWith(h)
		if _, err := h.take(overstep(d)); err == nil {
			t.Fatalf("%s: the step was taken", want)
		}
		if e := d.conclude(receipt.Incomplete, evidence.Interrupted, evidence.NoModel); !strings.Contains(e.Reasons[0].Message, want) {
			t.Errorf("got %v, want %s", e.Reasons, want)
		}
	}
}

func TestJobThatAWorkerEndsForNoReasonGoesToAnother(t *testing.T) {
	d := newRig(t).delegate(byChecks)
	if err := d.claimAs(alpha).Finish(tornDown(proven(byChecks))); err == nil {
		t.Fatal("it ended with no attempt")
	}
	h := d.claimAs(beta)
	own, _ := d.reserveWith(h)
	d.must(h.Finish(tornDown(own)))
	d.conclude(receipt.Checked, evidence.NoModel)
}

func TestWorkersTextIsKeptToAShortLine(t *testing.T) {
	d, text := newRig(t).delegate(byChecks), "\x1b[2J\n"+strings.Repeat("x", 10*maxLineBytes)
	var shown []string
	d.locked(func() { d.Progress = func(step string) { shown = append(shown, step) } })
	for range maxHandovers {
		h, err := d.line(alpha).Claim(t.Context(), d.lane, d.id, text)
		d.must(err)
		h.Progress(text)
		d.must(h.Release(text))
	}
	e := d.conclude(receipt.Incomplete, evidence.NoWorker, evidence.NoModel)
	for _, line := range append(shown, e.Worker.Version, e.Reasons[0].Message) {
		if strings.ContainsAny(line, "\x1b\n") || len(line) > 2*maxLineBytes {
			t.Errorf("a submitter would see %.40q", line)
		}
	}
}

// anyStep is mostly well formed, so that a job gets far.
func anyStep(random *rand.Rand, own *evidence.Evidence) step {
	pick := func(usual string, others ...string) string {
		if random.IntN(12) > 0 {
			return usual
		}
		return others[random.IntN(len(others))]
	}
	word := func(usual string) string {
		return pick(usual, "", "none", "a b", "a\nb", "answered", "settled", "sent")
	}
	s := step{Seat: len(own.Members()) - random.IntN(max(len(own.Members()), 1))}
	if random.IntN(20) == 0 {
		s.Seat = random.IntN(5) - 1
	}
	switch random.IntN(9) {
	case 0:
		s.Test = &evidence.TestResult{Outcome: evidence.TestOutcome(word(pick("passed", "failed", "unfinished")))}
	case 1, 2:
		s.Call = &call{Call: evidence.Call{Number: 1 + random.IntN(2), Stage: word("sent"), Outcome: word(""), Output: random.IntN(20) == 0}}
		for range random.IntN(5) / 3 {
			s.Call.Results = append(s.Call.Results, evidence.Result{Decision: random.IntN(3)})
		}
	case 3, 4:
		s.Call = &call{Call: evidence.Call{Number: 1 + random.IntN(2), Stage: word("settled"), Outcome: word("answered"), Output: true}}
	case 5:
		s.Decision = &evidence.Decision{}
	case 6:
		s.Hook = &evidence.Hook{Moment: "start"}
		if random.IntN(5) == 0 {
			s.Hook.Moment = "a\nb"
		}
	case 7:
		s.Submission = &evidence.Submission{
			Verdict: receipt.Verdict(word(pick("approve", "revise", "reject", "checked"))), Blocker: random.IntN(10) == 0, Coverage: &evidence.Coverage{},
		}
	case 8:
		s.Finish = reportOf(tornDown(own))
		for i := range s.Finish.Seats {
			a := &s.Finish.Seats[i]
			for range random.IntN(2) {
				a.Coverage = append(a.Coverage, &evidence.Coverage{})
			}
			if code := pick("", "interrupted", "cancelled", "test_failed", "test_unfinished", "host_failed", "too_large", "terminal_attached", "a\nb"); code != "" {
				a.Reasons = []evidence.Reason{{Code: evidence.Code(code)}}
			}
		}
	}
	return s
}

// The rig's audit is the judge.
func TestWhateverAWorkerSendsTheLedgerPassesItsAudit(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(9, 9))
	policies := []evidence.Policy{byModel, byModel, byModel, byChecks, byPanel, tested(byModel), tested(byChecks), tested(byPanel)}
	verdicts := map[receipt.Verdict]int{}
	for range 250 {
		d := r.delegate(policies[random.IntN(len(policies))])
		h, own := d.claimAs(alpha), proven(d.Terms.Policy)
		var err error
		if random.IntN(10) > 0 {
			var attempts []*Attempt
			own, attempts = d.reserveWith(h)
			if own.Test == nil && own.Policy.ByModel() && random.IntN(2) == 0 {
				r.must(say(attempts[len(attempts)-1], []receipt.Verdict{receipt.Approve, receipt.Reject}[random.IntN(2)]))
			}
		}
		for err == nil {
			_, err = h.take(anyStep(random, own))
		}
		d.cancel(nil)
		r.must(<-d.ended)
		record, err := r.journal.Conclude(d.Evidence)
		r.must(err)
		verdicts[record.Evidence.Verdict]++
	}
	if len(verdicts) < 4 {
		t.Errorf("the jobs did not get far: %v", verdicts)
	}
}

func FuzzDesk(f *testing.F) {
	for _, s := range []step{{Call: &call{Call: sent(2)}}, {Submission: &evidence.Submission{Verdict: receipt.Reject}}, {Finish: reportOf(proven(byModel))}, {}} {
		seed, _ := json.Marshal(s)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRig(t)
		d := r.delegate(byModel)
		h := d.claimAs(alpha)
		_, attempts := d.reserveWith(h)
		r.must(say(attempts[0], receipt.Approve))
		r.Answer("w", beta, data)
		if s := (step{}); json.Unmarshal(data, &s) == nil {
			_, _ = h.take(s)
		}
		d.expire()
		r.must(<-d.ended)
		_, err := r.journal.Conclude(d.Evidence)
		r.must(err)
	})
}

// An open attempt's outline is written again with each answer, and by whoever closes it after
// a crash. If it could outgrow a batch, the ledger would never open again.
func TestWorkerCannotSwellAnOpenAttempt(t *testing.T) {
	r := newRig(t)
	d := r.delegate(byModel)
	own := proven(byModel)
	own.Probes[0].Detail = strings.Repeat("x", maxProofBytes)
	if _, err := d.claimAs(alpha).Reserve(own); err == nil {
		t.Fatal("a huge proof was taken")
	}
	d.cancel(nil)
	d.conclude(receipt.Incomplete, evidence.Cancelled)

	for _, c := range []struct {
		answer evidence.Submission
		taken  int
	}{
		{evidence.Submission{InputSHA256: evidence.Digest(nil)}, maxSubmissions},
		{evidence.Submission{InputSHA256: evidence.Digest(nil) + "0"}, 0},
		{evidence.Submission{Findings: []evidence.Finding{{Finding: review.Finding{Severity: review.Note, Rule: "a\nb"}}}}, 0},
	} {
		d := r.delegate(byModel)
		_, attempts := d.reserveWith(d.claimAs(alpha))
		r.must(attempts[0].RecordCall(sent(1)))
		for range maxSubmissions + 1 {
			_, _ = attempts[0].RecordSubmission(c.answer)
		}
		d.expire()
		r.must(<-d.ended)
		record, err := r.journal.Conclude(d.Evidence)
		r.must(err)
		if taken := len(record.Evidence.Submissions); taken != c.taken {
			t.Errorf("%d were taken of %+v", taken, c.answer)
		}
	}
}
