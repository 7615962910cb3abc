package orchestrator

import (
	"context"
	"errors"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/probes"
)

// cell is a sandbox with a reviewer's boundary, and the probes laid for it.
type cell struct {
	*isolation.Sandbox
	plan    *probes.Plan
	require []string
	// contextDir is what the sandbox sees at review.ContextDir.
	contextDir string
}

// launchCell is the one place that says what a reviewer may see. boundary has
// what an outside Task Host needs in order to run.
func launchCell(ctx context.Context, settings *config.Settings, workspace *home.Workspace, packetDir string, boundary isolation.Boundary) (*cell, error) {
	contextDir, err := workspace.MakeDir("context")
	if err != nil {
		return nil, err
	}
	plan, err := probes.Prepare(probes.Options{PacketDir: packetDir, ScratchDir: workspace.Path()})
	if err != nil {
		return nil, err
	}
	boundary.Limits = settings.Limits
	boundary.Mounts = append(boundary.Mounts,
		isolation.Mount{Source: packetDir, Target: review.PacketDir}, isolation.Mount{Source: contextDir, Target: review.ContextDir})
	sandbox, err := isolation.Launch(ctx, boundary, isolation.Options{Backend: settings.Backend})
	if err != nil {
		return nil, errors.Join(err, plan.Close())
	}
	return &cell{Sandbox: sandbox, plan: plan, require: settings.Require, contextDir: contextDir}, nil
}

// prove runs the probes. It fails unless they admit the sandbox. gitDir is the
// candidate's history, if it has one.
func (c *cell) prove(ctx context.Context, gitDir string) ([]probes.Result, error) {
	results, err := c.plan.Run(ctx, c.Sandbox, gitDir)
	if err != nil {
		return results, err
	}
	return results, probes.Admit(results, c.require)
}

// close fails unless every process of the sandbox was seen to end.
func (c *cell) close() error { return errors.Join(c.Close(), c.plan.Close()) }
