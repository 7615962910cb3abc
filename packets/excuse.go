package packets

import (
	"context"
	"path"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/spell"
	"github.com/sequester/sequester/packets/internal/git"
	"github.com/sequester/sequester/packets/internal/lockfile"
	"github.com/sequester/sequester/packets/internal/media"
)

// settleExcuses decides whether a change gets a built-in excuse. It is apart
// from read, as only a changed file is worth parsing.
func (b *builder) settleExcuses(before, after *view) {
	for _, v := range []*view{before, after} {
		if v == nil {
			continue
		}
		switch aliased := b.aliased[foldedName(v.path)]; {
		case aliased && v.kind == kindMedia:
			v.kind = kindAliased
		case !aliased && v.kind == kindText && v.Mode == git.File && v.encoding == "":
			if lock, ok := lockfile.Parse(v.path, v.Masked); ok {
				v.kind, v.lock = kindLockfile, lock
			}
		}
	}
	// An empty summary cannot stand in for a change.
	if before != nil && after != nil && before.lock != nil && after.lock != nil && before.ID != after.ID &&
		path.Base(before.path) == path.Base(after.path) && lockfile.Compare(before.lock, after.lock).Empty() {
		before.kind, before.lock, after.kind, after.lock = kindText, nil, kindText, nil
	}
}

// findAliased returns the file names that a link of the commit, even an
// excluded one, leads to under another kind of name. It goes by last elements
// alone, so no linked folder or absolute path gets round it.
func (b *builder) findAliased(ctx context.Context, paths []git.Path) (map[string]bool, error) {
	var ids []git.ID
	names := map[git.ID][]string{}
	for _, p := range paths {
		if id := p.New.ID; p.New.Mode == git.Link {
			if names[id] == nil {
				ids = append(ids, id)
			}
			names[id] = append(names[id], foldedName(p.Name))
		}
	}
	var reached []string
	targets, size := map[string][]string{}, 0
	err := b.repo.Read(ctx, git.BlobType, ids, func(blob git.Object) error {
		if size += len(blob.Data); blob.TooLarge {
			size += git.MaxObjectSize
		}
		if size > maxLinksSize {
			return problem.Input("the commit's symbolic links are larger than %d MiB together", maxLinksSize>>20).
				Hint("remove the links whose targets are no paths")
		}
		raw, _, _ := strings.Cut(string(blob.Data[:min(len(blob.Data), maxLinkSize)]), "\x00") // as a checkout reads it
		target := foldedName(spell.Name(path.Base(raw)))
		for _, name := range names[blob.ID] {
			targets[name] = append(targets[name], target)
			if name != target && (!media.Named(name) || !media.Named(target)) {
				reached = append(reached, target)
			}
		}
		return nil
	})
	aliased := map[string]bool{}
	for ; len(reached) > 0; reached = reached[1:] {
		if name := reached[0]; !aliased[name] {
			aliased[name], reached = true, append(reached, targets[name]...)
		}
	}
	return aliased, err
}

func foldedName(filePath string) string { return strings.ToLower(path.Base(filePath)) }
