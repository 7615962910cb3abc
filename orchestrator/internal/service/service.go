// Package service is the daemon behind its API: it admits jobs to a durable queue,
// runs them fairly and within budgets, and tells what became of each.
//
// The ledger is the authority on what a job did. A job is stored as running
// before it runs, and whenever its end is in doubt the ledger is asked, so that
// none is lost and none runs twice.
package service

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/queue"
	"github.com/sequester/sequester/orchestrator/internal/uploads"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Options are what a Service is made of. Only Now may be left out.
type Options struct {
	Engine Engine
	Serve  *config.Serve
	State  home.State
	// Info has the Version, Key, Reviewers and Tests.
	Info wire.Info
	// Conceal takes the daemon's paths out of a text that a submitter will read.
	Conceal func(string) string
	Logger  *slog.Logger
	Now     func() time.Time
}

// Service is safe for concurrent use. Each method enforces whose jobs a caller
// may touch; which roles may call it at all is the API's business.
type Service struct {
	options Options
	engine  Engine
	log     *slog.Logger
	store   *queue.Store
	shelf   *uploads.Shelf
	metrics *metrics
	// inspecting bounds the submissions that git is looking at.
	inspecting chan struct{}
	// broken ends, with the cause, when the ledger or the queue can no longer be used.
	broken  context.Context
	fail    context.CancelCauseFunc
	workers sync.WaitGroup

	// mu is held from a decision until it is durable.
	mu       sync.Mutex
	phase    phase
	last     uint64            // the newest job's number
	active   map[string]*entry // the unfinished jobs, by id
	lanes    lanes
	watchers watchers
}

type phase int

const (
	opened phase = iota // jobs are taken, and none runs yet
	serving
	draining
	drained
)

// entry is an unfinished job. Its Record is replaced, never changed in part, and
// only by one that is durable; but Step is never stored.
type entry struct {
	queue.Record
	reservation config.Allowance
	upload      *uploads.Held
	stop        context.CancelCauseFunc // nil unless it is running
}

// Open loads the queue, and settles the jobs that were running when the last
// daemon ended. The caller must hold the state folder as its daemon.
func Open(options Options) (*Service, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	s := &Service{
		options: options, engine: options.Engine, log: options.Logger, inspecting: make(chan struct{}, options.Serve.Concurrency+1),
		active: map[string]*entry{},
	}
	s.broken, s.fail = context.WithCancelCause(context.Background())
	s.metrics = newMetrics(s)

	dir, err := options.State.Queue()
	if err != nil {
		return nil, err
	}
	s.shelf, err = uploads.Open(uploads.Options{
		Dir: filepath.Join(dir, "uploads"), MaxSize: options.Serve.MaxUpload, Quota: options.Serve.Uploads, Now: options.Now,
	})
	if err != nil {
		return nil, err
	}
	if s.store, err = queue.Open(filepath.Join(dir, "jobs")); err != nil {
		return nil, err
	}
	if err := s.resume(); err != nil {
		_ = s.store.Close()
		return nil, err
	}
	return s, nil
}

// Close closes the queue, once Run has returned. Later calls fail.
func (s *Service) Close() error { return s.store.Close() }

// Ready returns nil while jobs are taken. Anyone may be shown its error.
func (s *Service) Ready() error {
	s.checkHealth()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.accepting()
}

func (s *Service) accepting() error {
	switch {
	case s.broken.Err() != nil:
		return problem.Refused("%w: it cannot keep its records", wire.ErrDraining).Hint("tell its owner; the cause is in its log")
	case s.phase >= draining:
		return problem.Refused("%w", wire.ErrDraining).Hint("try again once it is back")
	}
	return nil
}

func (s *Service) checkHealth() {
	for _, err := range []error{s.engine.Err(), s.store.Err()} {
		if err != nil {
			s.fail(err)
		}
	}
}

// apply makes a change durable. If it cannot, the daemon stops.
func (s *Service) apply(change queue.Change) error {
	err := s.store.Apply(change)
	if err != nil {
		s.fail(err)
	}
	return err
}

func (s *Service) now() time.Time { return s.options.Now().UTC().Truncate(time.Millisecond) }

// Info describes the daemon to a caller.
func (s *Service) Info(caller wire.Caller) wire.Info {
	info := s.options.Info
	info.Caller, info.MaxUpload, info.Repositories = caller, s.options.Serve.MaxUpload, []string{}
	info.Tests = append([]string{}, info.Tests...)
	for _, name := range slices.Sorted(maps.Keys(s.options.Serve.Repositories)) {
		if caller.Reaches(name) {
			info.Repositories = append(info.Repositories, name)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	info.Queued, info.Running, info.Draining = s.lanes.queued, s.lanes.running, s.accepting() != nil
	return info
}
