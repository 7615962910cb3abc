package service

import (
	"cmp"
	"slices"
)

// lanes orders the jobs that wait: each submitter has a lane, first in and first
// out, and the lanes take turns.
type lanes struct {
	bySubmitter     map[string]*lane
	queued, running int
	clock           uint64 // counts the starts
}

type lane struct {
	waiting []*entry
	running int
	// lastStart is on the clock. It outlasts the lane's jobs, or a submitter who
	// sends one job at a time would always come first.
	lastStart uint64
	// inspecting is held while git looks at one of the submitter's requests.
	inspecting chan struct{}
}

func (l *lanes) of(submitter string) *lane {
	if l.bySubmitter == nil {
		l.bySubmitter = map[string]*lane{}
	}
	if l.bySubmitter[submitter] == nil {
		l.bySubmitter[submitter] = &lane{inspecting: make(chan struct{}, 1)}
	}
	return l.bySubmitter[submitter]
}

func (l *lanes) add(e *entry) {
	own := l.of(e.Submitter)
	at, _ := slices.BinarySearchFunc(own.waiting, e, func(a, b *entry) int { return cmp.Compare(a.Number, b.Number) })
	own.waiting = slices.Insert(own.waiting, at, e)
	l.queued++
}

// remove takes a job out of its lane, if it is waiting there.
func (l *lanes) remove(e *entry) {
	own := l.of(e.Submitter)
	if at := slices.Index(own.waiting, e); at >= 0 {
		own.waiting = slices.Delete(own.waiting, at, at+1)
		l.queued--
	}
}

func (l *lanes) start(e *entry) {
	l.remove(e)
	own := l.of(e.Submitter)
	l.clock++
	own.running, own.lastStart, l.running = own.running+1, l.clock, l.running+1
}

func (l *lanes) end(e *entry) {
	l.of(e.Submitter).running--
	l.running--
}

// heads returns each lane's first job. The submitter with the fewest running
// jobs comes first, and of those the one who was served longest ago.
func (l *lanes) heads() []*entry {
	var heads []*entry
	for _, own := range l.bySubmitter {
		if len(own.waiting) > 0 {
			heads = append(heads, own.waiting[0])
		}
	}
	slices.SortFunc(heads, func(a, b *entry) int {
		x, y := l.of(a.Submitter), l.of(b.Submitter)
		return cmp.Or(cmp.Compare(x.running, y.running), cmp.Compare(x.lastStart, y.lastStart), cmp.Compare(a.Number, b.Number))
	})
	return heads
}
