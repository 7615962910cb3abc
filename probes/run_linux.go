package probes

import (
	"context"
	"fmt"
	"strings"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes/internal/claim"
	"github.com/sequester/sequester/probes/internal/probe"
)

type controls = probe.Controls

func plant(opts Options) (*controls, error) {
	c, err := probe.Plant(opts.PacketDir, opts.ScratchDir)
	if err != nil {
		return nil, fmt.Errorf("prepare the probes: %w", err)
	}
	return c, nil
}

func run(ctx context.Context, c *controls, sandbox *isolation.Sandbox, gitDir string) ([]Result, error) {
	return gradeAll(probe.Run(ctx, c, sandbox, gitDir, TaskName))
}

func runClaims(ctx context.Context, c claim.Set, sandbox *isolation.Sandbox) ([]Result, error) {
	return gradeAll(probe.RunClaims(ctx, c, sandbox, TaskName))
}

func gradeAll(findings []probe.Finding, err error) ([]Result, error) {
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(findings))
	for i, f := range findings {
		results[i] = grade(f)
	}
	return results, nil
}

// grade puts a breach first: it needs no control to be believed.
func grade(f probe.Finding) Result {
	switch {
	case len(f.Breaches) > 0:
		return Result{f.Name, Fail, strings.Join(f.Breaches, ", and ")}
	case len(f.Doubts) > 0:
		return Result{f.Name, Vacuous, strings.Join(f.Doubts, ", and ")}
	case f.Gap != "":
		return Result{f.Name, Gap, f.Gap}
	}
	return Result{f.Name, Pass, f.Proof}
}

func observe(_ context.Context, input []byte) ([]byte, error) { return probe.Observe(input) }
