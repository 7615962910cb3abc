// Package nofollow opens files through directory descriptors without following
// a symbolic link or blocking on a pipe. Unlike os.Root, it also refuses links
// that stay inside the folder.
package nofollow

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

const (
	fileMode = 0o444
	toRead   = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
)

// Root opens a folder that the caller trusts; links in path are followed.
func Root(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
}

// Dir opens the folder name in parent.
func Dir(parent *os.File, name string) (*os.File, error) {
	return open(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
}

// File opens the regular file name in parent for reading.
// Only the last element of name is checked for being a link.
func File(parent *os.File, name string) (*os.File, fs.FileInfo, error) {
	f, err := open(parent, name, toRead)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = failure("open", name, errors.New("not a regular file"))
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// Create makes the new file name in parent, with mode 0444 whatever the umask.
func Create(parent *os.File, name string) (*os.File, error) {
	fd, err := create(parent, name)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func create(parent *os.File, name string) (fd int, err error) {
	if fd, err = openat(parent, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL); err != nil {
		return -1, err
	}
	if _, err := retry(func() (int, error) { return 0, unix.Fchmod(fd, fileMode) }); err != nil {
		unix.Close(fd)
		return -1, failure("chmod", name, err)
	}
	return fd, nil
}

// Mkdir makes the new folder name in parent, with mode 0755 whatever the umask.
func Mkdir(parent *os.File, name string) error {
	err := unix.Mkdirat(int(parent.Fd()), name, 0o755)
	if err == nil {
		err = unix.Fchmodat(int(parent.Fd()), name, 0o755, 0)
	}
	return failure("mkdir", name, err)
}

func open(parent *os.File, name string, flags int) (*os.File, error) {
	fd, err := openat(parent, name, flags)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func openat(parent *os.File, name string, flags int) (fd int, err error) {
	fd, err = retry(func() (int, error) {
		return unix.Openat(int(parent.Fd()), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, fileMode)
	})
	return fd, failure("open", name, err)
}

// retry repeats a system call that a signal interrupted.
func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func failure(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
