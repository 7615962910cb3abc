package custody

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

func TestWorkerIsNamedAndEachRequestMayComeTwice(t *testing.T) {
	r := newRig(t)
	d := r.delegate(byModel)
	var twice Line = func(ctx context.Context, request []byte) ([]byte, error) {
		first, _ := r.line(alpha)(ctx, request)
		size := r.entries()
		if r.Answer("w", alpha, request); r.entries() != size {
			t.Errorf("a copy was recorded: %s", request)
		}
		return first, nil
	}
	h, err := twice.Claim(t.Context(), d.lane, d.id, "v1")
	r.must(err)
	if r.entries() != 1 {
		t.Fatal("the order came before its entry")
	}
	own, attempts := d.reserveWith(h)
	r.must(say(attempts[0], receipt.Approve))
	r.must(h.Finish(tornDown(own)))

	e := d.conclude(receipt.Approve)
	if *e.Worker != (evidence.Worker{Name: "w", Key: alpha, Generation: 1, Version: "v1"}) || !e.Authorizes || len(e.Calls) != 2 {
		t.Errorf("got %+v with %+v", e, e.Worker)
	}
}

func TestOnlyTheHolderOfAGenerationCanWrite(t *testing.T) {
	r := newRig(t)
	d := r.delegate(byModel)
	old := d.claimAs(alpha)
	for _, key := range []string{alpha, beta} {
		if _, err := r.line(key).Claim(t.Context(), d.lane, d.id, ""); !errors.Is(err, ErrBusy) {
			t.Errorf("a second claim got %v", err)
		}
	}
	if _, err := r.line(beta).Claim(t.Context(), "another-lane", d.id, ""); !errors.Is(err, ErrGone) {
		t.Errorf("a claim in another lane got %v", err)
	}

	d.expire()
	current := d.claimAs(alpha)
	size, proof := r.entries(), reportOf(proven(byModel))
	for _, intruder := range []struct {
		key        string
		generation int
	}{{beta, 2}, {beta, 1}, {alpha, 1}, {alpha, 3}} {
		if a := d.send(intruder.key, step{Generation: intruder.generation, Number: 1, Reserve: proof}); a.Refusal == "" || r.entries() != size {
			t.Errorf("%+v could write", intruder)
		}
	}
	if _, err := old.Reserve(proven(byModel)); !errors.Is(err, evidence.ErrInterrupted) || old.Context().Err() == nil {
		t.Errorf("the fenced worker got %v, and goes on", err)
	}

	own, attempts := d.reserveWith(current)
	r.must(say(attempts[0], receipt.Approve))
	r.must(current.Finish(tornDown(own)))
	if e := d.conclude(receipt.Approve); e.Worker.Generation != 2 || e.Attempt != 1 {
		t.Errorf("attempt %d by %+v", e.Attempt, e.Worker)
	}
}

func TestOldStepIsNotTakenAgain(t *testing.T) {
	r := newRig(t)
	d := r.delegate(byModel)
	h := d.claimAs(alpha)
	own, attempts := d.reserveWith(h)
	r.must(say(attempts[0], receipt.Approve))
	size := r.entries()
	for _, number := range []int{0, 2, 99} {
		if a := d.send(alpha, step{Generation: 1, Number: number, Decision: &evidence.Decision{}}); a.Refusal == "" || r.entries() != size {
			t.Errorf("step %d was taken", number)
		}
	}
	r.must(h.Finish(tornDown(own)))
	d.conclude(receipt.Approve)
}

func TestAttemptEndsWithItsWorkerAndGoesToNoOther(t *testing.T) {
	for name, policy := range map[string]evidence.Policy{"one model": byModel, "a panel": byPanel} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			d := r.delegate(policy)
			h := d.claimAs(alpha)
			_, attempts := d.reserveWith(h)
			last := attempts[len(attempts)-1]
			r.must(last.RecordCall(sent(1)))
			d.locked(func() { d.hold.expires = time.Time{} }) // No tick has noticed yet.

			size := r.entries()
			if _, err := last.RecordSubmission(evidence.Submission{Verdict: receipt.Approve}); err == nil || r.entries() != size {
				t.Error("a step was taken after the lease's end")
			}
			if _, err := r.line(beta).Claim(t.Context(), d.lane, d.id, ""); !errors.Is(err, ErrGone) {
				t.Errorf("a second worker got %v", err)
			}
			if e := d.conclude(receipt.Incomplete, evidence.Interrupted); !e.Lost() || r.board.withdrawn.Load() != 1 {
				t.Errorf("it is not lost, or its ticket stays: %+v", e)
			}
		})
	}
}

func TestWhatAModelSaidOutlastsItsWorker(t *testing.T) {
	r := newRig(t)
	for verdict, want := range map[receipt.Verdict][]evidence.Code{
		receipt.Reject: {evidence.Interrupted, evidence.NotApproved}, receipt.Approve: {evidence.Interrupted, evidence.BadAnswer},
	} {
		d := r.delegate(byModel)
		_, attempts := d.reserveWith(d.claimAs(alpha))
		r.must(say(attempts[0], verdict))
		d.expire()
		if verdict == receipt.Approve {
			verdict = receipt.Incomplete
		}
		if d.conclude(verdict, want...).Lost() {
			t.Errorf("a job that ends as %s would run again", verdict)
		}
	}
}

func TestWorkerThatIsCutOffStopsByItself(t *testing.T) {
	r := newRig(t)
	d := r.delegate(byModel)
	h := d.claimAs(alpha)
	_, attempts := d.reserveWith(h)
	h.line = func(ctx context.Context, _ []byte) ([]byte, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	h.Lease, h.expires = 10*time.Millisecond, time.Now().Add(10*time.Millisecond)
	h.Keep(func() { t.Error("it renewed its ticket") })

	h.line = r.line(alpha)
	if err := attempts[0].RecordCall(sent(1)); err == nil || !errors.Is(context.Cause(h.Context()), evidence.ErrInterrupted) {
		t.Errorf("its gate opened again: %v", err)
	}
	d.expire()
	d.conclude(receipt.Incomplete, evidence.Interrupted)
}

func TestAcknowledgementIsVoidAfterTheLease(t *testing.T) {
	r := newRig(t)
	d := r.delegate(byModel)
	h := d.claimAs(alpha)
	_, attempts := d.reserveWith(h)
	h.Lease = time.Millisecond
	h.line = func(ctx context.Context, request []byte) ([]byte, error) {
		defer time.Sleep(2 * h.Lease) // as if frozen with the answer in hand
		return r.line(alpha)(ctx, request)
	}
	if err := attempts[0].RecordCall(sent(1)); err == nil {
		t.Error("the call would leave")
	}
	d.expire()
	d.conclude(receipt.Incomplete, evidence.Interrupted)
}

func TestSilentWorkerIsFoundByTheClock(t *testing.T) {
	d := newRigWith(t, 20*time.Millisecond, time.Hour).delegate(byModel)
	for range maxHandovers {
		for {
			if _, err := d.line(alpha).Claim(t.Context(), d.lane, d.id, ""); err == nil {
				break
			}
			time.Sleep(time.Millisecond)
		}
	}
	if e := d.conclude(receipt.Incomplete, evidence.NoWorker); e.Attempt != 0 || e.Worker.Generation != maxHandovers {
		t.Errorf("attempt %d by %+v", e.Attempt, e.Worker)
	}
}

func TestJobThatNobodyTakesIsPostedAgainAndThenRefused(t *testing.T) {
	r := newRigWith(t, time.Millisecond, time.Hour)
	d := r.delegate(byModel)
	for r.board.posted.Load() < 3 {
		time.Sleep(time.Millisecond)
	}
	d.locked(func() { d.waitEnds = time.Time{} })
	if e := d.conclude(receipt.Incomplete, evidence.NoWorker); e.Attempt != 0 || e.Lost() {
		t.Errorf("got %+v", e)
	}
}

func TestCancelReachesTheWorkerAndCannotBeOutlasted(t *testing.T) {
	r := newRig(t)
	d := r.delegate(byModel)
	h := d.claimAs(alpha)
	_, attempts := d.reserveWith(h)
	r.must(attempts[0].RecordCall(sent(1)))
	r.must(attempts[0].RecordCall(answered(1)))
	d.cancel(nil)
	for h.Context().Err() == nil {
		_, err := h.take(step{})
		r.must(err)
	}
	if errors.Is(context.Cause(h.Context()), evidence.ErrInterrupted) {
		t.Error("the worker takes it for an interruption")
	}
	d.locked(func() {
		if d.hold.ends.After(time.Now().Add(h.Lease / 2)) {
			t.Error("the worker may hold on")
		}
		d.hold.ends = time.Time{}
		d.checkClock()
	})
	if d.conclude(receipt.Incomplete, evidence.Cancelled, evidence.Interrupted).Lost() {
		t.Error("a cancelled job would run again")
	}

	waiting := r.delegate(byModel)
	waiting.cancel(nil)
	waiting.conclude(receipt.Incomplete, evidence.Cancelled)
}

func TestGenerationsGoOnAfterADrainAndNameNoFormerWorker(t *testing.T) {
	r := newRig(t)
	e := evidenceOf(byChecks)
	first := r.delegateAgain(e)
	first.claimAs(alpha)
	first.cancel(evidence.ErrInterrupted)
	if err := <-first.ended; !errors.Is(err, evidence.ErrInterrupted) {
		t.Fatalf("the job does not go back: %v", err)
	}

	second := r.delegateAgain(e)
	if h := second.claimAs(beta); h.Generation != 2 || h.Release("no key") != nil {
		t.Errorf("generation %d", h.Generation)
	}
	close(r.draining)
	if err := <-second.ended; !errors.Is(err, evidence.ErrInterrupted) {
		t.Fatalf("the job does not go back: %v", err)
	}

	own := proven(byChecks)
	e.Sandbox, e.Probes = own.Sandbox, own.Probes
	_, err := r.journal.Reserve(e, caps)
	r.must(err)
	var last entry.Custody
	for stored, err := range r.journal.Ledger().Entries(0) {
		r.must(err)
		if parsed, _ := entry.Parse(stored.Data); parsed.Type() == last.Type() {
			last = *parsed.(*entry.Custody)
		}
	}
	if last.Worker != "" || last.Generation != 3 {
		t.Errorf("the daemon's own attempt belongs to %+v", last)
	}
}

func TestHoldOutlastsAnOutageOfAlmostALease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lease = 30 * time.Second
		delays, renewed := []time.Duration{26500 * time.Millisecond, time.Second, time.Second, lease}, 0
		slow := func(ctx context.Context, _ []byte) ([]byte, error) {
			select {
			case <-time.After(delays[renewed]):
				return []byte("{}"), nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		if newHold(slow, "job", Order{Lease: lease}, time.Now()).Keep(func() { renewed++ }); renewed != 3 {
			t.Errorf("it was lost after %d beats", renewed)
		}
	})
}

func TestWorkerOfAnotherVersionIsToldAndDropsNoTicket(t *testing.T) {
	r := newRig(t)
	var later Line = func(ctx context.Context, request []byte) ([]byte, error) {
		return r.line(alpha)(ctx, bytes.Replace(request, []byte(format), []byte("sequester/worker/v2"), 1))
	}
	if _, err := later.Greet(t.Context(), Hello{}); err == nil || !strings.Contains(err.Error(), "run the same version") {
		t.Errorf("its greeting got %v", err)
	}
	if _, err := later.Claim(t.Context(), "lane", "job", ""); !errors.Is(err, ErrBusy) {
		t.Errorf("its claim got %v", err)
	}
}
