package toolchain

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// Private lists what a candidate's code must never read.
type Private []Place

// Place is a file or folder, which need not exist.
type Place struct {
	What, Path string
	// Whole makes all that is in it private too. A cache may lie in HOME, but not in
	// the state folder.
	Whole bool
}

// check returns the real path of a folder that holds no private place and lies in none.
// Every step of the path counts: a link in a work tree is the candidate's to aim.
func (p Private) check(folder string) (string, error) {
	resolved, err := realPath(folder)
	if err == nil {
		_, err = os.ReadDir(resolved)
	}
	if err != nil {
		return "", problem.Input("use the folder: %w", err).Hint("name a folder that exists")
	}
	absolute, _ := filepath.Abs(folder) // It worked for realPath.
	for _, place := range p {
		private, err := realPath(place.Path)
		if place.Path == "" || err != nil {
			continue
		}
		if within(private, resolved) {
			return "", exposes(folder, "holds "+place.What)
		}
		for step := absolute; place.Whole && step != filepath.Dir(step); step = filepath.Dir(step) {
			if at, err := realPath(step); err == nil && within(at, private) {
				return "", exposes(folder, "is in "+place.What)
			}
		}
	}
	return resolved, nil
}

// CheckCache is for a folder that is mounted, not copied. It returns the real path,
// after a look at every entry: a read-only mount does not keep a socket from being
// used, and a hard link or a mount can show a private place under another name.
func (p Private) CheckCache(ctx context.Context, folder string) (string, error) {
	resolved, err := p.check(folder)
	if err != nil {
		return "", err
	}
	known := make([]fs.FileInfo, len(p))
	for i, place := range p {
		known[i], _ = os.Stat(place.Path) // No file is the same as a missing one.
	}
	return resolved, filepath.WalkDir(resolved, func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err = cmp.Or(err, ctx.Err()); err == nil {
			info, err = entry.Info()
		}
		switch {
		case os.IsNotExist(err): // The cache may be in use.
			return nil
		case err != nil:
			return problem.Input("look through the folder: %w", err).Hint("make all of it readable")
		case info.Mode()&(fs.ModeSocket|fs.ModeNamedPipe|fs.ModeDevice) != 0:
			return exposes(folder, "holds a socket, a pipe or a device, "+name)
		case entry.Name() == "objects" && isFile(filepath.Join(filepath.Dir(name), "HEAD")):
			return exposes(folder, "holds a git repository, "+filepath.Dir(name))
		}
		for i, private := range known {
			if os.SameFile(info, private) {
				return exposes(folder, "holds "+p[i].What+" as "+name)
			}
		}
		return nil
	})
}

func exposes(folder, how string) error {
	return problem.Input("%s %s", folder, how).Hint("a candidate's code can read all of it; use a folder that holds only tools or dependencies")
}

func isFile(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func within(name, folder string) bool {
	return name == folder || strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}
