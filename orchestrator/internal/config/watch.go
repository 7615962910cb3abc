package config

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// settling is how long after a change a file's times cannot be trusted to show another.
const settling = 50 * time.Millisecond

// PolicyWatch gives the policy for actors as its files have it now, so that an edit holds
// from the next call.
type PolicyWatch struct {
	path string

	mu      sync.Mutex
	sources []string
	seen    []os.FileInfo // nil where a file is absent
	policy  *actor.Policy
	// existed is true once there has been a config, whose loss must not lift its rules.
	existed bool
}

// WatchPolicy takes the path that LoadAuthority does.
func WatchPolicy(path string) *PolicyWatch { return &PolicyWatch{path: path} }

// Current returns the same pointer until a file changes.
func (w *PolicyWatch) Current() (*actor.Policy, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := look(w.sources)
	if w.policy != nil && slices.EqualFunc(before, w.seen, unchanged) {
		return w.policy, nil
	}
	w.policy = nil
	a, err := LoadAuthority(w.path)
	if err != nil {
		return nil, err
	}
	// The folder shows a config that appears under any of its names.
	sources := a.sources
	if _, err := os.Stat(sources[0]); err == nil {
		w.existed = true
	} else if w.existed {
		return nil, problem.Refused("the config %s is gone", sources[0]).Hint("put it back, or restart the daemon to go without")
	} else {
		sources = []string{filepath.Dir(sources[0])}
	}
	// What was read is kept only if its files were looked at first, and had come to rest.
	if slices.Equal(sources, w.sources) && !slices.ContainsFunc(before, isFresh) {
		w.seen, w.policy = before, a.Policy
	}
	w.sources = sources
	return a.Policy, nil
}

func look(paths []string) []os.FileInfo {
	infos := make([]os.FileInfo, len(paths))
	for i, path := range paths {
		infos[i], _ = os.Stat(path) // Loading tells what is wrong with it.
	}
	return infos
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func isFresh(info os.FileInfo) bool {
	return info != nil && time.Since(info.ModTime()).Abs() < settling
}
