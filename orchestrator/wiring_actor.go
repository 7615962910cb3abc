package orchestrator

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// pair never brings back an actor that was removed.
func (w *wirer) pair(ctx context.Context, step *WireStep) (err error) {
	w.self, err = whoIs(ctx, w.identity)
	known := err == nil
	switch refusal, refused := errors.AsType[*actorclient.Refusal](err); {
	case known && bytes.Equal(w.stored, w.identity.Marshal()):
		step.matches(w.self.Name)
		return nil
	case known && w.Check:
		step.Status, step.Detail = WireDrift, "the authority is no longer where "+w.place.identity()+" says"
		return nil
	case known:
		step.did("%s has the authority's new address", w.self.Name)
		return w.identity.Save(w.place.identity())
	case refused && refusal.Reason == actor.Removed:
		return problem.Refused("the owner has removed the actor %s", w.Name).
			Hint("to begin again as a new actor, run `sequester unwire %s --name %s` first", w.Host, w.Name)
	case !errors.Is(err, actor.ErrUnknown) && !errors.Is(err, actor.ErrPending):
		return err
	case w.Check:
		return problem.Refused("%s is not paired", w.Name).Hint("run `sequester wire %s --name %s`", w.Host, w.Name)
	}

	if !w.choices.Outside {
		if _, err := (Owner{}).Actor(ctx, w.Name); err == nil {
			return problem.Refused("there is an actor named %s already, with another key", w.Name).
				Hint("pass another --name, or run `sequester actors remove %s`", w.Name)
		}
	}
	if err := w.place.save(w.choices); err != nil {
		return err
	}
	w.self, err = Agent{Identity: w.place.identity()}.awaitOwner(ctx, w.identity, func(pairing actor.Pairing) error {
		if !w.choices.Outside {
			_, err := Owner{}.Approve(ctx, actor.Approval{Code: pairing.Code})
			return err
		}
		if w.OnCode != nil {
			w.OnCode(w.Name, pairing.Code)
		}
		return nil
	})
	w.paired = true
	step.did("paired as %s", w.self.Name)
	return err
}

// grant gives scopes only with the pairing, so it never gives back what the owner took.
func (w *wirer) grant(ctx context.Context, step *WireStep) error {
	working := []string{"tool:*"}
	if w.broker != nil {
		working = append(working, "model:"+w.broker.Provider)
	}
	first := append(slices.Clone(working), "memory:"+w.self.Name)
	if w.paired && !w.choices.Outside {
		_, err := Owner{}.Grant(ctx, actor.Granting{Name: w.self.Name, Scopes: first})
		step.did("granted %s", strings.Join(first, ", "))
		return err
	}

	step.matches("what the owner chose")
	wanted := slices.DeleteFunc(working, func(scope string) bool {
		return slices.ContainsFunc(w.self.Grants, func(g actor.Grant) bool { return g.Scope.Overlaps(actor.Scope(scope)) }) ||
			slices.ContainsFunc(w.self.Revoked, func(s actor.Scope) bool { return s.Covers(actor.Scope(scope)) })
	})
	if w.paired {
		step.did("they are the owner's to grant")
		wanted = first
	}
	for i, scope := range wanted {
		wanted[i] = safetext.ShellWord(scope)
	}
	if len(wanted) > 0 {
		step.note("for it to work, the owner runs: sequester grant %s %s", safetext.ShellWord(w.self.Name), strings.Join(wanted, " "))
	}
	return nil
}
