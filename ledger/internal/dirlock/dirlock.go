// Package dirlock lets one process at a time own a folder. The lock is on the
// folder itself: there is no file to delete by mistake, and the kernel lets go
// when the owner dies.
package dirlock

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/sequester/sequester/internal/flock"
)

// ErrHeld means that the folder has another owner.
const ErrHeld = flock.ErrHeld

// A blocking flock cannot be cancelled, so Wait polls.
const pollInterval = 5 * time.Millisecond

// Lock is the ownership of a folder.
type Lock struct{ dir *os.File }

// Try takes the lock, or fails with ErrHeld.
func Try(dir string) (*Lock, error) {
	f, err := flock.Folder(dir, flock.Exclusive|flock.NoWait)
	if err != nil {
		return nil, err
	}
	return &Lock{dir: f}, nil
}

// Wait takes the lock as soon as it is free, unless ctx ends first.
func Wait(ctx context.Context, dir string) (*Lock, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pollInterval):
		}
		if lock, err := Try(dir); !errors.Is(err, ErrHeld) {
			return lock, err
		}
	}
}

// Release gives the folder up.
func (l *Lock) Release() error { return flock.Release(l.dir) }
