package service

import (
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/queue"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// maxStarts keeps a job that kills the daemon from doing so for ever.
const maxStarts = 3

// finish gives a job that is not running its final state, and settles its
// reservation in the same write.
func (s *Service) finish(e *entry, outcome *Outcome, failure error) error {
	r := e.Record
	r.Ended, r.Held = s.now(), config.Allowance{}
	switch {
	case outcome != nil:
		r.State, r.Result = wire.Done, outcome.result()
		if r.Commit == "" { // An assignment may name it in the request's place.
			r.Commit, r.Base = outcome.Report.Candidate.Commit, outcome.Report.Candidate.Base
		}
	case r.Cancelling:
		r.State = wire.Cancelled
	default:
		shown := s.public(failure, "job", r.ID)
		r.State, r.Error = wire.Failed, &wire.Problem{Detail: shown.Error(), Hints: problem.Hints(shown), Input: problem.IsInput(shown)}
	}
	var change queue.Change
	next := s.successor(e, outcome)
	if next != nil {
		r.ReplacedBy = next.ID
		change.Add(next.Record, "")
	}
	change.Finish(r)
	spent := cost(outcome, e.Held)
	if e.State == wire.Running {
		if err := s.charge(&change, r.Submitter, r.Started, minus(spent, e.Held)); err != nil {
			return err
		}
	}
	if err := s.apply(change); err != nil {
		return err
	}

	e.Record = r
	delete(s.active, r.ID)
	s.lanes.remove(e)
	if e.upload != nil {
		e.upload.Release()
	}
	s.metrics.finish(r.Job, spent)
	facts := []any{"job", r.ID, "state", r.State}
	if result := r.Result; result != nil {
		facts = append(facts, "verdict", result.Verdict, "authorizes", result.Authorizes, "stored", result.Stored, "reasons", result.Reasons, "tokens", spent.Tokens)
	}
	s.log.Info("job ended", facts...)
	if next != nil {
		s.lineUp(next)
	}
	s.tell(r.Job)
	return nil
}

// requeue puts back a job that had begun to run, and of which the ledger has no trace.
func (s *Service) requeue(e *entry, starts int) error {
	r := e.Record
	r.State, r.Started, r.Starts, r.Held = wire.Queued, time.Time{}, starts, config.Allowance{}
	var change queue.Change
	change.Update(r)
	if err := s.charge(&change, r.Submitter, e.Started, minus(r.Held, e.Held)); err != nil {
		return err
	}
	if err := s.apply(change); err != nil {
		return err
	}
	e.Record = r
	s.lanes.add(e)
	s.log.Info("job queued again", "job", r.ID)
	s.tell(r.Job)
	return nil
}

// resume takes up the unfinished jobs of the last daemon.
func (s *Service) resume() (err error) {
	if s.last, err = s.store.LastNumber(); err != nil {
		return err
	}
	unfinished, err := s.store.Unfinished()
	if err != nil {
		return err
	}
	for _, r := range unfinished {
		e := &entry{Record: r}
		s.active[r.ID] = e
		unfit := s.equip(e) // The config may have changed.
		switch {
		case r.State == wire.Running:
			err = s.reconcile(e, unfit)
		case unfit != nil:
			err = s.finish(e, nil, unfit)
		default:
			s.lanes.add(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reconcile asks the ledger about a job that was running. One that a stored verdict
// answered left no trace under its own id; it spent nothing, and is answered again.
func (s *Service) reconcile(e *entry, unfit error) error {
	if e.Ledger != s.options.Info.Key {
		e.Held = config.Allowance{} // It stays charged.
		return s.finish(e, nil, problem.Refused("the job was running when the daemon ended, and its ledger has been replaced since").Hint("submit it again"))
	}
	outcome, err := s.engine.Settle(e.ID)
	switch {
	case err != nil:
		return err
	case outcome != nil || e.Cancelling || unfit != nil:
		return s.finish(e, outcome, unfit)
	case e.Starts >= maxStarts:
		return s.finish(e, nil, problem.Refused("the daemon ended %d times while it prepared this job", e.Starts).Hint("tell its owner; no attempt was spent"))
	}
	return s.requeue(e, e.Starts)
}

// Cancel ends a queued job at once. A running one is told to stop, and has a
// verdict if it got as far as a packet. One that has ended stays as it is, but the
// job that replaces it is cancelled and returned.
func (s *Service) Cancel(caller wire.Caller, id string) (wire.Job, error) {
	r, err := s.find(caller, id)
	if err != nil {
		return wire.Job{}, err
	}
	if caller.Role != wire.Owner && caller.Name != r.Submitter {
		return wire.Job{}, problem.Refused("%w: job %s is another submitter's", wire.ErrForbidden, r.ID).Hint("ask its submitter or the owner to cancel it")
	}
	if err := s.cancel(r.ID, caller); err != nil {
		return wire.Job{}, s.public(err)
	}
	job, err := s.Get(caller, r.ID)
	if job.ReplacedBy != "" {
		return s.Cancel(caller, job.ReplacedBy)
	}
	return job, err
}

func (s *Service) cancel(id string, caller wire.Caller) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.active[id]
	if e == nil || e.Cancelling {
		return nil
	}
	s.log.Info("cancelling", "job", id, "by", caller.Name)
	e.Cancelling = true
	if e.State == wire.Queued {
		defer s.dispatch() // It may have kept a cheaper job waiting.
		return s.finish(e, nil, nil)
	}
	if e.stop != nil {
		e.stop(nil)
	}
	r := e.Record
	r.Step = ""
	var change queue.Change
	change.Update(r)
	return s.apply(change)
}
