package runtimes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/userland"
	"github.com/sequester/sequester/isolation/runtimes/internal/loader"
	"github.com/sequester/sequester/isolation/runtimes/internal/tree"
)

// joinerVersion goes up whenever two runtimes would give other files than before.
const joinerVersion = 1

// Join opens a runtime that has the files of both, and the entry and version of program.
// Its files are links to theirs, and a second call reads none of them.
//
// Where both have a shared library, that of base stays, if it serves program too. Any
// other file that differs is an error.
func (s *Store) Join(ctx context.Context, program, base *Runtime) (*Runtime, error) {
	r, err := s.join(ctx, program, base)
	if err != nil {
		return nil, fmt.Errorf("join %s with %s: %w", program.Name, base.Name, err)
	}
	return r, nil
}

func (s *Store) join(ctx context.Context, program, base *Runtime) (*Runtime, error) {
	memo := s.memoName(fmt.Appendf(nil, "join %d %s %s", joinerVersion, program.Digest, base.Digest))
	if digest, _ := readMemo(memo); digest != "" {
		if r, err := s.Get(digest); err == nil {
			return r, nil
		}
	}
	added, err := program.hashed(ctx)
	if err != nil {
		return nil, err
	}
	files, err := base.hashed(ctx)
	if err != nil {
		return nil, err
	}
	if err := overlay(files, added); err != nil {
		return nil, err
	}
	work, err := s.newScratch()
	if err != nil {
		return nil, err
	}
	defer work.discard()
	digest, err := work.write(ctx, record{
		Name: program.Name + "+" + base.Name, Version: program.Version, Entry: program.Entry, Env: joinEnv(program.Env, base.Env),
	}, files)
	if err != nil {
		return nil, err
	}
	r, err := work.publish(digest)
	if err == nil {
		work.writeMemo(memo, digest, nil)
	}
	return r, err
}

// hashed returns the runtime's files with their Sums, unless they have changed.
func (r *Runtime) hashed(ctx context.Context) (*tree.Tree, error) {
	files, err := tree.Read(r.root)
	if err != nil {
		return nil, damaged(r.Digest, err)
	}
	for _, n := range files.All() {
		if !n.IsFile() {
			continue
		}
		if err := n.Hash(ctx); err != nil {
			return nil, err
		}
	}
	return files, r.checkDigest(files)
}

// joinEnv prefers the values of program. A list of folders gets both, those of base first.
func joinEnv(program, base []string) []string {
	env := userland.WithDefaults(program, base...)
	for _, variable := range base {
		name, _, _ := strings.Cut(variable, "=")
		i := slices.IndexFunc(env, func(set string) bool { return strings.HasPrefix(set, name+"=") })
		if (name == "PATH" || name == libraryPathName) && env[i] != variable {
			env[i] = variable + ":" + strings.TrimPrefix(env[i], name+"=")
		}
	}
	return env
}

// A rival is a library that both runtimes have.
type rival struct{ kept, dropped loader.Versions }

func overlay(base, added *tree.Tree) error {
	rivals, placed := map[string]rival{}, tree.New()
	for name, n := range added.All() {
		_, ours := added.Resolve(name)
		_, theirs := base.Resolve(name)
		switch {
		case base.Find(name) == nil:
			node := func() *tree.Node {
				return &tree.Node{Kind: n.Kind, Target: n.Target, Source: n.Source, Time: n.Time, Sum: n.Sum}
			}
			if err := cmp.Or(base.Put(name, node()), placed.Put(name, node())); err != nil {
				return err
			}
		case ours.IsFile() && theirs.IsFile() && *ours.Sum == *theirs.Sum:
		case ours.IsFile() && theirs.IsFile():
			r := rival{versionsOf(theirs), versionsOf(ours)}
			if r.kept.Library == "" || r.kept.Library != r.dropped.Library {
				return problem.Refused("each has a different %.200q", name)
			}
			rivals[r.kept.Library] = r
		case n.Kind == tree.Link && n.Target == base.Find(name).Target:
		case n.Kind != tree.Folder || theirs == nil || theirs.Kind != tree.Folder:
			return problem.Refused("each has another kind of file at %.200q", name)
		}
	}
	return checkServed(placed, rivals)
}

// checkServed asks of the libraries that were kept what the loader will.
func checkServed(files *tree.Tree, rivals map[string]rival) error {
	if len(rivals) == 0 {
		return nil
	}
	for name, n := range files.All() {
		if !n.IsFile() {
			continue
		}
		for library, needed := range versionsOf(n).Needed {
			r, replaced := rivals[library]
			for _, version := range needed {
				switch {
				case !replaced || !slices.Contains(r.dropped.Defined, version):
				case !slices.Contains(r.kept.Defined, version):
					return problem.Refused("%.200q needs %.40q, and the other's %.80q is older", name, version, library)
				case version == "GLIBC_PRIVATE" && !slices.Equal(r.kept.Defined, r.dropped.Defined):
					return problem.Refused("%.200q is part of another release of glibc than the other's %.80q", name, library)
				}
			}
		}
	}
	return nil
}

func versionsOf(n *tree.Node) loader.Versions {
	file, err := n.Open()
	if err != nil {
		return loader.Versions{} // It has just been hashed.
	}
	defer file.Close()
	return loader.ReadVersions(file)
}
