package audit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/internal/problem"
)

const (
	scratchPrefix = "scratch-"
	// A blocking flock cannot be cancelled, so it is tried at this interval.
	lockInterval = 5 * time.Millisecond
)

// folder holds what audits remember, and the scratch folders of those that run.
type folder string

func (f folder) make() error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return f.unusable(err)
	}
	// A state folder inside a repository must not be committed or reviewed.
	ignore := filepath.Join(string(f), ".gitignore")
	if _, err := os.Stat(ignore); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return f.unusable(os.WriteFile(ignore, []byte("*\n"), 0o600))
}

func (f folder) unusable(err error) error {
	if err == nil {
		return nil
	}
	return problem.Refused("keep the audit's state: %w", err).
		Hint("make %s writable and give it room, or set SEQUESTER_HOME to another folder", string(f))
}

// locked runs work while no other audit does. The work must not wait for a log.
func (f folder) locked(ctx context.Context, work func() error) error {
	for {
		dir, err := tryLock(string(f))
		if err == nil {
			defer func() { _ = flock.Release(dir) }()
			return f.unusable(work())
		}
		if !errors.Is(err, flock.ErrHeld) {
			return f.unusable(err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(lockInterval):
		}
	}
}

// newScratchDir returns an empty folder, locked while it is in use, and removes
// those that killed audits left behind.
func (f folder) newScratchDir(ctx context.Context) (dir *os.File, err error) {
	err = f.locked(ctx, func() error {
		others, _ := os.ReadDir(string(f)) // A sweep that fails costs only disk.
		for _, other := range others {
			if !strings.HasPrefix(other.Name(), scratchPrefix) {
				continue
			}
			if abandoned, err := tryLock(filepath.Join(string(f), other.Name())); err == nil {
				removeScratchDir(abandoned)
			}
		}
		path, err := os.MkdirTemp(string(f), scratchPrefix)
		if err == nil {
			dir, err = tryLock(path)
		}
		return err
	})
	return dir, err
}

// removeScratchDir leaves to the next sweep what it cannot remove.
func removeScratchDir(dir *os.File) {
	_ = os.RemoveAll(dir.Name())
	_ = flock.Release(dir)
}

func tryLock(path string) (*os.File, error) { return flock.Folder(path, flock.Exclusive|flock.NoWait) }
