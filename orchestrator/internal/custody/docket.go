package custody

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

const (
	// maxHandovers keeps a job that no worker can prepare from going round for ever.
	maxHandovers = 5
	// timeToPrepare is what a hold has beyond its sandbox's own time.
	timeToPrepare = 15 * time.Minute
)

// docket is one job at the desk: who holds it, and until when.
type docket struct {
	Job
	desk     *Desk
	id, lane string
	log      *slog.Logger
	// holder is the key of the worker that holds it, for those who must not wait for mu.
	holder atomic.Pointer[string]
	// closed is closed with the docket. The rest, and the evidence, are then Delegate's.
	closed chan struct{}

	mu        sync.Mutex
	hold      *hold // nil while it waits
	handovers int
	waitEnds  time.Time
	stop      stop
	finished  bool // by its worker, who removes the ticket
	failure   error
}

// hold is one generation of a job.
type hold struct {
	worker evidence.Worker
	nonce  string // of its claim
	// expires is renewed by each step, but never beyond ends.
	expires, ends time.Time
	// steps counts those taken, bytes their sizes, and last is the answer to the last.
	steps, bytes int
	last         answer
	// seats is nil until the attempt is reserved.
	seats []*seat
}

func newDocket(d *Desk, job Job) *docket {
	j := &docket{
		Job: job, desk: d, id: job.Evidence.Job, lane: job.Terms.ID(),
		log: d.options.Logger.With("job", job.Evidence.Job), closed: make(chan struct{}),
	}
	j.await()
	return j
}

// locked does nothing once the docket is closed.
func (j *docket) locked(do func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.isOpen() {
		do()
	}
}

func (j *docket) isOpen() bool {
	select {
	case <-j.closed:
		return false
	default:
		return true
	}
}

func (j *docket) close(failure error) {
	j.hold, j.failure = nil, failure
	close(j.closed)
}

func (j *docket) await() {
	j.hold, j.Evidence.Worker, j.waitEnds = nil, nil, time.Now().Add(j.desk.options.Wait)
	j.holder.Store(nil)
	j.Progress("waiting for a worker that takes " + j.Terms.Name())
}

func (j *docket) reserved() bool { return j.hold != nil && j.hold.seats != nil }

// checkClock comes before every request too, so that no lease is renewed after its end.
func (j *docket) checkClock() {
	now := time.Now()
	switch h := j.hold; {
	case h != nil && now.After(h.ends):
		j.lose("did not end the job in time")
	case h != nil && now.After(h.expires):
		j.lose(fmt.Sprint("was not heard from for ", j.desk.options.Lease))
	}
	if j.hold != nil || !j.isOpen() {
		return
	}
	select {
	case <-j.desk.options.Draining:
		j.close(evidence.ErrInterrupted)
	default:
		if now.After(j.waitEnds) {
			j.refuse(problem.Refused("no worker took the job within %v", j.desk.options.Wait).
				Hint("the owner can see with `sequester worker list` whether any takes %s", j.Terms.Name()))
		}
	}
}

func (j *docket) refuse(why *problem.Error) {
	j.Evidence.Fail(evidence.NoWorker, why.Hint("no attempt was spent"))
	j.close(nil)
}

// lose fences the holder. An attempt ends with it; a job that has none goes to the next.
func (j *docket) lose(what string) {
	w := j.hold.worker
	j.log.Warn("worker lost", "worker", w.Name, "generation", w.Generation, "reserved", j.reserved(), "cause", what)
	switch {
	case j.reserved():
		if j.stop == cancel {
			j.Evidence.Fail(evidence.Cancelled, errors.New("the review was cancelled before it ended"))
		}
		for _, e := range seatsOf(j.Evidence) {
			e.Fail(evidence.Interrupted, fmt.Errorf("the worker %s %s", w.Name, what))
		}
		j.close(nil)
	case j.handovers >= maxHandovers:
		j.refuse(problem.Refused("the job was handed over %d times; in the end the worker %s %s", j.handovers, w.Name, what))
	default:
		j.await()
	}
}

// end takes the end of the job's context. A worker that has an attempt gets a few beats to
// hear of it, since an objection on its way must still be recorded.
func (j *docket) end(ctx context.Context) {
	cause := context.Cause(ctx)
	if j.stop = cancel; errors.Is(cause, evidence.ErrInterrupted) {
		j.stop = interrupt
	}
	switch {
	case j.reserved():
		if soon := time.Now().Add(j.desk.options.Lease / 2); soon.Before(j.hold.ends) {
			j.hold.ends = soon
		}
	case j.stop == interrupt:
		j.close(cause)
	default:
		j.Evidence.Stop(ctx)
		j.close(nil)
	}
}

// request runs do if the docket is still open after a look at the clock.
func (j *docket) request(do func() answer) answer {
	a := answer{Refusal: "the job has ended"}
	j.locked(func() {
		if j.checkClock(); j.isOpen() {
			a = do()
		}
	})
	return a
}

func (j *docket) claim(worker evidence.Worker, nonce string) answer {
	return j.request(func() answer {
		if j.hold == nil {
			handed, err := j.desk.options.Journal.Hand(j.id, worker)
			if err != nil {
				j.close(err)
				return answer{Refusal: "the daemon cannot keep its records"}
			}
			now := time.Now()
			j.hold = &hold{worker: handed, nonce: nonce, expires: now.Add(j.desk.options.Lease), ends: now.Add(j.Terms.Limits.Time + timeToPrepare)}
			j.Evidence.Worker, j.handovers = &handed, j.handovers+1
			j.holder.Store(&handed.Key)
			j.log.Info("job handed over", "worker", handed.Name, "generation", handed.Generation)
			j.Progress("on worker " + handed.Name)
		}
		if j.hold.worker.Key != worker.Key || j.hold.nonce != nonce {
			return answer{Refusal: "another worker holds the job", Busy: true}
		}
		// A claim that is sent again renews nothing: it was first sent before the lease began.
		return answer{Order: &Order{Generation: j.hold.worker.Generation, Lease: j.desk.options.Lease, Parcel: j.Parcel}}
	})
}

func (j *docket) take(key string, s step, size int) answer {
	return j.request(func() answer {
		h := j.hold
		switch {
		case h == nil || h.worker.Key != key || h.worker.Generation != s.Generation:
			return answer{Refusal: fmt.Sprintf("this worker does not hold generation %d of the job", s.Generation)}
		case s.Number == h.steps && h.steps > 0:
			return h.last
		case s.Number != h.steps+1: // The copy of an older one, to which nobody listens.
			return answer{Refusal: "the step is out of turn"}
		}
		h.steps, h.bytes, h.expires = h.steps+1, h.bytes+size, time.Now().Add(j.desk.options.Lease)
		if s.Progress != "" {
			j.Progress("on worker " + h.worker.Name + ": " + tame(s.Progress, maxLineBytes))
		}
		a, err := j.record(s, size)
		if broken, isBreach := errors.AsType[breach](err); isBreach {
			j.lose("broke the rules: " + string(broken))
			return answer{Refusal: string(broken)}
		}
		if err != nil {
			j.close(j.Evidence.NoteRefusal(err))
			return answer{Refusal: "the daemon could not record the step"}
		}
		a.Stop = j.stop
		h.last = a
		return a
	})
}
