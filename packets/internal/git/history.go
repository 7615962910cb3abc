package git

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// CommitByID is Commit for a full id that someone else chose. It never takes the
// id for the name of a ref, an abbreviation or a tag.
func (r *Repo) CommitByID(ctx context.Context, id ID) (Commit, error) {
	if r.IsID(string(id)) {
		if commit, err := r.Commit(ctx, string(id)); err != nil || commit.ID == id {
			return commit, err
		}
	}
	return Commit{}, fmt.Errorf("commit %.64s %w", id, ErrMissing)
}

// Lookalikes returns the ref that git takes a revision's name for, and then others
// that may have been meant. It returns nothing if the name is plain. Whoever can
// push a tag, or name a pull request's branch, can make a ref that git prefers.
func (r *Repo) Lookalikes(ctx context.Context, revision string) ([]string, error) {
	name, _, _ := strings.Cut(revision, "@{")
	if end := strings.IndexAny(name, "~^:"); end >= 0 {
		name = name[:end]
	}
	if name == "HEAD" || r.IsID(name) { // no ref comes before these
		return nil, nil
	}
	out, err := r.run(ctx, r.env, "for-each-ref", "--format=%(refname)")
	if err != nil {
		return nil, failed("list the refs: %w", err)
	}
	all := strings.Split(out, "\n")
	absent := func(ref string) bool { return !slices.Contains(all, ref) }
	// In git's order; see gitrevisions(7).
	found := slices.DeleteFunc([]string{"refs/" + name, "refs/tags/" + name, localPrefix + name, remotePrefix + name}, absent)
	switch origins := remotePrefix + "origin/" + name; {
	case len(found) == 0 || !absent(name):
		return nil, nil
	case strings.HasPrefix(name, "refs/"):
		return []string{found[0], name}, nil
	case len(found) > 1:
		return found, nil
	case found[0] != localPrefix+name && !absent(origins):
		return []string{found[0], origins}, nil
	}
	return nil, nil
}

// IsID reports whether text has the form of a full id in r.
func (r *Repo) IsID(text string) bool { return validID(text, r.idSize()) }

// Parents returns all parents of a commit as its own bytes name them, even at
// the edge of a shallow clone.
func (r *Repo) Parents(ctx context.Context, commit ID) (parents []ID, err error) {
	err = r.Read(ctx, CommitType, []ID{commit}, func(o Object) error {
		_, rest, _ := strings.Cut(string(o.Data), "\n")
		for strings.HasPrefix(rest, "parent ") {
			parent, after, ok := cutIDLine(rest, "parent ", r.idSize())
			if !ok {
				return malformed(o.ID, "it has a bad parent")
			}
			parents, rest = append(parents, parent), after
		}
		return nil
	})
	return parents, err
}

// MergeBases returns every best common ancestor of two commits that is known.
func (r *Repo) MergeBases(ctx context.Context, a, b ID) ([]ID, error) {
	bases, err := r.listCommits(ctx, "merge-base", "--all", string(a), string(b))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil, nil
	}
	return bases, err
}

// Since lists the commits that tip has and base lacks.
func (r *Repo) Since(ctx context.Context, base, tip ID) ([]ID, error) {
	return r.listCommits(ctx, "rev-list", string(tip), "^"+string(base), "--")
}

// MainlineSince is Since along first parents only.
func (r *Repo) MainlineSince(ctx context.Context, base, tip ID) ([]ID, error) {
	return r.listCommits(ctx, "rev-list", "--first-parent", string(tip), "^"+string(base), "--")
}

// CutSince reports whether the edge of a shallow clone hides some of the commits
// that a or b has and base lacks. If so, git may know only older merge bases of
// a and b than the true ones.
func (r *Repo) CutSince(ctx context.Context, base, a, b ID) (bool, error) {
	if !r.Shallow() {
		return false, nil
	}
	roots, err := r.listCommits(ctx, "rev-list", "--max-parents=0", string(a), string(b), "^"+string(base), "--")
	for _, root := range roots {
		if parents, err := r.Parents(ctx, root); err != nil || len(parents) > 0 {
			return true, err
		}
	}
	return false, err
}

func (r *Repo) listCommits(ctx context.Context, args ...string) ([]ID, error) {
	out, err := r.run(ctx, r.env, args...)
	if err != nil {
		return nil, failed("read the history: %w", err)
	}
	var ids []ID
	for id := range strings.FieldsSeq(out) {
		if !r.IsID(id) {
			return nil, problem.Input("git %s answered %.80q", args[0], id)
		}
		ids = append(ids, ID(id))
	}
	return ids, nil
}

// TreesSince lists the tree of each commit that Since would. In a repository that was made
// of a Parcel, it lists those on the way from tip to base, which are all that there are.
func (r *Repo) TreesSince(ctx context.Context, base, tip Commit, parcel bool) (trees []ID, err error) {
	var commits []ID
	if parcel {
		commits, err = r.descent(ctx, base.ID, tip, func(ID) bool { return true })
	} else {
		commits, err = r.Since(ctx, base.ID, tip.ID)
	}
	if err != nil {
		return nil, err
	}
	err = r.Read(ctx, CommitType, commits, func(o Object) error {
		commit, err := parseCommit(o, r.idSize())
		trees = append(trees, commit.Tree)
		return err
	})
	return trees, err
}
