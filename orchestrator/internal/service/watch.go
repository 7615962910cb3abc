package service

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	maxWatchesPerCaller = 1024
	// maxBacklog bounds the jobs whose news a slow watcher has yet to read.
	maxBacklog = 256
)

// watcher has the latest unread state of each job, so that nobody waits for it.
type watcher struct {
	caller wire.Caller
	id     string // "" for all jobs
	wake   chan struct{}

	mu      sync.Mutex
	backlog []wire.Job
	ended   bool
}

// watchers are kept by job, so that a job's news costs nothing for those of the others.
type watchers struct {
	byJob    map[string]map[*watcher]bool
	byCaller map[string]int
}

func (all *watchers) add(w *watcher) {
	if all.byJob == nil {
		all.byJob, all.byCaller = map[string]map[*watcher]bool{}, map[string]int{}
	}
	if all.byJob[w.id] == nil {
		all.byJob[w.id] = map[*watcher]bool{}
	}
	all.byJob[w.id][w] = true
	all.byCaller[w.caller.Name]++
}

func (all *watchers) remove(w *watcher) {
	if delete(all.byJob[w.id], w); len(all.byJob[w.id]) == 0 {
		delete(all.byJob, w.id)
	}
	all.byCaller[w.caller.Name]--
}

func (all *watchers) end() {
	for _, ofJob := range all.byJob {
		for w := range ofJob {
			w.end()
		}
	}
}

// Watch yields a job's present state and then its changes, until it is final. With
// no id it yields the changes of every job that the caller may see. A slow reader
// misses steps. It also ends with ctx, which must end, and when the daemon has drained.
func (s *Service) Watch(ctx context.Context, caller wire.Caller, id string) (iter.Seq[wire.Job], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &watcher{caller: caller, wake: make(chan struct{}, 1), ended: s.phase == drained}
	if id != "" {
		r, err := s.find(caller, id)
		if err != nil {
			return nil, err
		}
		w.id, w.backlog = r.ID, []wire.Job{s.viewLocked(r)}
	}
	if own := s.watchers.byCaller[caller.Name]; own >= maxWatchesPerCaller {
		return nil, problem.Refused("%w: %s has %d streams open", wire.ErrOverQuota, caller.Name, own).Hint("close some")
	}
	s.watchers.add(w)
	ctx, leave := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchers.remove(w)
	})
	return func(yield func(wire.Job) bool) {
		defer leave()
		w.follow(ctx, yield)
	}, nil
}

func (w *watcher) follow(ctx context.Context, yield func(wire.Job) bool) {
	for {
		w.mu.Lock()
		jobs, ended := w.backlog, w.ended
		w.backlog = nil
		w.mu.Unlock()
		for _, job := range jobs {
			if !yield(job) || w.id != "" && job.State.Final() {
				return
			}
		}
		if ended {
			return
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) tell(job wire.Job) {
	for w := range s.watchers.byJob[job.ID] {
		w.note(job)
	}
	for w := range s.watchers.byJob[""] {
		if w.caller.Reaches(job.Repository) {
			w.note(job)
		}
	}
}

func (w *watcher) note(job wire.Job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog = slices.DeleteFunc(w.backlog, func(older wire.Job) bool { return older.ID == job.ID })
	w.backlog = append(w.backlog[max(len(w.backlog)+1-maxBacklog, 0):], job)
	w.signal()
}

func (w *watcher) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = true
	w.signal()
}

func (w *watcher) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
