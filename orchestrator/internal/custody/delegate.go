package custody

import (
	"context"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// Job is one that has been admitted, and whose panel is seated.
type Job struct {
	Evidence *evidence.Evidence
	Terms    config.Terms
	Caps     journal.Caps
	Parcel   Parcel
	// Progress is told each step, from any goroutine.
	Progress func(step string)
}

// Delegate has a worker run a job, and fills in its evidence up to the verdict. Nothing is
// recorded for the job after it returns.
//
// It fails with evidence.ErrInterrupted if the daemon stops before any attempt is reserved,
// and otherwise only if the ledger does.
func (d *Desk) Delegate(ctx context.Context, job Job) error {
	open := newDocket(d, job)
	defer d.file(open)()

	posting, stopPosting := context.WithCancel(context.WithoutCancel(ctx))
	posted := make(chan struct{})
	go func() {
		defer close(posted)
		open.keepPosted(posting)
	}()
	open.watch(ctx)
	stopPosting()
	<-posted

	if !open.finished { // A ticket that stays is dropped by the next worker to claim it.
		tidying, stop := context.WithTimeout(context.WithoutCancel(ctx), d.options.Lease/beatsPerLease)
		defer stop()
		_ = d.options.Board.Withdraw(tidying, open.lane, job.Evidence.Job)
	}
	return open.failure
}

// keepPosted posts the ticket again now and then, so that no job is lost with a ticket.
func (j *docket) keepPosted(ctx context.Context) {
	o := j.desk.options
	for failed := false; ; {
		pause := 2 * o.Lease
		if j.holder.Load() == nil {
			trying, stop := context.WithTimeout(ctx, o.Lease)
			err := o.Board.Post(trying, j.lane, j.id)
			stop()
			if err != nil {
				pause = o.Lease / beatsPerLease
			}
			if err != nil && !failed && ctx.Err() == nil {
				j.log.Warn("a job could not be posted yet", "error", err)
			}
			failed = err != nil
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// watch returns once the docket is closed.
func (j *docket) watch(ctx context.Context) {
	clock := time.NewTicker(j.desk.options.Lease / beatsPerLease)
	defer clock.Stop()
	ended, draining := ctx.Done(), j.desk.options.Draining
	for {
		select {
		case <-j.closed:
			return
		case <-clock.C:
			j.locked(j.checkClock)
		case <-ended:
			ended = nil
			j.locked(func() { j.end(ctx) })
		case <-draining:
			draining = nil
			j.locked(j.checkClock)
		}
	}
}
