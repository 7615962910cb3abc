package orchestrator

import (
	"context"
	"io"

	"github.com/sequester/sequester/orchestrator/internal/custody"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/jet"
	"github.com/sequester/sequester/packets/artifact"
)

// goesToWorker is false of a job that is held to an account, whose key is this machine's.
func (j *job) goesToWorker() bool {
	return j.crew != nil && j.assignment == "" && !j.settings.PinsAccount()
}

// delegate has a worker take the steps that need a sandbox or a key.
func (j *job) delegate(ctx context.Context) error {
	parcel, err := j.ship(ctx)
	defer j.crew.discard(&parcel.Packet)
	defer j.crew.discard(parcel.Commit)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case j.crew.isDraining():
		return evidence.ErrInterrupted
	default:
		j.evidence.Fail(evidence.NoWorker, err)
		return nil
	}
	_ = j.candidate.Close() // A job may wait long, and needs git no more.
	return j.crew.desk.Delegate(ctx, custody.Job{
		Evidence: j.evidence, Terms: j.settings.Terms(), Caps: j.settings.Caps(), Parcel: parcel, Progress: j.progress,
	})
}

// ship puts the job's files where workers can fetch them. With an error, it returns those that are there.
func (j *job) ship(ctx context.Context) (parcel custody.Parcel, err error) {
	j.progress("sending the packet to the queue")
	parcel.Digest = j.packet.Digest
	parcel.Packet, err = j.crew.put(ctx, "packet-"+j.id, func(w io.Writer) error {
		_, err := artifact.WriteArchive(ctx, w, j.packet.Dir)
		return err
	})
	if test := j.settings.Test; err == nil && test != nil && test.Copy == evidence.CopyCommit {
		parcel.Commit = new(jet.Object)
		*parcel.Commit, err = j.crew.put(ctx, "commit-"+j.id, func(w io.Writer) error { return j.writeCommit(ctx, w) })
	}
	return parcel, err
}

// waitForRoom bounds the sandboxes of a daemon whose concurrency is meant for its workers.
func (j *job) waitForRoom(ctx context.Context) error {
	leave, err := j.crew.sandboxPlaces().enter(ctx)
	if err == nil {
		j.leaveRoom = leave
	}
	return err
}
