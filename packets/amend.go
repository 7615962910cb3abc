package packets

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/packets/internal/git"
)

// OpenCommit returns a commit of the repository at dir, by its full id, as a candidate
// with no base.
func OpenCommit(ctx context.Context, dir, id string) (*Candidate, error) {
	repo, err := git.Open(ctx, git.Options{Dir: dir})
	if err != nil {
		return nil, err
	}
	c := &Candidate{Repository: repo.Name(), Root: repo.Root(), GitDir: repo.CommonDir, repo: repo}
	if c.tip, err = repo.CommitByID(ctx, git.ID(id)); errors.Is(err, git.ErrMissing) {
		err = problem.Input("commit %w", err).Hint("fetch it first")
	}
	if err != nil {
		return nil, errors.Join(err, repo.Close())
	}
	c.Commit, c.Tree = string(c.tip.ID), string(c.tip.Tree)
	return c, nil
}

// Amend works out what files make of the commit, and fails if they would touch any
// other path. The new objects last until Close, outside the repository.
func (c *Candidate) Amend(ctx context.Context, files []edit.File) (edit.Result, error) {
	entries, data := map[string]git.Entry{}, map[string][]byte{}
	for _, f := range files {
		entry := git.Entry{Mode: git.Mode(f.Mode)}
		if f.Mode != edit.Absent {
			var err error
			if entry.ID, err = c.repo.KeepBlob(f.Data); err != nil {
				return edit.Result{}, err
			}
		}
		entries[f.Path], data[f.Path] = entry, f.Data
	}
	tree, err := c.repo.KeepTree(ctx, c.tip.Tree, entries)
	if err != nil {
		return edit.Result{}, c.explainMissing(err)
	}
	paths, err := c.repo.Walk(ctx, c.tip.Tree, tree)
	if err != nil {
		return edit.Result{}, c.explainMissing(err)
	}
	result := edit.Result{Tree: string(tree), Content: contentDigest(paths)}
	for _, p := range paths {
		want, named := entries[p.Name]
		if delete(entries, p.Name); !named {
			want = p.Old
		}
		if p.New != want {
			return edit.Result{}, fmt.Errorf("the change does not say what becomes of %s", p.Name)
		}
		if p.Old != p.New {
			result.Files = append(result.Files, edit.File{Path: p.Name, Mode: edit.Mode(p.New.Mode), Old: string(p.Old.ID), New: string(p.New.ID), Data: data[p.Name]})
		}
	}
	if len(entries) > 0 {
		return edit.Result{}, fmt.Errorf("the change names %q, which neither commit has", slices.Sorted(maps.Keys(entries))[0])
	}
	return result, nil
}

// CommitAmended makes a child of the commit from what Amend returned, and returns its id
// and its patch as a mail. The repository gets the objects and a new branch, or nothing if
// branch is "". No work tree, index, hook or setting is touched or heeded.
func (c *Candidate) CommitAmended(ctx context.Context, amended edit.Result, branch, message string) (commit string, patch []byte, err error) {
	if branch != "" {
		if err := c.repo.CheckNewBranch(ctx, branch); err != nil {
			return "", nil, err
		}
	}
	id, err := c.repo.KeepCommit(git.ID(amended.Tree), c.tip.ID, message)
	if err == nil {
		patch, err = c.repo.Patch(ctx, id)
	}
	if err == nil && branch != "" {
		err = c.repo.CreateBranch(ctx, branch, id)
	}
	if err != nil {
		return "", nil, err
	}
	return string(id), patch, nil
}

// CheckNewBranch says why the repository at dir could not get a branch of this name.
func CheckNewBranch(ctx context.Context, dir, branch string) error {
	repo, err := git.Open(ctx, git.Options{Dir: dir})
	if err != nil {
		return err
	}
	defer repo.Close()
	return repo.CheckNewBranch(ctx, branch)
}
