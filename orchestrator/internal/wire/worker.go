package wire

import "time"

// Workers is a daemon's account of its workers.
type Workers struct {
	Workers []Worker `json:"workers"`
	// Waiting counts the jobs that are ready for a worker, and have none.
	Waiting int `json:"waiting"`
}

// Worker is one that the daemon's config names. Its Version, Slots and Reviewers are its
// own word, as of Seen.
type Worker struct {
	Name      string      `json:"name"`
	Key       string      `json:"key"`
	State     WorkerState `json:"state"`
	Seen      time.Time   `json:"seen,omitzero"`
	Version   string      `json:"version,omitempty"`
	Slots     int         `json:"slots"`
	Running   int         `json:"running"`
	Reviewers []string    `json:"reviewers"`
}

// WorkerState says whether a worker takes jobs.
type WorkerState string

// The states.
const (
	WorkerReady    WorkerState = "ready"
	WorkerDraining WorkerState = "draining"
	WorkerAbsent   WorkerState = "absent"
)
