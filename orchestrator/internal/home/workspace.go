package home

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/sequester/sequester/internal/flock"
)

// workspacePrefix marks what a sweep may delete. The state folder may be one in
// which the user keeps other things.
const (
	workspacePrefix = "sequester-run-"
	// busy is how many workspaces a process may have open and still sweep. A sweep tries
	// every one's lock, which would make a daemon's work grow with the square of its jobs.
	busy = 32
)

var openWorkspaces atomic.Int64

// Workspace is a folder for one run's packet and scratch files. It is locked
// while in use, so that the next run can remove one that a kill left behind.
type Workspace struct {
	dir *os.File
}

// NewWorkspace makes an empty workspace and removes abandoned ones.
func (s State) NewWorkspace() (*Workspace, error) {
	if err := s.Make(); err != nil {
		return nil, err
	}
	// The parent's lock keeps a sweep from meeting a workspace before its lock.
	parent, err := flock.Folder(filepath.Join(string(s), runningName), flock.Exclusive)
	if err != nil {
		return nil, s.unusable(err)
	}
	defer parent.Close()
	if openWorkspaces.Load() < busy {
		sweep(parent)
	}

	path, err := os.MkdirTemp(parent.Name(), workspacePrefix)
	if err != nil {
		return nil, s.unusable(err)
	}
	dir, err := flock.Folder(path, flock.Exclusive)
	if err != nil {
		return nil, s.unusable(err)
	}
	openWorkspaces.Add(1)
	return &Workspace{dir: dir}, nil
}

// Path returns the workspace's folder.
func (w *Workspace) Path() string { return w.dir.Name() }

// MakeDir makes a folder that a sandbox's user can read, whatever the umask.
func (w *Workspace) MakeDir(name string) (string, error) {
	path := filepath.Join(w.Path(), name)
	if err := os.Mkdir(path, 0o755); err != nil {
		return "", err
	}
	return path, os.Chmod(path, 0o755)
}

// WriteForSandbox makes a file that a sandbox's user can read, whatever the umask.
func WriteForSandbox(path string, data []byte) error {
	if err := os.WriteFile(path, data, 0o444); err != nil {
		return err
	}
	return os.Chmod(path, 0o444)
}

// Close removes the workspace. What it cannot remove, the next run sweeps.
func (w *Workspace) Close() {
	if remove(w.dir) == nil {
		openWorkspaces.Add(-1)
	}
}

// remove fails only if dir was closed already.
func remove(dir *os.File) error {
	_ = os.RemoveAll(dir.Name())
	return dir.Close()
}

func sweep(parent *os.File) {
	names, _ := parent.Readdirnames(-1) // A sweep that fails costs only disk.
	for _, name := range names {
		if !strings.HasPrefix(name, workspacePrefix) {
			continue
		}
		if dir, err := flock.Folder(filepath.Join(parent.Name(), name), flock.Exclusive|flock.NoWait); err == nil {
			_ = remove(dir)
		}
	}
}
