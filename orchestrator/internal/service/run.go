package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/queue"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const healthInterval = 250 * time.Millisecond

// Run runs jobs until ctx ends, and then drains: the running ones have the drain
// time, or until hurry is closed, and the queued ones stay. It fails, without that
// wait, if the ledger or the queue does.
func (s *Service) Run(ctx context.Context, hurry <-chan struct{}) error {
	s.enter(serving)
	tidying, stopTidying := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() { s.keepTidy(tidying) })

	health := time.NewTicker(healthInterval)
	defer health.Stop()
	for ctx.Err() == nil && s.broken.Err() == nil {
		select {
		case <-ctx.Done():
		case <-s.broken.Done():
		case <-health.C:
			s.checkHealth()
		}
	}
	stopTidying()
	s.drain(hurry)
	background.Wait()
	s.checkHealth()
	return context.Cause(s.broken)
}

func (s *Service) enter(next phase) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.phase = next; next {
	case serving:
		s.dispatch()
	case draining:
		s.log.Info("draining", "running", s.lanes.running, "queued", s.lanes.queued)
	case drained:
		s.watchers.end()
	}
}

func (s *Service) drain(hurry <-chan struct{}) {
	s.enter(draining)
	defer s.enter(drained)
	idle := make(chan struct{})
	go func() {
		s.workers.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(s.options.Serve.Drain):
	case <-hurry:
	case <-s.broken.Done():
	}
	s.mu.Lock()
	for _, e := range s.active {
		if e.stop != nil {
			e.stop(evidence.ErrInterrupted)
		}
	}
	s.mu.Unlock()
	<-idle
}

// dispatch starts jobs while there is room.
func (s *Service) dispatch() {
	for s.phase == serving && s.broken.Err() == nil && s.lanes.running < s.options.Serve.Concurrency {
		advanced, err := s.advance()
		if err != nil {
			s.fail(err)
		}
		if !advanced {
			return
		}
	}
}

// advance starts the next job that its budget allows, or fails one that it never
// will. A job waits while its submitter's running ones may yet leave it enough.
func (s *Service) advance() (advanced bool, err error) {
	now := s.now()
	for _, e := range s.lanes.heads() {
		used, err := s.store.Usage(e.Submitter, now)
		if err != nil {
			return false, err
		}
		if s.afford(e, used) == nil {
			return true, s.start(e, now)
		}
		if refusal := s.afford(e, minus(used, s.held(e.Submitter, now))); refusal != nil {
			return true, s.finish(e, nil, refusal)
		}
	}
	return false, nil
}

func (s *Service) start(e *entry, now time.Time) error {
	r := e.Record
	r.State, r.Started, r.Starts, r.Ledger = wire.Running, now, r.Starts+1, s.options.Info.Key
	r.Held = config.Allowance{Tokens: e.reservation.Tokens, Money: e.reservation.Money}
	var change queue.Change
	change.Update(r)
	if err := s.charge(&change, r.Submitter, now, r.Held); err != nil {
		return err
	}
	if err := s.apply(change); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(context.Background())
	e.Record, e.stop = r, stop
	s.lanes.start(e)
	s.metrics.waited.Observe(now.Sub(r.Created).Seconds())
	s.log.Info("job started", "job", e.ID)
	s.tell(e.Job)

	task := s.task(e)
	task.Progress = func(step string) { s.progress(e, step) }
	s.workers.Go(func() {
		defer stop(nil)
		s.work(ctx, e, task)
	})
	return nil
}

func (s *Service) progress(e *entry, step string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.stop != nil && e.Step != step {
		e.Step = step
		s.tell(e.Job)
	}
}

func (s *Service) work(ctx context.Context, e *entry, task Task) {
	outcome, failure := s.runGuarded(ctx, task)
	var doubt error
	if failure != nil {
		outcome, doubt = s.engine.Settle(task.ID)
	}
	if outcome != nil {
		s.keepFiles(task.ID, outcome)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.lanes.end(e)
	e.stop, e.Step = nil, ""
	switch {
	case doubt != nil: // It stays running in the queue, for the next daemon to settle.
		s.log.Error("job left unsettled", "job", task.ID, "error", failure)
	case outcome == nil && !e.Cancelling && errors.Is(cmp.Or(context.Cause(ctx), failure), evidence.ErrInterrupted):
		doubt = s.requeue(e, e.Starts-1)
	default:
		doubt = s.finish(e, outcome, failure)
	}
	if doubt != nil {
		s.fail(doubt)
	}
	s.dispatch()
}

// runGuarded turns a panic into an error.
func (s *Service) runGuarded(ctx context.Context, task Task) (outcome *Outcome, err error) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		// Any value but the runtime's own may quote source or a model.
		outcome, err = nil, fmt.Errorf("panic with a %T", value)
		if fault, ok := value.(runtime.Error); ok {
			err = fault
		}
		s.metrics.panics.Inc()
		s.log.Error("job panicked", "job", task.ID, "error", err, "stack", string(debug.Stack()))
	}()
	return s.engine.Run(ctx, task)
}
