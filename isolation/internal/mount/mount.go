//go:build linux

// Package mount makes mounts, and the files and folders that they need to stand
// on. The caller must be in a mount namespace of its own.
package mount

import (
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// A Tree is a copy of a file or folder's mounts that is not attached anywhere.
// It stays valid when its source is covered or cannot be reached.
type Tree struct{ fd int }

// Clone copies the mounts at and under source, and sets the given MOUNT_ATTR
// flags on all of them.
func Clone(source string, attributes uint64) (Tree, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return Tree{}, fmt.Errorf("bind %s: %w", source, err)
	}
	if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes}); err != nil {
		unix.Close(fd)
		return Tree{}, fmt.Errorf("restrict the mount of %s: %w", source, err)
	}
	return Tree{fd}, nil
}

// Attach mounts t at target.
func (t Tree) Attach(target string) error {
	var stat unix.Stat_t
	err := unix.Fstat(t.fd, &stat)
	if err == nil {
		err = makePoint(target, stat.Mode&unix.S_IFMT == unix.S_IFDIR)
	}
	if err == nil {
		err = unix.MoveMount(t.fd, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}

// Close releases t. An attached copy stays where it is.
func (t Tree) Close() { unix.Close(t.fd) }

// Cover hides the folder dir under an empty tmpfs. Unlike New it does not make
// dir, which would be a change to the host.
func Cover(dir string) error {
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0755"); err != nil {
		return fmt.Errorf("mount tmpfs on %s: %w", dir, err)
	}
	return nil
}

// New mounts a new file system at target, without devices or set-user-ID files.
func New(fsType, target, options string) error {
	err := makePoint(target, true)
	if err == nil {
		err = unix.Mount(fsType, target, fsType, unix.MS_NOSUID|unix.MS_NODEV, options)
	}
	if err != nil {
		return fmt.Errorf("mount %s on %s: %w", fsType, target, err)
	}
	return nil
}

func makePoint(target string, folder bool) error {
	if folder {
		return os.MkdirAll(target, 0o755)
	}
	if err := os.MkdirAll(path.Dir(target), 0o755); err != nil {
		return err
	}
	return unix.Mknod(target, unix.S_IFREG|0o444, 0)
}
