package orchestrator

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
)

const (
	runsRoute      = "/v1/runs"
	cancelRunRoute = "/v1/runs/cancel"
)

// runDesk has a daemon's runs.
type runDesk struct {
	*daemon
	places  chan struct{}
	cancels sync.Map // a context.CancelFunc by each run's id
}

// runRoutes is for owners alone: whoever writes the task has a shell with the config's
// egress, secrets and memory, and no submitter's budget counts its tokens.
func (d *daemon) runRoutes(r *api.Router) {
	op := func(path, summary string) api.Op {
		return api.Op{Method: http.MethodPost, Path: path, Summary: summary, Roles: []wire.Role{wire.Owner}, NoSession: true}
	}
	desk := &runDesk{daemon: d, places: make(chan struct{}, d.defaults().RunConcurrency())}
	api.Stream(r, op(runsRoute, "Set an agent to one task, for as long as the request lasts"), desk.startRun)
	api.Handle(r, op(cancelRunRoute, "Stop a run, whose request then gets the work so far"), desk.cancelRun)
}

func (d *runDesk) startRun(request context.Context, caller wire.Caller, in *struct{ Body wire.RunRequest }, send func(wire.RunUpdate) error) error {
	c, err := d.commission(caller, in.Body)
	if err != nil {
		return err
	}
	upload, err := d.service.HoldUpload(c.by, in.Body.Upload)
	if err != nil {
		return err
	}
	defer upload.Release()
	ctx, cancel := context.WithCancel(request)
	defer cancel()
	d.cancels.Store(c.id, cancel)
	defer d.cancels.Delete(c.id)
	_ = send(wire.RunUpdate{Run: c.id}) // If the client has left, ctx ends.
	c.progress = func(step string) { _ = send(wire.RunUpdate{Step: step}) }

	done, err := d.authorUpload(ctx, c, upload.Path, in.Body.Commit)
	switch left := context.Cause(request); {
	case left != nil && !errors.Is(left, wire.ErrDraining): // Its credential may have ended.
		return left
	case err != nil && ctx.Err() != nil:
		return problem.Refused("the run was cancelled before its agent began")
	case err == nil && done.change != nil:
		err = done.change.Write(changeSender(send))
	}
	if err != nil {
		return err
	}
	return send(wire.RunUpdate{Ran: &done.Ran})
}

func (d *runDesk) cancelRun(_ context.Context, _ wire.Caller, in *struct{ Body wire.RunName }) (*wire.RunName, error) {
	found, _ := d.cancels.Load(in.Body.Run)
	cancel, ok := found.(context.CancelFunc)
	if !ok {
		return nil, problem.Input("that run was %w", wire.ErrNotFound).Hint("it may have ended")
	}
	cancel()
	return &in.Body, nil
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
	c = commission{id: journal.NewJobID(), by: caller.Name, task: asked.Task, repository: asked.Repository, lineage: asked.Lineage}
	if c.settings, err = d.defaults().Run(asked.Author); err != nil || asked.Review == nil {
		return c, err
	}
	_, c.reviewer, err = runner{d}.choose(asked.Review.Submit())
	return c, err
}

// authorUpload waits for one of the places.
func (d *runDesk) authorUpload(ctx context.Context, c commission, upload, commit string) (*authored, error) {
	c.progress("waiting for a place among the daemon's runs")
	select {
	case d.places <- struct{}{}:
		defer func() { <-d.places }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	workspace, err := d.state.NewWorkspace()
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	if c.candidate, err = openUploadedCommit(ctx, upload, commit, workspace); err != nil {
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
