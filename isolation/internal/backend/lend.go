//go:build linux

package backend

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
)

// Lend gives the tree at dir to the account that sandboxes borrow for it.
//
// A sandbox may have written that tree, and may still be running. So each name is
// opened once, as it is, and all else is done through the descriptor.
func Lend(dir string) error {
	who, err := newAccount()
	if err != nil || !who.Borrowed {
		return err
	}
	var top unix.Stat_t
	if err := unix.Lstat(dir, &top); err != nil {
		return &fs.PathError{Op: "lend", Path: dir, Err: err}
	}
	if top.Mode&unix.S_IFMT != unix.S_IFDIR {
		return problem.Input("%s is not a folder", dir).Hint("if it is a link, name the folder that it leads to")
	}
	if owner, lent := who.ownerOf(top); lent {
		who = owner
	}
	l := loan{to: who, device: top.Dev, linked: map[uint64][]string{}}
	if err := l.give(unix.AT_FDCWD, dir, dir); err != nil {
		return fmt.Errorf("lend %s to a sandbox: %w", dir, err)
	}
	for _, names := range l.linked {
		return problem.Refused("%q has a hard link outside %s, which the sandbox could then change too", names[0], dir).
			Hint("replace it with a copy")
	}
	return nil
}

type loan struct {
	to     account
	device uint64
	linked map[uint64][]string // by inode: the names met so far of files that have more
}

func (l loan) give(parent int, name, path string) error {
	if len(path) > unix.PathMax { // or a deep enough tree would use up the memory
		return problem.Refused("%.200q... lies too deep", path).Hint("remove that folder")
	}
	fd, err := unix.Openat(parent, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%q: %w", path, err)
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return fmt.Errorf("%q: %w", path, err)
	}
	folder := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if folder && stat.Dev != l.device { // on overlayfs, files have their layer's
		return nil
	}
	if (int(stat.Uid) != l.to.UID || int(stat.Gid) != l.to.GID) && (folder || l.isLastName(stat, path)) {
		if err := unix.Fchownat(fd, "", l.to.UID, l.to.GID, unix.AT_EMPTY_PATH); err != nil {
			return fmt.Errorf("%q: %w", path, err)
		}
	}
	if !folder {
		return nil
	}
	names, err := namesIn(fd)
	if err != nil {
		return fmt.Errorf("%q: %w", path, err)
	}
	for _, name := range names {
		if err := l.give(fd, name, filepath.Join(path, name)); err != nil {
			return err
		}
	}
	return nil
}

// isLastName reports whether every name of the file has now been met in the tree.
func (l loan) isLastName(file unix.Stat_t, path string) bool {
	l.linked[file.Ino] = append(l.linked[file.Ino], path)
	if len(l.linked[file.Ino]) < int(file.Nlink) {
		return false
	}
	delete(l.linked, file.Ino)
	return true
}

func namesIn(folder int) ([]string, error) {
	fd, err := unix.Openat(folder, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), ".")
	defer file.Close()
	return file.Readdirnames(0)
}
