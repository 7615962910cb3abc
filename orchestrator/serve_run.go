package orchestrator

import (
	"cmp"
	"context"
	"os"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/report"
	"github.com/sequester/sequester/orchestrator/internal/service"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
)

// runner is the engine as the service sees it.
type runner struct{ *daemon }

func (r runner) Plan(request wire.Submit) (service.Plan, error) {
	if r.actorsOnly {
		return service.Plan{}, problem.Refused("this daemon takes no reviews").Hint("start it without --actors-only")
	}
	name, settings, err := r.choose(request)
	if err != nil {
		return service.Plan{}, err
	}
	return service.Plan{Reviewer: name, Reservation: settings.Reservation()}, nil
}

// choose returns only what the config names.
func (r runner) choose(request wire.Submit) (reviewer string, settings *config.Settings, err error) {
	if reviewer, settings, err = r.catalog.Choose(request); err == nil {
		settings, err = settings.WithTest(request.Test, true)
	}
	return reviewer, settings, err
}

func (r runner) Inspect(ctx context.Context, task service.Task) (service.Change, error) {
	asked := task.Request
	if task.UploadKind == wire.Packet {
		return r.inspectUpload(task)
	}
	if asked.Commit == "" && asked.Range == "" {
		return service.Change{}, problem.Input("the request names no change").Hint("give the commit whose objects were uploaded, and its base")
	}
	workspace, err := r.state.NewWorkspace()
	if err != nil {
		return service.Change{}, err
	}
	defer workspace.Close()
	source, err := sourceOf(ctx, task, workspace)
	if err != nil {
		return service.Change{}, err
	}
	source.ScratchDir = workspace.Path()
	c, err := packets.Resolve(ctx, source)
	if err != nil {
		return service.Change{}, err
	}
	return service.Change{Commit: c.Commit, Base: c.Base, Lineage: cmp.Or(asked.Lineage, c.Branch)}, c.Close()
}

func (r runner) Run(ctx context.Context, task service.Task) (*service.Outcome, error) {
	o, err := r.orderOf(task)
	if err != nil {
		return nil, err
	}
	if task.UploadKind == wire.Packet {
		o.packet = task.Upload
	} else {
		workspace, err := r.state.NewWorkspace()
		if err != nil {
			return nil, err
		}
		defer workspace.Close()
		if o.source, err = sourceOf(ctx, task, workspace); err != nil {
			return nil, err
		}
	}
	done, err := r.review(ctx, o)
	if err != nil {
		return nil, err
	}
	return &service.Outcome{Report: done.report, Evidence: done.Encoded, Receipt: done.Receipt, Diff: done.diff}, nil
}

func (r runner) orderOf(task service.Task) (order, error) {
	asked := task.Request
	_, settings, err := r.choose(asked)
	o := order{
		id: task.ID, settings: settings, repository: asked.Repository, lineage: asked.Lineage,
		snapshot: asked.Worktree, assignment: asked.Assignment, again: asked.Again, progress: task.Progress,
	}
	o.submitter = submitterOf(task.Submitter)
	return o, err
}

// submitterOf returns a caller as a lineage has it.
func submitterOf(caller string) string {
	if caller == wire.OwnerName {
		return ""
	}
	return caller
}

// sourceOf says where git finds a task's change. An upload is unpacked in the workspace.
func sourceOf(ctx context.Context, task service.Task, workspace *home.Workspace) (source packets.ResolveOptions, err error) {
	asked := task.Request
	if task.Upload == "" {
		source = packets.ResolveOptions{Dir: task.Folder, Range: cmp.Or(asked.Range, asked.Commit)}
		if asked.Base != "" {
			source.Range = asked.Base + ".." + asked.Commit
		}
		return source, nil
	}
	objects, err := os.Open(task.Upload)
	if err != nil {
		return source, err
	}
	defer objects.Close()
	dir, err := workspace.MakeDir("objects")
	if err != nil {
		return source, err
	}
	return packets.Unpack(ctx, objects, packets.UnpackOptions{Dir: dir, Commit: asked.Commit, Base: asked.Base})
}

func (r runner) Settle(id string) (*service.Outcome, error) {
	record, err := r.journal.Settle(id)
	if record == nil || err != nil {
		return nil, err
	}
	return &service.Outcome{
		Report:   report.Report{Evidence: record.Evidence, Stored: record.Evidence.Restates != "", Index: record.Index},
		Evidence: record.Encoded, Receipt: record.Receipt,
	}, nil
}

func (r runner) Err() error { return r.journal.Err() }
