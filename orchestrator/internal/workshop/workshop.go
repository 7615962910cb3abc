// Package workshop opens sandboxes in which an agent has a shell and can write: those of
// runs and of bots. The agent is an actor of the authority, and has no credential.
// Whoever knocks at the sandbox's door is that actor.
package workshop

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/berths"
	"github.com/sequester/sequester/probes"
)

// Keeper is what the process that holds the ledger lends to its workshops.
type Keeper struct {
	Authority *authority.Authority
	// FindProvider's error reaches the agent.
	FindProvider func(name string) (broker.Upstream, broker.KeySource, error)
	Secrets      *broker.Secrets
	Tools        *authority.Tools
	Log          *slog.Logger
	// Berths is nil unless terminals may be opened, of which Terminals is then told.
	Berths    *berths.Registry
	Terminals berths.Recorder
}

// Plan describes a workshop.
type Plan struct {
	// Actor has been enrolled.
	Actor   string
	Purpose actor.Purpose

	// Boundary gets its Ports from Egress.
	Boundary isolation.Boundary
	Backend  string
	Output   io.Writer
	Probes   probes.Options
	// GitDir is the history that the probes must not find, if there is a repository.
	GitDir string
	// Require names the optional probes that must pass.
	Require []string
	// Claims, if set, are probed once the door is open.
	Claims *probes.Claims

	// Host is the one whose hook the door understands.
	Host *adapters.Outside
	// Provider is the only one served, and so is Model if it is set.
	Provider, Model string
	// Tokens, if set, caps the model calls of the workshop's whole life.
	Tokens int64

	Egress reach.Policy
	// SecretsOf is the bot whose secrets its services use, or empty for a run's.
	SecretsOf string
}

// Proof is what the probes found, and the last entry that says so.
type Proof struct {
	Results []probes.Result
	Entry   uint64
}

// Unproven is the error of a sandbox that its probes refused.
type Unproven struct {
	Proof
	cause error
}

func (u *Unproven) Error() string { return u.cause.Error() }
func (u *Unproven) Unwrap() error { return u.cause }

// Workshop is a proven sandbox with its door open. No code of the agent's has run yet.
type Workshop struct {
	*isolation.Sandbox
	Proof

	keeper *Keeper
	plan   Plan
	caller *authority.Caller
	door   *door
	// proven is set once the ledger says so, and must then be told of the end.
	proven bool
	close  func() error
}

// Open launches a sandbox, which lasts until ctx ends or it is closed.
func (k *Keeper) Open(ctx context.Context, plan Plan) (*Workshop, error) {
	caller, err := k.Authority.Occupant(plan.Actor)
	if err != nil {
		return nil, err
	}
	w := &Workshop{keeper: k, plan: plan, caller: caller}
	w.close = sync.OnceValue(w.tearDown)
	if err = w.launchAndProve(ctx); err == nil {
		w.door, err = k.openDoor(w)
	}
	if err == nil && plan.Claims != nil {
		err = w.proveClaims(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *Workshop) launchAndProve(ctx context.Context) (err error) {
	controls, err := probes.Prepare(w.plan.Probes)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, controls.Close()) }()
	boundary := w.plan.Boundary
	boundary.Ports, boundary.Terminal = w.plan.Egress.Ports, w.keeper.Berths != nil
	if w.Sandbox, err = isolation.Launch(ctx, boundary, isolation.Options{Backend: w.plan.Backend, Output: w.plan.Output}); err != nil {
		return err
	}
	results, err := controls.Run(ctx, w.Sandbox, w.plan.GitDir)
	if err != nil {
		return err
	}
	err = w.judge(results, probes.Admit(results, w.plan.Require), actor.StageProven, actor.StageRefused)
	w.proven = err == nil
	return err
}

func (w *Workshop) proveClaims(ctx context.Context) error {
	results, err := w.plan.Claims.Run(ctx, w.Sandbox)
	if err != nil {
		return err
	}
	return w.judge(results, w.plan.Claims.Admit(results), actor.StageUpheld, actor.StageBroken)
}

// judge records results as passed, or as failed if there is a refusal.
func (w *Workshop) judge(results []probes.Result, refusal error, passed, failed actor.Stage) (err error) {
	stage := passed
	if refusal != nil {
		stage = failed
	}
	w.Results = slices.Concat(w.Results, results)
	if w.Entry, err = w.record(stage, results); err == nil && refusal != nil {
		return &Unproven{w.Proof, refusal}
	}
	return err
}

func (w *Workshop) record(stage actor.Stage, results []probes.Result) (uint64, error) {
	event := actor.SandboxEvent{Identity: w.Identity(), Backend: w.Info().Backend, Purpose: w.plan.Purpose, Stage: stage}
	for _, r := range results {
		event.Probes = append(event.Probes, actor.Probe{Name: r.Name, Outcome: string(r.Outcome), Detail: r.Detail})
	}
	return w.caller.RecordSandbox(event)
}

// Work is the Call that runs the agent. Only while it lasts can a terminal be opened.
func (w *Workshop) Work(ctx context.Context, task string, input []byte) ([]byte, error) {
	defer w.keeper.Berths.Offer(berths.Place{
		Name: w.plan.Actor, Identity: w.Identity(), Recorder: w.keeper.Terminals,
		Shell: func(ctx context.Context, rows, cols uint16) (berths.PTY, error) {
			return w.OpenTerminal(ctx, isolation.TerminalOptions{Rows: rows, Cols: cols})
		},
	})()
	return w.Call(ctx, task, input)
}

// Evicted reports whether the owner has removed the actor. Its door then allows nothing.
func (w *Workshop) Evicted() bool { return w.caller.Ended() != "" }

// Usage tells what the agent has asked of its model so far.
func (w *Workshop) Usage() Usage { return w.door.meter.read() }

// Connections returns how many connections the agent holds to each of its ports.
func (w *Workshop) Connections() map[uint16]int { return w.door.egress.Connections() }

// Close returns nil only if every process was seen to end, and that is on record. Nothing
// more is recorded afterwards. It may be called again.
func (w *Workshop) Close() error { return w.close() }

func (w *Workshop) tearDown() (err error) {
	if w.Sandbox != nil {
		err = w.Sandbox.Close()
	}
	if w.door != nil {
		w.door.close()
	}
	if w.proven {
		_, unrecorded := w.record(actor.StageClosed, nil)
		err = errors.Join(err, unrecorded)
	}
	return err
}
