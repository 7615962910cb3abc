package tiles

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"regexp"
	"strings"
	"sync"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
)

// A survey is what a folder held before an export.
type survey struct {
	// checkpoint and witnessed are nil if absent. size is the checkpoint's, or 0.
	checkpoint, witnessed *receipt.Checkpoint
	size                  uint64
	tiles                 map[Tile]bool
	temporary             []string
}

var tileFolder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^tile(/(entries|\d)(/x\d{3})*(/\d{3}\.p)?)?$`)
})

// list refuses a folder that holds anything but the files of a log.
func list(dir string, files fs.FS) (*survey, error) {
	s := &survey{tiles: map[Tile]bool{}}
	return s, fs.WalkDir(files, ".", func(path string, file fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("look into %s: %w", dir, err)
		}
		tile, notATile := ParsePath(path)
		switch regular := file.Type().IsRegular(); {
		case file.IsDir() && path == "lost+found":
			return fs.SkipDir
		case file.IsDir() && (path == "." || tileFolder().MatchString(path)):
		case regular && notATile == nil:
			s.tiles[tile] = true
		case regular && strings.HasPrefix(path, temporaryPrefix):
			s.temporary = append(s.temporary, path)
		case regular && (path == checkpointFile || path == witnessedFile):
		default:
			return problem.Input("%s holds %q, which is no file of a log", dir, path).Hint("name a new or empty folder, or an earlier export of this ledger")
		}
		return nil
	})
}

// check refuses a folder that is not an earlier or interrupted export of r's log.
// Of the tiles under the folder's checkpoint it reads only the last on each level.
func (s *survey) check(ctx context.Context, r *Reader, dir folder) (err error) {
	if s.checkpoint, err = earlierCheckpoint(ctx, r, dir, checkpointFile); err != nil {
		return err
	}
	if s.witnessed, err = earlierCheckpoint(ctx, r, dir, witnessedFile); err != nil {
		return err
	}
	if s.checkpoint != nil {
		s.size = s.checkpoint.Size
	}
	for tile := range tilesBetween(0, s.size) {
		// An interrupted export leaves the partial tiles of the checkpoint in place.
		if !s.tiles[tile] {
			return damaged(dir, "%s is missing", tile.Path())
		}
	}
	for tile := range s.tiles {
		covered := tileAt(s.size, tile.Level, tile.Index).Width
		last := tileAt(s.size, tile.Level, tile.Index+1).Width == 0
		if tile.Width > covered || tile.Width == covered && last {
			if err := compare(ctx, r, dir, tile); err != nil {
				return err
			}
		}
	}
	return nil
}

func earlierCheckpoint(ctx context.Context, r *Reader, dir folder, name string) (*receipt.Checkpoint, error) {
	signed, err := dir.ReadFile(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(signed, []byte(r.checkpoint.Origin+"\n")) {
		return nil, problem.Input("%s holds another log: its file %q is not of %q", dir, name, r.checkpoint.Origin).
			Hint("give each log a folder of its own")
	}
	earlier, err := r.trust.OpenCheckpoint(signed)
	if err != nil {
		return nil, damaged(dir, "its file %q does not verify", name)
	}
	err = r.Extends(ctx, earlier)
	if errors.Is(err, ErrConflict) {
		return nil, problem.Refused("%s holds a longer log or a fork: %w", dir, err).
			Hint("this ledger is an old copy or was rolled back; keep the folder, which has the entries that others may have seen")
	}
	return earlier, err
}

// compare checks a file in the folder against the log.
func compare(ctx context.Context, r *Reader, dir folder, tile Tile) error {
	if tile.Width > tileAt(r.tree.size, tile.Level, tile.Index).Width {
		return problem.Refused("%s holds %s, which is of a longer log than this one of %d entries", dir, tile.Path(), r.tree.size).
			Hint("keep the folder, and name a new one")
	}
	want, err := r.tree.content(ctx, tile)
	if err != nil {
		return err
	}
	got, err := dir.ReadFile(ctx, tile.Path())
	if err != nil {
		return damaged(dir, "%w", err)
	}
	if !bytes.Equal(got, want) {
		return damaged(dir, "%s differs from the ledger's", tile.Path())
	}
	return nil
}

func damaged(dir folder, format string, args ...any) error {
	return problem.Refused("the export in %s was changed: %w", dir, fmt.Errorf(format, args...)).
		Hint("nothing was written; find out what changed it, then move it aside and export anew")
}

// tilesBetween yields the tiles and bundles that a tree of size entries has and
// one of old entries has not.
func tilesBetween(old, size uint64) iter.Seq[Tile] {
	return func(yield func(Tile) bool) {
		for level := entriesLevel; level <= maxLevel; level++ {
			for index := old >> (Tile{Level: level}).shift() / fullWidth; ; index++ {
				tile := tileAt(size, level, index)
				if tile == tileAt(old, level, index) || tile.Width == 0 {
					break
				}
				if !yield(tile) {
					return
				}
			}
		}
	}
}
