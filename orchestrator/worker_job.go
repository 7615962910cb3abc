package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/custody"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/jet"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/packets"
)

// fetchTime bounds the wait for one object.
const fetchTime = 10 * time.Minute

// puller takes the jobs of one lane.
type puller struct {
	*worker
	lane     string
	settings *config.Settings
	lease    time.Duration
	// giveUp ends the pulling, until the worker has made sure anew that it can meet the terms.
	giveUp context.CancelFunc
}

// pull asks for a ticket only while a slot is free. Another lane may fill that slot first.
func (p puller) pull(ctx context.Context) {
	for {
		leave, err := p.slots.enter(ctx)
		if err != nil {
			return
		}
		leave()
		switch ticket, err := p.spoke.Next(ctx, p.lane); {
		case err != nil:
			pause(ctx, shortPause)
		case ticket == nil:
		case ctx.Err() == nil && p.slots.tryEnter():
			p.busy.Go(func() {
				defer p.slots.leave()
				p.take(ticket)
			})
		default:
			ticket.Return(0)
		}
	}
}

// take leaves the ticket in the queue until the job needs no other worker.
func (p puller) take(ticket *jet.Ticket) {
	claiming, stop := context.WithTimeout(p.hurried, p.lease/2)
	hold, err := p.daemon.Claim(claiming, p.lane, ticket.Job, p.version)
	stop()
	switch {
	case errors.Is(err, custody.ErrGone) || !journal.IsJobID(ticket.Job):
		ticket.Done()
		return
	case err != nil:
		ticket.Return(p.lease / 5)
		return
	}
	go hold.Keep(ticket.Keep)
	defer context.AfterFunc(p.hurried, func() { hold.Interrupt("the worker was stopped before the review ended") })()
	log := p.log.With("job", ticket.Job, "generation", hold.Generation)
	log.Info("job taken", "reviewer", p.settings.Reviewer)

	e, err := p.review(hold, ticket.Job)
	if err != nil {
		log.Warn("job given up", "error", err)
		if hold.Context().Err() == nil && !errors.Is(err, jet.ErrGone) { // The fault may be this machine's.
			p.giveUp()
		}
		_ = hold.Release(p.conceal(err.Error())) // A hold that is lost is released already.
		ticket.Return(0)
		return
	}
	if err := hold.Finish(e); err != nil {
		log.Warn("job lost", "error", err)
		ticket.Return(0)
	} else {
		ticket.Done()
		log.Info("job ended")
	}
	if failedToProve(e) { // The fault may be this machine's, and would then fail every job.
		if err := p.proveSandbox(p.hurried); err != nil && p.hurried.Err() == nil {
			p.drain(err)
		}
	}
}

func failedToProve(e *evidence.Evidence) bool {
	for _, r := range append(e.Reviews(), e) {
		if r.Has(evidence.SandboxFailed, evidence.ProbeFailed) {
			return true
		}
	}
	return false
}

// review takes a job's steps from admission to teardown. Its evidence has only what this
// machine saw. An error means that another worker should try.
func (p puller) review(hold *custody.Hold, id string) (e *evidence.Evidence, err error) {
	defer contain(&err)
	j, err := p.newJob(order{id: id, settings: p.settings, progress: hold.Progress})
	if err != nil {
		return nil, err
	}
	ctx := hold.Context()
	ctx, j.early.cancel = context.WithCancel(ctx)
	j.openEarly(ctx)
	defer j.close()
	if err := p.receive(ctx, j, hold.Parcel); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}

	reserve := func(context.Context) error {
		attempts, err := hold.Reserve(j.evidence)
		for i, reserved := range attempts {
			append([]*job{j}, j.seats...)[i].attempt = reserved
		}
		return err
	}
	err = j.inOrder(ctx, j.seatPanel, j.withSeats((*job).admit), j.inSandboxes(reserve))
	if err == nil && j.attempt == nil {
		err = context.Cause(ctx)
	}
	j.concealPaths()
	return j.evidence, err
}

// receive stands in for resolving a commit and building its packet.
func (w *worker) receive(ctx context.Context, j *job, parcel custody.Parcel) error {
	j.progress("fetching the packet")
	archive := filepath.Join(j.workspace.Path(), "packet.tar")
	defer os.Remove(archive)
	err := w.fetch(ctx, parcel.Packet, archive)
	if err == nil {
		j.packet, err = unpackUpload(archive, j.packetDir)
	}
	if err != nil {
		return fmt.Errorf("fetch the packet: %w", err)
	}
	if j.packet.Digest != parcel.Digest {
		return fmt.Errorf("the packet that came is %s, not %s", j.packet.Digest, parcel.Digest)
	}
	if parcel.Commit != nil {
		commit := filepath.Join(j.workspace.Path(), "commit.tar")
		if err := w.fetch(ctx, *parcel.Commit, commit); err != nil {
			return fmt.Errorf("fetch the commit's files: %w", err)
		}
		j.writeCommit = func(_ context.Context, to io.Writer) error { return copyFile(to, commit) }
	}
	j.candidate = &packets.Candidate{}
	j.evidence = &evidence.Evidence{Job: j.id, Policy: j.settings.Policy()}
	return j.readDiff()
}

// fetch writes a new file, and fails unless that has the object's digest.
func (w *worker) fetch(ctx context.Context, object jet.Object, path string) error {
	ctx, stop := context.WithTimeout(ctx, fetchTime)
	defer stop()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(w.spoke.Fetch(ctx, object, file), file.Close())
}
