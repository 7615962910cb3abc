package orchestrator

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/orchestrator/internal/workcopy"
	"github.com/sequester/sequester/packets"
)

// maxChangeBytes is more than any change that workcopy would read.
const maxChangeBytes = 1 << 30

// author is keeper.author by a daemon. Ending ctx, or losing the daemon, cancels the run.
func (d *remoteDaemon) author(ctx context.Context, o RunOptions, base *packets.Candidate) (*authored, error) {
	defer d.Close()
	if err := (SubmitOptions{ReviewOptions: ReviewOptions{Choices: o.Choices}}).check(d.Client); err != nil {
		return nil, err
	}
	settings, err := Choices{Host: adapters.Checks}.load() // Of the config here, only the names of repositories count.
	if err != nil {
		return nil, err
	}
	o.Progress("sending the commit")
	upload, err := d.upload(ctx, wire.GitObjects, func(w io.Writer) error { return packets.Pack(ctx, base, w) })
	if err != nil {
		return nil, err
	}
	request := wire.RunRequest{Repository: settings.RepositoryName(base), Upload: upload.ID, Commit: base.Commit, Task: o.Task, Author: o.Author}
	if o.Review {
		request.Review, request.Lineage = new(o.choice()), o.Branch
	}

	garbled := problem.Refused("the daemon's answer is not that of this run").Hint("use the same version of sequester as the daemon")
	var done *authored
	var change bytes.Buffer
	// Hanging up would cancel the run too, but this way the work so far comes back.
	held, hangUp := outlast(ctx, 2*stopGrace)
	defer hangUp()
	unwatch := context.AfterFunc(ctx, hangUp)
	defer func() { unwatch() }()
	err = client.Stream(held, d.Client, runsRoute, request, func(update wire.RunUpdate) error {
		if update.Run != "" && unwatch() {
			unwatch = context.AfterFunc(ctx, func() { // If it fails, the run has ended, or will with held.
				_, _ = client.Do[wire.RunName](held, d.Client, http.MethodPost, cancelRunRoute, wire.RunName{Run: update.Run})
			})
		}
		if update.Step != "" {
			o.Progress(update.Step)
		}
		if update.Ran != nil {
			done = &authored{Ran: *update.Ran}
		}
		if change.Write(update.Change); change.Len() > maxChangeBytes {
			return garbled
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case done == nil:
		return nil, garbled
	case change.Len() == 0:
		return done, nil
	}
	if done.change, err = workcopy.Read(&change); err == nil && done.change.Base != base.Commit {
		return nil, garbled
	}
	return done, err
}
