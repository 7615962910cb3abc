package probes

import (
	"context"

	"github.com/sequester/sequester/isolation"
)

// A Plan holds the controls for one sandbox.
type Plan struct{ controls *controls }

// Prepare plants the controls: a file, a variable in this process's environment,
// a descriptor that children inherit, and listeners on loopback. It must come
// before isolation.Launch, or there is nothing for a sandbox to inherit.
func Prepare(opts Options) (*Plan, error) {
	c, err := plant(opts)
	if err != nil {
		return nil, err
	}
	return &Plan{c}, nil
}

// Run probes the sandbox and returns a Result for each name in Required and
// Optional. An error means that the probes could not run, not that one failed.
// gitDir is the history that must be unseen, and empty only if there is no repository.
func (p *Plan) Run(ctx context.Context, sandbox *isolation.Sandbox, gitDir string) ([]Result, error) {
	return run(ctx, p.controls, sandbox, gitDir)
}

// Close removes the controls. It may be called more than once.
func (p *Plan) Close() error { return p.controls.Close() }

// Task is the half of the probes that runs inside the sandbox. Should it find
// itself on the host, it leaves the host as it was.
func Task(ctx context.Context, input []byte) ([]byte, error) { return observe(ctx, input) }
