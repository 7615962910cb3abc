package orchestrator

import (
	"context"
	"errors"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// ErrLeftRunning means that a command was interrupted, and its job may go on without it.
var ErrLeftRunning = errors.New("may still be running")

// findReviewer returns nil if the review is for this process to run. A daemon that was
// not named and is stopping counts as none, since it will let go of the ledger.
func (o DaemonOptions) findReviewer(ctx context.Context) (*remoteDaemon, error) {
	c, err := o.findDaemon(ctx)
	if c == nil {
		return nil, err
	}
	daemon, err := greet(ctx, c)
	if !c.Named() && (errors.Is(err, client.ErrUnreachable) || err == nil && daemon.info.Draining) {
		c.Close()
		return nil, nil
	}
	return daemon, err
}

// review is Review by a daemon. Ending ctx cancels the job; losing the daemon does not.
func (d *remoteDaemon) review(ctx context.Context, o ReviewOptions) (*Result, error) {
	defer d.Close()
	s, err := d.submit(ctx, SubmitOptions{ReviewOptions: o})
	if err != nil {
		return nil, err
	}
	result, err := s.Wait(ctx)
	if err == nil || ctx.Err() == nil {
		return result, err
	}

	const timeToStop = 10 * time.Second
	ctx, stop := linger(ctx, timeToStop)
	defer stop()
	if _, err := d.Cancel(ctx, s.Job.ID); err != nil {
		if job, _ := d.Job(ctx, s.Job.ID); job == nil || !job.State.Final() {
			return nil, problem.Refused("job %s %w: %w", s.Job.ID, ErrLeftRunning, err).Hint("end it with: sequester cancel %s", s.Job.ID)
		}
	}
	return s.Wait(ctx) // A job that had begun ends with a verdict, as it would here.
}

func lostSight(id string, err error) error {
	if errors.Is(err, wire.ErrNotFound) || problem.IsInput(err) {
		return err
	}
	return problem.Refused("%w", err).Hint("the job is not cancelled; to take it up again, run: sequester watch %s", id)
}
