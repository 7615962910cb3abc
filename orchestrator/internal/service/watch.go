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
	own := 0
	for other := range s.watchers {
		if other.caller.Name == caller.Name {
			own++
		}
	}
	if own >= maxWatchesPerCaller {
		return nil, problem.Refused("%w: %s has %d streams open", wire.ErrOverQuota, caller.Name, own).Hint("close some")
	}
	s.watchers[w] = struct{}{}
	ctx, leave := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, w)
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
	for w := range s.watchers {
		if w.id == job.ID || w.id == "" && w.caller.Reaches(job.Repository) {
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
