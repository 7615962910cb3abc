package bot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/sequester/sequester/internal/problem"
)

// A sibling may have made its cache to do harm.
const (
	maxCacheBytes   = 32 << 30
	maxCacheEntries = 1 << 20
	maxCacheDepth   = 64
)

// Copied counts what a cache gave. Left are the links that lead out of it, and whatever is no
// file or folder.
type Copied struct {
	Files, Left int
	Bytes       int64
}

// CopyCaches copies what to lacks of the given folders of from, whose bot may be running.
// With no to, it only counts what from has.
func CopyCaches(ctx context.Context, from, to *Home, caches []string) (Copied, error) {
	c := &copier{ctx: ctx}
	var target *os.Root
	if to != nil {
		target = to.root
	}
	for _, cache := range caches {
		if err := c.folder(from.root, target, cache, nil); err != nil {
			return c.Copied, fmt.Errorf("copy %s: %w", cache, err)
		}
	}
	return c.Copied, nil
}

type copier struct {
	Copied
	ctx     context.Context
	entries int
}

// folder copies the folder name, which is reached from the cache's top by below. to may be nil.
func (c *copier) folder(from, to *os.Root, name string, below []string) (err error) {
	if from, err = descend(from, name, false); err != nil {
		return c.passOver(err)
	}
	defer from.Close()
	if to != nil {
		if to, err = descend(to, name, true); err != nil {
			return c.passOver(err)
		}
		defer to.Close()
	}
	entries, err := fs.ReadDir(from.FS(), ".")
	if c.entries += len(entries); c.entries > maxCacheEntries || len(below) > maxCacheDepth {
		return problem.Refused("it has over %d entries, or is over %d folders deep", maxCacheEntries, maxCacheDepth).Hint("look at what that bot has put there")
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case err != nil || c.ctx.Err() != nil:
		case entry.IsDir():
			err = c.folder(from, to, name, append(below, name))
		case has(to, name):
		case entry.Type() == fs.ModeSymlink:
			err = c.passOver(c.link(from, to, name, below))
		default:
			err = c.passOver(c.file(from, to, name))
		}
	}
	return errors.Join(err, c.ctx.Err())
}

func has(folder *os.Root, name string) bool {
	if folder == nil {
		return false
	}
	_, err := folder.Lstat(name)
	return err == nil
}

// passOver forgives what is not there, or not to be taken.
func (c *copier) passOver(err error) error {
	switch {
	case errors.Is(err, errInTheWay):
		c.Left++
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return nil
}

// link makes a link anew, as some caches are built of them, if it stays within the cache.
func (c *copier) link(from, to *os.Root, name string, below []string) error {
	target, err := from.Readlink(name)
	if err != nil {
		return err
	}
	// In a clean target every .. comes first, so no other link can change what it means.
	if path.IsAbs(target) || path.Clean(target) != target || !filepath.IsLocal(path.Join(path.Join(below...), target)) {
		return errInTheWay
	}
	if c.Files++; to == nil {
		return nil
	}
	return to.Symlink(target, name)
}

func (c *copier) file(from, to *os.Root, name string) error {
	seen, err := from.Lstat(name)
	if err != nil {
		return err
	}
	if !seen.Mode().IsRegular() {
		return errInTheWay
	}
	file, err := from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(seen, opened) {
		return errInTheWay
	}
	if seen.Size() > maxCacheBytes-c.Bytes {
		return problem.Refused("it has over %d GiB", maxCacheBytes>>30).Hint("look at what that bot has put there")
	}
	if c.Files, c.Bytes = c.Files+1, c.Bytes+seen.Size(); to == nil {
		return nil
	}
	return addFile(to, name, io.LimitReader(file, seen.Size()), 0o600|seen.Mode()&0o100)
}
