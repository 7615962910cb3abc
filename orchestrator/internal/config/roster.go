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
	path    string
	onFault func(error)

	mu    sync.Mutex
	fault string // the last that was told, while it lasts
	read  time.Time
	keys  map[string]string // by name
	names map[string]string // by key
}

// WatchRoster takes the path that LoadWorkers did. onFault is told each new reason why the
// config cannot be read.
func WatchRoster(path string, onFault func(error)) *Roster {
	return &Roster{path: path, onFault: onFault}
}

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
		switch w, err := LoadWorkers(r.path, ""); {
		case err == nil:
			r.keys, r.fault = w.Keys, ""
		case err.Error() != r.fault:
			r.fault = err.Error()
			r.onFault(err)
		}
		for name, key := range r.keys {
			r.names[key] = name
		}
		r.read = time.Now()
	}
	return r.keys, r.names
}
