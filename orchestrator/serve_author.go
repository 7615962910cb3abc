package orchestrator

import (
	"context"
	"net/http"
	"os"
	"slices"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
)

const runsRoute = "/v1/runs"

// runRoutes is for owners alone: whoever writes the task has a shell with the config's
// egress, secrets and memory, and no submitter's budget counts its tokens.
func (d *daemon) runRoutes(r *api.Router) {
	places := make(chan struct{}, d.defaults().RunConcurrency())
	op := api.Op{Method: http.MethodPost, Path: runsRoute, Summary: "Set an agent to one task, for as long as the request lasts", Roles: []wire.Role{wire.Owner}, NoSession: true}
	api.Stream(r, op, func(ctx context.Context, caller wire.Caller, in *struct{ Body wire.RunRequest }, send func(wire.RunUpdate) error) error {
		c, err := d.commission(caller, in.Body)
		if err != nil {
			return err
		}
		c.progress = func(step string) { _ = send(wire.RunUpdate{Step: step}) } // If the client has left, ctx ends.
		done, err := d.authorUpload(ctx, c, in.Body, places)
		if err == nil && done.change != nil {
			err = done.change.Write(changeSender(send))
		}
		if err != nil {
			return err
		}
		return send(wire.RunUpdate{Ran: &done.Ran})
	})
}

// commission holds a request to what the config names.
func (d *daemon) commission(caller wire.Caller, asked wire.RunRequest) (c commission, err error) {
	if err := checkTask(asked.Task); err != nil {
		return c, err
	}
	if d.actorsOnly {
		return c, problem.Refused("this daemon starts no sandbox").Hint("start it without --actors-only")
	}
	if err := d.service.Ready(); err != nil {
		return c, err
	}
	c = commission{by: caller.Name, task: asked.Task, repository: asked.Repository, lineage: asked.Lineage}
	if c.settings, err = d.defaults().Run(asked.Author); err != nil || asked.Review == nil {
		return c, err
	}
	_, c.reviewer, err = runner{d}.choose(asked.Review.Submit())
	return c, err
}

// authorUpload waits for one of the places.
func (d *daemon) authorUpload(ctx context.Context, c commission, asked wire.RunRequest, places chan struct{}) (*authored, error) {
	upload, err := d.service.HoldUpload(c.by, asked.Upload)
	if err != nil {
		return nil, err
	}
	defer upload.Release()
	c.progress("waiting for a place among the daemon's runs")
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	workspace, err := d.state.NewWorkspace()
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	if c.candidate, err = openUploadedCommit(ctx, upload.Path, asked.Commit, workspace); err != nil {
		return nil, err
	}
	defer c.candidate.Close()
	return d.keeper().author(ctx, c)
}

func openUploadedCommit(ctx context.Context, upload, commit string, workspace *home.Workspace) (*packets.Candidate, error) {
	objects, err := os.Open(upload)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	dir, err := workspace.MakeDir("objects")
	if err != nil {
		return nil, err
	}
	source, err := packets.Unpack(ctx, objects, packets.UnpackOptions{Dir: dir, Commit: commit, Alone: true})
	if err != nil {
		return nil, err
	}
	source.ScratchDir = workspace.Path()
	return packets.Resolve(ctx, source)
}

// changeSender writes in parts that each fit an event.
type changeSender func(wire.RunUpdate) error

func (send changeSender) Write(p []byte) (n int, err error) {
	for part := range slices.Chunk(p, 256<<10) {
		if err := send(wire.RunUpdate{Change: part}); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}
