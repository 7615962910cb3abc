package workshop

import (
	"context"
	"errors"

	"github.com/sequester/sequester/internal/actor"
)

// gate is the authority as a host's hook asks it.
type gate struct{ *door }

// Hook may outlast the request that it serves, so it holds the door open itself.
func (g gate) Hook(ctx context.Context, tool string, input []byte, id string) (actor.Decision, error) {
	if !g.enter() {
		return actor.Decision{}, errClosed
	}
	defer g.handlers.Done()
	decision, err := g.caller.Decide(ctx, actor.Call{Via: actor.ViaHook, Scope: tool, Input: input, ID: id})
	return decision, g.conceal(err)
}

func (g gate) Recall(context.Context) (actor.Recollection, error) {
	memories, err := g.caller.Recall()
	return actor.Recollection{Memories: memories, Context: actor.Briefing(memories)}, g.conceal(err)
}

// conceal keeps from the agent an error that may name the keeper's files.
func (d *door) conceal(err error) error {
	if err == nil {
		return nil
	}
	d.keeper.Log.Error("the authority failed", "actor", d.plan.Actor, "error", err)
	return errors.New("the authority failed, and its log says why")
}
