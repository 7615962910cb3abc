// Package flock takes the kernel's advisory locks, which end when their holder does.
package flock

import (
	"errors"
	"os"
	"syscall"
)

// The ways to lock. NoWait is added to one of the others.
const (
	Shared    = syscall.LOCK_SH
	Exclusive = syscall.LOCK_EX
	NoWait    = syscall.LOCK_NB
)

// ErrHeld is in the chain of a failure, under NoWait, to take a lock that another has.
const ErrHeld = syscall.EWOULDBLOCK

// File opens a file with the flags of os.OpenFile, and locks it. A new one is its user's alone.
func File(path string, flags, how int) (*os.File, error) {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), how)
	}
	if err != nil {
		return nil, errors.Join(&os.PathError{Op: "lock", Path: path, Err: err}, file.Close())
	}
	return file, nil
}

// Folder locks the folder itself, so that there is no file to delete by mistake.
func Folder(path string, how int) (*os.File, error) {
	return File(path, os.O_RDONLY|syscall.O_DIRECTORY, how)
}

// Release unlocks and closes. Closing alone leaves the lock with a child that is between fork
// and exec, which is harmless only to those who wait for it.
func Release(file *os.File) error {
	return errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_UN), file.Close())
}
