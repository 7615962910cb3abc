package home

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// CheckOut refuses an output folder that is reached through a link in a git work
// tree: the change under review may have put it there, to lead anywhere.
func CheckOut(dir string) error {
	const separator = string(filepath.Separator)
	at := separator
	if !filepath.IsAbs(dir) {
		cwd, err := os.Getwd()
		if err == nil {
			at, err = filepath.EvalSymlinks(cwd)
		}
		if err != nil {
			return problem.Input("find the working directory: %w", err).Hint("change to a folder that exists")
		}
	}
	for name := range strings.SplitSeq(dir, separator) {
		next := filepath.Join(at, name)
		if info, err := os.Lstat(next); err == nil && info.Mode()&fs.ModeSymlink != 0 && workTreeOf(at) != "" {
			return problem.Input("--out leads through %s, a link in a git work tree", next).
				Hint("name a folder outside the repository, or the link's target if you trust it")
		}
		at = resolve(next)
	}
	return nil
}

// PathOutside returns the list of folders in path, less those that are relative or
// in the work tree around dir. The change under review may have put programs there.
func PathOutside(path, dir string) string {
	root := WorkTreeAround(dir)
	separator := string(filepath.Separator)
	inside := func(folder string) bool { return root != "" && strings.HasPrefix(folder+separator, root+separator) }
	return strings.Join(slices.DeleteFunc(filepath.SplitList(path), func(folder string) bool {
		// A link in the work tree may lead out of it, so each step counts.
		for at := filepath.Clean(folder); filepath.IsAbs(at) && !inside(resolve(at)); at = filepath.Dir(at) {
			if at == separator {
				return false
			}
		}
		return true
	}), string(filepath.ListSeparator))
}

// WorkTreeAround returns the root of the git work tree that holds dir, or "".
func WorkTreeAround(dir string) string { return workTreeOf(resolve(dir)) }

// resolve returns an absolute path without links, as far as that can be had.
func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// workTreeOf returns the nearest folder at or above dir that has a .git, or "".
func workTreeOf(dir string) string {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		return dir
	}
	if dir == filepath.Dir(dir) {
		return ""
	}
	return workTreeOf(filepath.Dir(dir))
}
