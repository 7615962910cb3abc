package orchestrator

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

func (w *wirer) whoAmI(ctx context.Context) (actor.Identity, error) {
	door, err := w.identity.Client()
	if err != nil {
		return actor.Identity{}, err
	}
	defer door.Close()
	return door.WhoAmI(ctx)
}

// pair never brings back an actor that was removed.
func (w *wirer) pair(ctx context.Context, step *WireStep) (err error) {
	w.self, err = w.whoAmI(ctx)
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
	if err := errors.Join(w.place.save(w.choices), w.identity.Save(w.place.identity())); err != nil {
		return err
	}
	if err := w.getApproved(ctx); err != nil {
		return err
	}
	w.paired = true
	step.did("paired as %s", w.self.Name)
	return nil
}

func (w *wirer) getApproved(ctx context.Context) error {
	door, err := w.identity.Client()
	if err != nil {
		return err
	}
	defer door.Close()
	pairing, err := door.Pair(ctx)
	switch {
	case err != nil:
		return err
	case !w.choices.Outside:
		if _, err := (Owner{}).Approve(ctx, actor.Approval{Code: pairing.Code}); err != nil {
			return err
		}
	case w.OnCode != nil:
		w.OnCode(w.Name, pairing.Code)
	}
	for {
		if w.self, err = door.WhoAmI(ctx); errors.Is(err, actor.ErrUnknown) {
			return problem.Refused("the code was not approved in time").Hint("run this again for a new one")
		} else if !errors.Is(err, actor.ErrPending) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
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
