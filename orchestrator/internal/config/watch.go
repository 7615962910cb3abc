package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

const (
	// settling is how long after a change a file may be half saved, and its times cannot be
	// trusted to show another.
	settling = 50 * time.Millisecond
	// mostSettling is how long a call waits for files that keep changing.
	mostSettling = 2 * time.Second
)

// PolicyWatch gives the policy for actors as its files have it now, so that an edit holds
// from the next call.
type PolicyWatch struct {
	path string

	mu      sync.Mutex
	sources []string
	seen    []os.FileInfo // nil where a file is absent
	policy  *actor.Policy
	// existed is true once there has been a config with text, whose loss must not lift its rules.
	existed bool
}

// WatchPolicy takes the path that LoadAuthority did, and what that returned.
func WatchPolicy(path string, first *Authority) *PolicyWatch {
	return &PolicyWatch{path: path, existed: hasText(look(first.sources)[0])}
}

// Current returns the same pointer until a file changes. It then waits for the files to come
// to rest, since the first part of a policy is a laxer one.
func (w *PolicyWatch) Current() (*actor.Policy, error) {
	deadline := time.Now().Add(mostSettling)
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		before := look(w.sources)
		if w.policy != nil && slices.EqualFunc(before, w.seen, unchanged) {
			return w.policy, nil
		}
		w.policy = nil
		fresh := slices.ContainsFunc(before, isFresh)
		if fresh && !isFolder(before[0]) {
			if time.Now().After(deadline) {
				return nil, problem.Refused("%s keeps changing", strings.Join(w.sources, " or ")).Hint("stop whatever writes to it")
			}
			time.Sleep(settling / 5)
			continue
		}
		policy, sources, err := w.load()
		switch {
		case err != nil:
			return nil, err
		case !slices.Equal(sources, w.sources): // They must be looked at before they are read.
			w.sources = sources
		case fresh: // There is no config, and its folder is busy.
			return policy, nil
		default:
			w.seen, w.policy = before, policy
		}
	}
}

// load also returns what to watch.
func (w *PolicyWatch) load() (*actor.Policy, []string, error) {
	a, err := LoadAuthority(w.path)
	if err != nil {
		return nil, nil, err
	}
	switch config := look(a.sources)[0]; {
	case hasText(config):
		w.existed = true
	case w.existed:
		return nil, nil, problem.Refused("the config %s is gone or empty", a.sources[0]).Hint("put it back, or restart the daemon to go without")
	case config == nil: // The folder shows a config that appears under any of its names.
		return a.Policy, []string{filepath.Dir(a.sources[0])}, nil
	}
	return a.Policy, a.sources, nil
}

func hasText(info os.FileInfo) bool { return info != nil && info.Size() > 0 }

func isFolder(info os.FileInfo) bool { return info != nil && info.IsDir() }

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
