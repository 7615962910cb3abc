package orchestrator

import (
	"context"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Owner oversees agents and devices: through the daemon, or with none, in the state
// folder itself. Its methods speak in internal types, and so serve only the command.
type Owner struct {
	LedgerOptions
	// Config is the path of the config, if not the usual one. A daemon has its own.
	Config string
}

// ledger is what the owner's errands are run with.
func (o Owner) ledger() LedgerOptions {
	o.config = o.Config
	return o.LedgerOptions
}

// ownerErrand is an errand in the office, for the owner alone. by is the caller's name.
func ownerErrand[In, Out any](path, summary string, do func(o *office, by string, in In) (Out, error)) errand[In, Out] {
	return errand[In, Out]{
		path: path, summary: summary, roles: []wire.Role{wire.Owner},
		do: func(k keeper, _ context.Context, caller wire.Caller, in In) (*Out, error) {
			o, err := k.office()
			if err != nil {
				return nil, err
			}
			out, err := do(o, caller.Name, in)
			if err != nil {
				return nil, err
			}
			return &out, nil
		},
	}
}

func (d *daemon) ownerRoutes(r *api.Router) {
	for _, e := range []interface{ route(*api.Router, keeper) }{
		listActors(), showActor(), approvePairing(), removeActor(), grantScopes(), revokeScopes(),
		listMemory(), getMemory(), putMemory(), deleteMemory(), listHeld(), answerHeld(), tellStories(), openEntry(),
		listProviders(), addKey(), removeKey(), listSecrets(), addSecret(), removeSecret(),
		enrolBot(), verifyBot(),
	} {
		e.route(r, d.keeper())
	}
}

// Actors lists the actors, and what waits for the owner.
func (o Owner) Actors(ctx context.Context) (*actor.Roster, error) {
	return listActors().run(ctx, o.ledger(), struct{}{})
}

func listActors() errand[struct{}, actor.Roster] {
	return ownerErrand("/v1/actors/list", "List the actors, and the pairings that wait", func(o *office, _ string, _ struct{}) (actor.Roster, error) {
		roster := actor.Roster{Actors: o.Actors(), Pairings: o.Pairings(), Held: len(o.Held())}
		if _, err := o.policy.Current(); err != nil {
			roster.PolicyError = err.Error()
		}
		return roster, nil
	})
}

// Actor describes one actor.
func (o Owner) Actor(ctx context.Context, name string) (*actor.Info, error) {
	return showActor().run(ctx, o.ledger(), actor.Named{Name: name})
}

func showActor() errand[actor.Named, actor.Info] {
	return ownerErrand("/v1/actors/show", "Describe an actor", func(o *office, _ string, in actor.Named) (actor.Info, error) {
		return o.Actor(in.Name)
	})
}

// Approve makes an actor of a pairing that waits.
func (o Owner) Approve(ctx context.Context, approval actor.Approval) (*actor.Info, error) {
	return approvePairing().run(ctx, o.ledger(), approval)
}

func approvePairing() errand[actor.Approval, actor.Info] {
	e := ownerErrand("/v1/actors/approve", "Approve a pairing by its code", func(o *office, by string, in actor.Approval) (actor.Info, error) {
		return o.ApprovePairing(by, in.Code, in.As)
	})
	e.noSession = true
	return e
}

// Remove ends an actor, with its scopes and capabilities.
func (o Owner) Remove(ctx context.Context, name string) (*actor.Info, error) {
	return removeActor().run(ctx, o.ledger(), actor.Named{Name: name})
}

func removeActor() errand[actor.Named, actor.Info] {
	return ownerErrand("/v1/actors/remove", "End an actor", func(o *office, by string, in actor.Named) (actor.Info, error) {
		return o.Remove(by, in.Name)
	})
}

// Held lists the calls that wait for the owner.
func (o Owner) Held(ctx context.Context) (*actor.Waiting, error) {
	return listHeld().run(ctx, o.ledger(), struct{}{})
}

func listHeld() errand[struct{}, actor.Waiting] {
	return ownerErrand("/v1/approvals/list", "List the calls that wait for the owner", func(o *office, _ string, _ struct{}) (actor.Waiting, error) {
		return actor.Waiting{Calls: o.Held()}, nil
	})
}

// Answer approves or denies a held call, and returns it.
func (o Owner) Answer(ctx context.Context, answer actor.Answer) (*actor.Held, error) {
	return answerHeld().run(ctx, o.ledger(), answer)
}

func answerHeld() errand[actor.Answer, actor.Held] {
	return ownerErrand("/v1/approvals/answer", "Approve or deny a held call", func(o *office, by string, in actor.Answer) (actor.Held, error) {
		return o.Answer(by, in.ID, in.Approve)
	})
}
