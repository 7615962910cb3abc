package packets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/packets/internal/git"
)

// ErrNoRepository is wrapped by the error for a folder that lies in no repository.
var ErrNoRepository = git.ErrNoRepository

// LandingOptions ask whether a review covers what a commit brings to a branch.
// Ids are full and in lower case.
type LandingOptions struct {
	// Dir is any folder of the repository; "" is the current one.
	Dir string
	// Base, Reviewed and Tree are the review's base ("" for none), its commit and
	// that commit's tree.
	Base, Reviewed, Tree string
	// Commit is the one that lands; "" is Reviewed.
	Commit string
	// Onto is the revision that it lands on, or "" if that is not known.
	Onto string
}

// Landing is the answer of CheckLanding.
type Landing struct {
	// Objection says why the review does not cover the commit, or is "" if it does.
	Objection string
	// Cure goes with some objections.
	Cure string
}

// CheckLanding reports whether landing a commit changes no more than a review saw.
// Config, grafts, replace refs and the commit-graph have no say.
//
// A review sees the difference of two trees, while a merge applies the difference
// from the merge base. A commit that has the reviewed tree but descends from later
// commits of the branch therefore undoes them, unseen.
func CheckLanding(ctx context.Context, opts LandingOptions) (Landing, error) {
	repo, err := openFor(ctx, opts.Dir, opts.Onto)
	if err != nil {
		return Landing{}, err
	}
	defer repo.Close()
	l := lander{repo: repo, base: git.ID(opts.Base), reviewed: git.ID(opts.Reviewed), tree: git.ID(opts.Tree), onto: opts.Onto}
	return l.check(ctx, git.ID(cmp.Or(opts.Commit, opts.Reviewed)))
}

type lander struct {
	repo                 *git.Repo
	base, reviewed, tree git.ID
	onto                 string
	target               git.ID // what onto names
}

func objection(cure, format string, args ...any) (Landing, error) {
	return Landing{Objection: fmt.Sprintf(format, args...), Cure: cure}, nil
}

func (l *lander) check(ctx context.Context, id git.ID) (Landing, error) {
	if l.onto != "" {
		if landing, err := l.findTarget(ctx); err != nil || landing.Objection != "" {
			return landing, err
		}
	}
	commit, err := l.repo.CommitByID(ctx, id)
	switch missing := errors.Is(err, git.ErrMissing); {
	case missing && id == l.reviewed && (l.onto == "" || l.target == l.base): // nothing later to undo
		return Landing{}, nil
	case missing && id == l.reviewed:
		return Landing{}, problem.Input("commit %s is not in this repository, so nothing shows that it keeps what %q gained after the review's base", id.Short(), l.onto).
			Hint("fetch it: git fetch origin %s", id).
			Hint("after a squash, name the commit that landed with --commit")
	case missing:
		return objection("if it has the reviewed tree, fetch it: git fetch origin "+string(id), "commit %s is not in this repository", id.Short())
	case err != nil:
		return Landing{}, err
	case commit.Tree != l.tree:
		return objection("review that commit", "commit %s has other files than were reviewed", id.Short())
	}

	parents, err := l.repo.Parents(ctx, id)
	switch {
	case err != nil:
		return Landing{}, err
	case l.onlyBase(parents), id == l.reviewed && l.onto == "":
		return Landing{}, nil
	case l.onto == "":
		return l.checkMerge(ctx, id, parents)
	}

	bases, err := l.repo.MergeBases(ctx, id, l.target)
	landed := slices.Contains(bases, id)
	if err == nil && !landed {
		err = l.needHistory(ctx, id)
	}
	switch {
	case err != nil:
		return Landing{}, err
	case landed && id == l.reviewed, l.onlyBase(bases):
		return Landing{}, nil
	case landed:
		return l.checkMerge(ctx, id, parents)
	case id == l.reviewed:
		return l.checkOverlap(ctx, bases)
	}
	return objection(l.reviewAgain(id), "commit %s has the reviewed files, but does not leave %s at the review's base %s, so it could undo later commits",
		id.Short(), l.onto, l.base.Short())
}

func (l *lander) onlyBase(ids []git.ID) bool {
	return len(ids) == 0 && l.base == "" || len(ids) == 1 && ids[0] == l.base
}

func (l *lander) reviewAgain(commit git.ID) string {
	return fmt.Sprintf("review against the new base: sequester review %s..%s", l.onto, commit.Short())
}

// findTarget resolves onto, which must have the base in its history.
func (l *lander) findTarget(ctx context.Context) (Landing, error) {
	if l.base == "" {
		return objection("", "a first commit has no base to find in %s", l.onto)
	}
	switch refs, err := l.repo.Lookalikes(ctx, l.onto); {
	case err != nil:
		return Landing{}, err
	case len(refs) > 0:
		return Landing{}, problem.Input("%.200q is ambiguous: git takes it for %.200q, not %.200q", l.onto, refs[0], refs[1]).
			Hint("give the full name of a ref that this clone has, or a commit id")
	}
	target, err := findCommit(ctx, l.repo, l.onto)
	if err != nil {
		return Landing{}, err
	}
	l.target = target.ID
	base, err := l.repo.CommitByID(ctx, l.base)
	var common git.ID
	if err == nil {
		common, err = l.repo.MergeBase(ctx, base, target)
	}
	switch {
	case err != nil && !errors.Is(err, git.ErrMissing): // a whole history has all its ancestors
		return Landing{}, err
	case common == l.base:
		return Landing{}, nil
	case l.repo.Shallow():
		return Landing{}, problem.Input("this shallow clone cannot show that %s is an ancestor of %q", l.base, l.onto).Hint(unshallowHint)
	}
	return objection("", "the review's base %s is not in the history of %s, so the change would bring unreviewed commits", l.base, l.onto)
}

func (l *lander) needHistory(ctx context.Context, commit git.ID) error {
	cut, err := l.repo.CutSince(ctx, l.base, commit, l.target)
	if err == nil && cut {
		return problem.Input("this shallow clone cannot show where commit %s leaves %q", commit.Short(), l.onto).Hint(unshallowHint)
	}
	return err
}

// checkOverlap is for the reviewed commit when it shares more with the target than
// the review's base. That is harmless if it leaves alone what the shared commits did.
func (l *lander) checkOverlap(ctx context.Context, shared []git.ID) (Landing, error) {
	descends := false
	for _, later := range shared {
		// The fork is the base itself, unless later is on a side branch that both merged.
		forks, err := l.repo.MergeBases(ctx, l.base, later)
		if err != nil {
			return Landing{}, err
		}
		descends = descends || l.onlyBase(forks)
		if len(forks) == 0 {
			forks = []git.ID{""}
		}
		cure := l.reviewAgain(l.reviewed)
		if len(shared) > 1 {
			cure = fmt.Sprintf("merge %s into the branch, or rebase it, and review against the new base", l.onto)
		}
		for _, fork := range forks {
			switch path, err := l.changedTwice(ctx, fork, later); {
			case err != nil:
				return Landing{}, explainUnfetched(err, fmt.Sprintf("git log --raw -m %s %s", l.reviewed.Short(), l.base.Short()))
			case path != "":
				return objection(cure, "the commit builds on %s, which %s gained after the review's base, and changes %.200q again; the review did not see what that undoes",
					later.Short(), l.onto, path)
			}
		}
	}
	if !descends {
		return objection(l.reviewAgain(l.reviewed), "the commit does not descend from the review's base %s", l.base.Short())
	}
	return Landing{}, nil
}

// changedTwice returns a path that changes from fork to middle and again from there
// to the reviewed tree, or "". A fork of "" has no files.
func (l *lander) changedTwice(ctx context.Context, fork, middle git.ID) (string, error) {
	var from git.Commit
	via, err := l.repo.CommitByID(ctx, middle)
	if err == nil && fork != "" {
		from, err = l.repo.CommitByID(ctx, fork)
	}
	if err != nil {
		return "", err
	}
	first, err := l.repo.Walk(ctx, from.Tree, via.Tree)
	if err != nil {
		return "", err
	}
	changed := map[string]bool{}
	for _, path := range first {
		if path.Old != path.New {
			changed[path.Name] = true
		}
	}
	second, err := l.repo.Walk(ctx, via.Tree, l.tree)
	for _, path := range second {
		if path.Old != path.New && changed[path.Name] {
			return path.Name, nil
		}
	}
	return "", err
}

// checkMerge is for another commit than the reviewed one, with more than the base
// for parents, when no merge base says where it leaves the target.
//
// Descent from the base is not enough for the merged side: once a merge has landed,
// the commits that the target had before it look like any others on that side. So
// the side may hold only what the reviewed commit held.
func (l *lander) checkMerge(ctx context.Context, merge git.ID, parents []git.ID) (Landing, error) {
	const cure = "pass --onto with the branch as it was before the commit landed, or review that commit"
	if len(parents) != 2 || parents[0] != l.base {
		return objection(cure, "commit %s has the reviewed files, but is neither a child of the review's base nor a merge into it, so it could undo later commits", merge.Short())
	}
	side := parents[1]
	copied, err := l.copiesReviewed(ctx, side)
	switch {
	case errors.Is(err, git.ErrMissing) && l.repo.Shallow():
		return Landing{}, problem.Input("this shallow clone cannot show what commit %s merges", merge.Short()).Hint(unshallowHint)
	case errors.Is(err, git.ErrMissing):
		return objection(fmt.Sprintf("fetch the reviewed commit (git fetch origin %s), or %s", l.reviewed, cure),
			"commit %s merges several commits, and the reviewed ones are not here to compare", merge.Short())
	case err != nil:
		return Landing{}, err
	case !copied:
		return objection(cure, "commit %s merges other commits than were reviewed, so it could undo later commits", merge.Short())
	case l.onto == "":
		return Landing{}, nil
	}

	if err := l.needHistory(ctx, merge); err != nil {
		return Landing{}, err
	}
	merged, errMerged := l.repo.Since(ctx, l.base, side)
	mainline, errMainline := l.repo.MainlineSince(ctx, l.base, l.target)
	if err := cmp.Or(errMerged, errMainline); err != nil {
		return Landing{}, err
	}
	slices.Sort(merged)
	for _, id := range mainline {
		if _, found := slices.BinarySearch(merged, id); found {
			return objection(cure, "commit %s merges %s, which %s gained after the review's base, so it could undo it", merge.Short(), id.Short(), l.onto)
		}
	}
	return Landing{}, nil
}

// copiesReviewed reports whether side is the reviewed commit, a squash of it onto
// the base, or a line of commits with the same trees as the reviewed line.
func (l *lander) copiesReviewed(ctx context.Context, side git.ID) (bool, error) {
	original := git.Commit{ID: l.reviewed, Tree: l.tree}
	for side != original.ID {
		commit, err := l.repo.CommitByID(ctx, side)
		if err != nil || commit.Tree != original.Tree {
			return false, err
		}
		parents, err := l.repo.Parents(ctx, side)
		if err != nil || len(parents) != 1 || l.onlyBase(parents) {
			return err == nil && l.onlyBase(parents), err
		}
		if original, err = l.repo.CommitByID(ctx, original.ID); err != nil || original.Parent == l.base || original.Parent == "" {
			return false, err
		}
		if original, err = l.repo.CommitByID(ctx, original.Parent); err != nil {
			return false, err
		}
		side = parents[0]
	}
	return true, nil
}
