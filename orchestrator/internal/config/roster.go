package config

import (
	"sync"
	"time"
)

// rosterAge is how long an edit of workers.keys takes to hold.
const rosterAge = time.Second

// Roster is a daemon's workers as its config has them now. While the config cannot be
// read there are none, and their leases ride that out.
type Roster struct {
	path string

	mu    sync.Mutex
	read  time.Time
	keys  map[string]string // by name
	names map[string]string // by key
}

// WatchRoster takes the path that LoadWorkers did.
func WatchRoster(path string) *Roster { return &Roster{path: path} }

// Keys returns each worker's key by its name. The caller must not change it.
func (r *Roster) Keys() map[string]string {
	keys, _ := r.current()
	return keys
}

// Name returns "" for a key that is not enrolled.
func (r *Roster) Name(key string) string {
	_, names := r.current()
	return names[key]
}

func (r *Roster) current() (keys, names map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.read) > rosterAge {
		r.keys, r.names = nil, map[string]string{}
		if w, err := LoadWorkers(r.path, ""); err == nil {
			r.keys = w.Keys
		}
		for name, key := range r.keys {
			r.names[key] = name
		}
		r.read = time.Now()
	}
	return r.keys, r.names
}
