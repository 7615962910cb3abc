package packets

import (
	"context"
	"errors"

	"github.com/sequester/sequester/internal/edit"
)

// Traces are what stays of a change when it is amended, rebased or built upon.
type Traces struct {
	// Files has one for each changed path, by what the change puts there.
	Files []string
	// Trees are those of the commits from the base, which is left out, to the commit.
	Trees []string
}

// Traces reads no file.
func (c *Candidate) Traces(ctx context.Context) (t Traces, err error) {
	if c.repo == nil {
		return t, errors.New("trace the change: the candidate does not come from Resolve")
	}
	paths, err := c.paths(ctx)
	if err != nil {
		return t, c.explainMissing(err)
	}
	for _, p := range paths {
		if p.Old != p.New {
			t.Files = append(t.Files, edit.File{Path: p.Name, Old: string(p.Old.ID), New: string(p.New.ID)}.Trace())
		}
	}
	if t.Trees = []string{c.Tree}; c.Worktree || c.base.ID == "" {
		return t, nil
	}
	trees, err := c.repo.TreesSince(ctx, c.base, c.tip, c.uploaded)
	for _, tree := range trees {
		if tree != c.base.Tree {
			t.Trees = append(t.Trees, string(tree))
		}
	}
	return t, err
}
