package git

import (
	"context"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/spell"
)

// Limits on two trees together. They count a subtree at each place where it is
// used, so a few small objects cannot unfold into billions of paths.
const (
	maxPaths     = 500_000  // files and folders
	MaxPathSize  = 4000     // bytes in one path, as spelled
	maxPathBytes = 64 << 20 // bytes in all paths
)

// Path is a file, link or submodule in either of two trees.
type Path struct {
	Name     string // spelled by package spell
	Old, New Entry
}

// Walk lists every path of two trees, sorted by name. Either may be "".
func (r *Repo) Walk(ctx context.Context, oldTree, newTree ID) ([]Path, error) {
	return r.walk(ctx, oldTree, newTree, func(ID) {})
}

// walk also tells each tree that it reads.
func (r *Repo) walk(ctx context.Context, oldTree, newTree ID, reading func(ID)) ([]Path, error) {
	w := walker{next: []folderPair{{"", oldTree, newTree}}}
	for len(w.next) > 0 {
		level := w.next
		w.next = nil
		if err := r.readLevel(ctx, level, reading, w.visit); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(w.paths, func(a, b Path) int { return strings.Compare(a.Name, b.Name) })
	return w.paths, nil
}

type folderPair struct {
	prefix   string
	old, new ID
}

// ids lists the trees to read for p: one, unless it has two that differ.
func (p folderPair) ids() []ID {
	return slices.DeleteFunc(slices.Compact([]ID{p.old, p.new}), func(id ID) bool { return id == "" })
}

// readLevel reads all folders of one depth in one exchange with git.
func (r *Repo) readLevel(ctx context.Context, level []folderPair, reading func(ID), visit func(prefix string, before, after tree) error) error {
	var ids []ID
	for _, pair := range level {
		ids = append(ids, pair.ids()...)
	}
	read := map[ID]tree{}
	return r.Read(ctx, TreeType, ids, func(o Object) (err error) {
		reading(o.ID)
		if read[o.ID], err = parseTree(o, r.idSize()); err != nil {
			return err
		}
		if pair := level[0]; len(read) == len(pair.ids()) {
			err = visit(pair.prefix, read[pair.old], read[pair.new])
			level = level[1:]
			clear(read)
		}
		return err
	})
}

type walker struct {
	paths        []Path
	next         []folderPair
	count, bytes int
}

func (w *walker) visit(prefix string, before, after tree) error {
	for name, entry := range after {
		if err := w.add(prefix+spell.Name(name), before[name], entry); err != nil {
			return err
		}
	}
	for name, entry := range before {
		if _, stays := after[name]; !stays {
			if err := w.add(prefix+spell.Name(name), entry, Entry{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// add files one name, which may be a folder on one side and a file on the other.
func (w *walker) add(name string, before, after Entry) error {
	w.count++
	w.bytes += len(name)
	switch {
	case len(name) > MaxPathSize:
		return problem.Input("the path %.80q... is longer than %d bytes", name, MaxPathSize).Hint("shorten it")
	case w.count > maxPaths || w.bytes > maxPathBytes:
		return problem.Input("the commit has more than %d paths, or more than %d MiB of them", maxPaths, maxPathBytes>>20).
			Hint("a packet lists every path, even an excluded one, so review a smaller repository")
	}
	var pair folderPair
	if before.Mode == folder {
		pair.old, before = before.ID, Entry{}
	}
	if after.Mode == folder {
		pair.new, after = after.ID, Entry{}
	}
	if pair.old != "" || pair.new != "" {
		pair.prefix = name + "/"
		w.next = append(w.next, pair)
	}
	if before.Mode != "" || after.Mode != "" {
		w.paths = append(w.paths, Path{name, before, after})
	}
	return nil
}
