package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// Commit returns the commit that a revision names, through any tags. The
// revision goes to git as data, so it is never an option. An unknown one gives
// an error that wraps ErrMissing.
func (r *Repo) Commit(ctx context.Context, revision string) (Commit, error) {
	if revision == "" || len(revision) > 1024 || strings.ContainsAny(revision, "\x00\r\n") {
		return Commit{}, fmt.Errorf("%.40q %w", revision, ErrMissing)
	}
	for name := revision; ; {
		var o Object
		if err := r.readNames(ctx, []string{name}, func(read Object) error { o = read; return nil }); err != nil {
			return Commit{}, err
		}
		if validID(name, r.idSize()) && o.ID != ID(name) {
			return Commit{}, damaged(ID(name))
		}
		switch o.Type {
		case CommitType:
			return parseCommit(o, r.idSize())
		case tagType:
			target, _, ok := cutIDLine(string(o.Data), "object ", r.idSize())
			if !ok {
				return Commit{}, malformed(o.ID, "it is a tag of nothing")
			}
			name = string(target)
		default:
			return Commit{}, problem.Input("%q names a %s, not a commit", revision, o.Type)
		}
	}
}

// MergeBase returns a best common ancestor of two commits, or "" if none is known.
func (r *Repo) MergeBase(ctx context.Context, a, b Commit) (ID, error) {
	if a.ID == b.ID || a.ID == b.Parent {
		return a.ID, nil
	}
	out, err := r.run(ctx, r.env, "merge-base", string(a.ID), string(b.ID))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	if err != nil {
		return "", failed("find the merge base: %w", err)
	}
	base := strings.TrimSpace(out)
	if !validID(base, r.idSize()) {
		return "", problem.Input("git merge-base answered %.80q", out)
	}
	return ID(base), nil
}

// Shallow reports whether the repository lacks some of its history.
func (r *Repo) Shallow() bool {
	_, err := os.Stat(filepath.Join(r.CommonDir, "shallow"))
	return err == nil
}

const (
	localPrefix  = "refs/heads/"
	remotePrefix = "refs/remotes/"
)

// Branches are the local and remote-tracking branches, by their full ref names.
type Branches struct {
	Current string // "" on a detached or unborn HEAD
	Default string // where changes land; "" if nothing says
	all     []string
}

// Branches lists the branches.
func (r *Repo) Branches(ctx context.Context) (Branches, error) {
	out, err := r.run(ctx, r.env, "for-each-ref", "--format=%(HEAD)%(refname) %(symref)", localPrefix, remotePrefix)
	if err != nil {
		return Branches{}, failed("list the branches: %w", err)
	}
	var b Branches
	for line := range strings.Lines(out) {
		ref, target, _ := strings.Cut(strings.TrimSpace(line[1:]), " ")
		b.all = append(b.all, ref)
		if line[0] == '*' {
			b.Current = ref
		}
		if ref == remotePrefix+"origin/HEAD" {
			b.Default = target
		}
	}
	if b.Default == "" && r.WorkTree == "" {
		b.Default = b.Current
	}
	for _, name := range []string{"main", "master", "trunk"} {
		if b.Default == "" {
			b.Default = b.first(remotePrefix+"origin/"+name, localPrefix+name)
		}
	}
	return b, nil
}

// Named returns the short name of the branch that a revision names outright,
// or "" if it names none or the default one. "origin/fix" and "fix" are both "fix".
func (b Branches) Named(revision string) string {
	ref := b.Current
	if revision != "HEAD" && revision != "@" {
		ref = b.first(revision, "refs/"+revision, localPrefix+revision, remotePrefix+revision)
	}
	if name := shortName(ref); name != shortName(b.Default) && name != "HEAD" {
		return name
	}
	return ""
}

func (b Branches) first(refs ...string) string {
	for _, ref := range refs {
		if slices.Contains(b.all, ref) {
			return ref
		}
	}
	return ""
}

func shortName(ref string) string {
	if remote, ok := strings.CutPrefix(ref, remotePrefix); ok {
		_, name, _ := strings.Cut(remote, "/")
		return name
	}
	return strings.TrimPrefix(ref, localPrefix)
}
