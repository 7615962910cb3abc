package orchestrator

import (
	"context"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Job is a daemon's account of a request for a review. Its texts are untrusted.
type Job = wire.Job

// JobPage is some jobs, newest first.
type JobPage = wire.Page

// JobsOptions choose jobs. An empty field matches all.
type JobsOptions struct {
	DaemonOptions
	State, Submitter, Repository, Lineage, Commit string
	// After is the Next of the page before. A Limit of 0 gives all the pages as one.
	After string
	Limit int
}

// Jobs returns one page of the jobs that the caller may see.
func Jobs(ctx context.Context, o JobsOptions) (*JobPage, error) {
	daemon, err := o.needDaemon(ctx)
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	query := wire.Query{
		State: wire.State(strings.ToLower(o.State)), Submitter: o.Submitter, Repository: o.Repository, Lineage: o.Lineage,
		Commit: strings.ToLower(o.Commit), After: o.After, Limit: o.Limit,
	}
	page, err := daemon.Jobs(ctx, query)
	for err == nil && o.Limit == 0 && page.Next != "" {
		earlier := page.Jobs
		query.After = page.Next
		if page, err = daemon.Jobs(ctx, query); err == nil {
			page.Jobs = append(earlier, page.Jobs...)
		}
	}
	return page, err
}

// JobOptions name one job.
type JobOptions struct {
	DaemonOptions
	ID string
	// Out is a folder for the receipt, the evidence and the reports.
	Out string
}

func (o JobOptions) find(ctx context.Context) (*remoteDaemon, *Job, error) {
	if err := clearOut(o.Out); err != nil {
		return nil, nil, err
	}
	daemon, err := o.reachDaemon(ctx)
	if err != nil {
		return nil, nil, err
	}
	job, err := daemon.Job(ctx, strings.ToLower(o.ID))
	if err != nil {
		daemon.Close()
		return nil, nil, err
	}
	return daemon, job, nil
}

// ShowJob returns a job, and its verdict if it has one. The job comes even with an
// error, if only the verdict could not be had.
func ShowJob(ctx context.Context, o JobOptions) (*Job, *Result, error) {
	daemon, job, err := o.find(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer daemon.Close()
	switch {
	case job.State == wire.Done:
		result, err := daemon.result(ctx, job, askedFor{}, o.Out)
		return job, result, err
	case o.Out == "":
		return job, nil, nil
	case job.State.Final():
		return job, nil, problem.Refused("job %s has no verdict to write to --out", job.ID).Hint("submit the change again")
	}
	return job, nil, problem.Refused("job %s has no verdict yet", job.ID).Hint("`sequester watch %s --out DIR` waits for it", job.ID)
}

// WatchJob calls each with a job's changes, and returns its verdict as Review would.
// Ending ctx leaves the job running.
func WatchJob(ctx context.Context, o JobOptions, each func(Job) error) (*Result, error) {
	daemon, job, err := o.find(ctx)
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	ended, err := daemon.Follow(ctx, job.ID, each)
	if err != nil {
		return nil, lostSight(job.ID, err)
	}
	return daemon.result(ctx, ended, askedFor{}, o.Out)
}

// WatchJobs calls each with the changes of every job that the caller may see, until ctx ends.
func WatchJobs(ctx context.Context, o DaemonOptions, each func(Job) error) error {
	daemon, err := o.reachDaemon(ctx)
	if err != nil {
		return err
	}
	defer daemon.Close()
	if err := daemon.FollowAll(ctx, each); ctx.Err() == nil {
		return err
	}
	return nil
}

// CancelJob returns once the job has ended. It fails if the job had ended in another way.
func CancelJob(ctx context.Context, o JobOptions) (*Job, error) {
	daemon, err := o.needDaemon(ctx)
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	job, err := daemon.Cancel(ctx, strings.ToLower(o.ID))
	if err == nil && !job.State.Final() {
		job, err = daemon.Follow(ctx, job.ID, func(Job) error { return nil })
	}
	switch {
	case err != nil:
		return nil, err
	case job.State == wire.Cancelled, job.Result != nil && slices.Contains(job.Result.Reasons, string(evidence.Cancelled)):
		return job, nil
	}
	return nil, problem.Refused("job %s ended before it could be cancelled", job.ID).Hint("see how: sequester show %s", job.ID)
}
