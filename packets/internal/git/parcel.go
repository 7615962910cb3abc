package git

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sequester/sequester/internal/problem"
)

// maxSearched bounds the commits that are read in search of the base.
const maxSearched = 200_000

// A Parcel lists the objects that a review of one change needs.
type Parcel struct {
	// Commits lead from the commit to its base by a shortest way, which proves the ancestry.
	Commits []ID
	Trees   []ID
	// Blobs are all the commit's, and those of the base that it changes. The two
	// versions of a path are neighbours, so they compress well.
	Blobs []ID
}

// Parcel lists what a review of tip against base needs. It reads the commits and the
// trees, but no blob. It does not ask git for a commit that mayHave rules out.
func (r *Repo) Parcel(ctx context.Context, base, tip Commit, mayHave func(ID) bool) (p Parcel, err error) {
	if p.Commits, err = r.descent(ctx, base.ID, tip, mayHave); err != nil {
		return Parcel{}, err
	}
	trees := map[ID]bool{}
	paths, err := r.walk(ctx, base.Tree, tip.Tree, func(id ID) { trees[id] = true })
	if err != nil {
		return Parcel{}, err
	}
	p.Trees = slices.Sorted(maps.Keys(trees))
	listed := map[ID]bool{}
	for _, path := range paths {
		for _, entry := range []Entry{path.Old, path.New} {
			if entry.Mode != "" && entry.Mode != Submodule && !listed[entry.ID] {
				listed[entry.ID], p.Blobs = true, append(p.Blobs, entry.ID)
			}
		}
	}
	return p, nil
}

// descent goes by each commit's own bytes, whose hash is checked.
func (r *Repo) descent(ctx context.Context, base ID, tip Commit, mayHave func(ID) bool) ([]ID, error) {
	if base == "" {
		if tip.Parent != "" {
			return nil, problem.Input("commit %s is not a first commit, and no base is named", tip.ID.Short()).Hint("name its base")
		}
		return []ID{tip.ID}, nil
	}
	childOf := map[ID]ID{tip.ID: ""}
	for next := []ID{tip.ID}; len(next) > 0 && childOf[base] == ""; next = next[1:] {
		parents, err := r.Parents(ctx, next[0])
		if err != nil && !errors.Is(err, ErrMissing) { // the edge of a shallow clone
			return nil, err
		}
		for _, parent := range parents {
			if _, seen := childOf[parent]; !seen && mayHave(parent) {
				childOf[parent], next = next[0], append(next, parent)
			}
		}
		if len(childOf) > maxSearched {
			return nil, problem.Input("more than %d commits lie between %s and its base", maxSearched, tip.ID.Short()).Hint("review a shorter range")
		}
	}
	if childOf[base] == "" {
		return nil, problem.Input("the commits do not show that %s is an ancestor of %s", base.Short(), tip.ID.Short()).
			Hint("name the merge base, and send the commits between the two")
	}
	var way []ID
	for id := base; id != ""; id = childOf[id] {
		way = append(way, id)
	}
	return way, nil
}
