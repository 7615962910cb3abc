package orchestrator

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/actor"
)

// Unwire takes back what Wire wrote, except where the user has changed it since, and
// removes the actor if the caller can. Of the options it reads Host, Name and OnStep.
func Unwire(ctx context.Context, options WireOptions) error {
	w := &wirer{WireOptions: options}
	return w.run(ctx, []wireStage{{"files", w.restore}, {"actor", w.retire}})
}

func (w *wirer) restore(_ context.Context, step *WireStep) error {
	if err := w.open(); err != nil {
		return err
	}
	undone := w.files.PlanUndo()
	if undone.Err != nil {
		return undone.Err
	}
	step.Status, step.Detail, step.Notes = WireSkip, "nothing of the wiring is left", undone.Notes
	if len(undone.Changed) > 0 {
		step.did("restored %s", strings.Join(undone.Changed, ", "))
		step.note("backups stay in %s", filepath.Join(string(w.place), "backups"))
		if w.choices.Provider != "" {
			step.note("a provider's key that was moved into Sequester is not put back; give %s its key or login again", w.Host)
		}
	}
	return w.files.Commit()
}

func (w *wirer) retire(ctx context.Context, step *WireStep) error {
	step.Status, step.Detail = WireSkip, "there is none"
	if w.stored != nil || w.damaged != nil {
		step.did("its private key is deleted")
		if err := w.removeActor(ctx, step); err != nil {
			step.note("the actor is still on the books (%v); the owner removes it with `sequester actors remove %s`", err, w.Name)
		}
	}
	for _, path := range []string{w.place.identity(), w.place.choices()} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// removeActor goes by the key, since the name may be another's by now.
func (w *wirer) removeActor(ctx context.Context, step *WireStep) error {
	if w.choices.Outside {
		return errors.New("the authority is outside")
	}
	if w.damaged != nil {
		return w.damaged
	}
	roster, err := Owner{}.Actors(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(roster.Actors, func(a actor.Info) bool { return a.Key == w.identity.Key() })
	if i < 0 {
		return nil
	}
	if _, err := (Owner{}).Remove(ctx, roster.Actors[i].Name); err != nil {
		return err
	}
	step.did("removed %s, with its scopes", roster.Actors[i].Name)
	return nil
}
