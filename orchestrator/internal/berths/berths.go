// Package berths lists the daemon's sandboxes that a terminal can enter, and sees that
// none is entered off the record. Whether a grant holds is for its caller to know.
package berths

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// PTY is the outer side of a shell. Close returns nil only once its processes are gone.
// Read ends with io.ErrUnexpectedEOF if the agent's work ended before the shell.
type PTY interface {
	io.ReadWriteCloser
	Resize(rows, cols uint16) error
}

// Recorder is the ledger, or a review's attempt.
type Recorder interface {
	RecordTerminal(identity string, t evidence.Terminal) error
	RecordTerminalEnd(evidence.Terminal) error
}

// Place is a sandbox whose agent is at work.
type Place struct {
	Name     string
	Identity string
	Recorder Recorder
	Shell    func(ctx context.Context, rows, cols uint16) (PTY, error)
}

// Registry is safe for concurrent use. A nil one stands for terminals being off.
type Registry struct {
	mu      sync.Mutex
	berths  map[string]*Berth // by identity
	changed chan struct{}
}

// New returns an empty registry.
func New() *Registry { return &Registry{berths: map[string]*Berth{}, changed: make(chan struct{})} }

// Offer lists a place. Once withdraw has returned, its terminal has ended on the record,
// and no other can open.
func (r *Registry) Offer(place Place) (withdraw func()) {
	if r == nil {
		return func() {}
	}
	b := &Berth{Name: place.Name, Identity: place.Identity, place: place}
	b.life, b.end = context.WithCancel(context.Background())
	r.change(func() { r.berths[b.Identity] = b })
	return func() {
		r.change(func() { delete(r.berths, b.Identity) })
		b.vacate()
	}
}

func (r *Registry) change(apply func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	apply()
	close(r.changed)
	r.changed = make(chan struct{})
}

// List returns the berths by name, and a channel that is closed when that list changes.
func (r *Registry) List() ([]*Berth, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.berths), func(a, b *Berth) int { return cmp.Compare(a.Name, b.Name) }), r.changed
}
