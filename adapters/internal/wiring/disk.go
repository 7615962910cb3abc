package wiring

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
)

// maxFile leaves room for the history that Claude Code keeps among its settings.
const maxFile = 64 << 20

// stored is a file as it was read.
type stored struct {
	// path is past any links, so that a dotfile manager's link stays one.
	path string
	// info is nil if there is no such file.
	info fs.FileInfo
	data []byte
}

func load(path string) (stored, error) {
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(path); err == nil {
			return stored{path: path}, errors.New("it is a link to nothing")
		}
		return stored{path: path}, nil
	} else if err != nil {
		return stored{path: path}, err
	}
	s := stored{path: target}
	switch s.info, err = os.Stat(target); {
	case err != nil:
	case !s.info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case s.info.Size() > maxFile:
		err = fmt.Errorf("it is larger than %d MiB", maxFile>>20)
	default:
		s.data, err = os.ReadFile(target)
	}
	return s, err
}

// missingFolders returns those that a file would need, the deepest first.
func missingFolders(path string) (folders []string) {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return folders
		}
		folders = append(folders, dir)
	}
}

func (s stored) checkReplaceable() error {
	now, err := load(s.path)
	if err != nil || !bytes.Equal(now.data, s.data) {
		return problem.Refused("%s changed while it was being edited", s.path).Hint("close the host and run this again; no file was changed")
	}
	dir := filepath.Dir(s.path)
	for range missingFolders(s.path) {
		dir = filepath.Dir(dir)
	}
	if unix.Access(dir, unix.W_OK) != nil || now.info != nil && now.info.Mode()&0o200 == 0 {
		return problem.Refused("%s is read-only", s.path).Hint("make it and its folder writable, and run this again; no file was changed")
	}
	return nil
}

// othersBits are those of a mode that are not the owner's.
const othersBits fs.FileMode = 0o077

// replace keeps the file's owner, and its mode unless it is to be private. A new file is.
func (s stored) replace(data []byte, private bool) error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	if err := wholefile.ReplaceDurably(s.path, data, 0o600); err != nil || s.info == nil {
		return err
	}
	if owner, ok := s.info.Sys().(*syscall.Stat_t); ok {
		// Only root may give a file away, and only to root does that matter.
		if err := os.Chown(s.path, int(owner.Uid), int(owner.Gid)); err != nil && os.Geteuid() == 0 && owner.Uid != 0 {
			return err
		}
	}
	mode := s.info.Mode().Perm()
	if private {
		mode &^= othersBits
	}
	return os.Chmod(s.path, mode)
}

func (s stored) remove(folders []string) error {
	if err := os.Remove(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, dir := range folders {
		_ = os.Remove(dir) // One that holds something else stays.
	}
	return nil
}

// Resolved returns a path with no links in it, as it will be once its folders are made.
func Resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(Resolved(dir), filepath.Base(path))
	}
	return path
}
