package service

import (
	"context"
	"io"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/queue"
	"github.com/sequester/sequester/orchestrator/internal/uploads"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Upload keeps a file for the caller's jobs to name.
func (s *Service) Upload(_ context.Context, caller wire.Caller, kind wire.UploadKind, body io.Reader) (wire.Upload, error) {
	if kind != wire.GitObjects && kind != wire.Packet {
		return wire.Upload{}, problem.Input("there is no kind of upload %q", safetext.Clip(string(kind), 40)).Hint("it is %s or %s", wire.GitObjects, wire.Packet)
	}
	if err := s.Ready(); err != nil {
		return wire.Upload{}, err
	}
	sent := &sender{Reader: body}
	upload, err := s.shelf.Put(caller.Name, kind, sent)
	if sent.err != nil {
		return wire.Upload{}, problem.Input("read the upload: %w", sent.err).Hint("send it again")
	}
	return upload, s.public(err)
}

// sender tells the failures of a request's body from those of the disk.
type sender struct {
	io.Reader
	err error
}

func (s *sender) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}

// Submit queues a job, durably. If the caller has sent this request under this
// key before, it returns that job instead. A refusal changes nothing.
func (s *Service) Submit(ctx context.Context, caller wire.Caller, request wire.Submit, key string) (job wire.Job, created bool, err error) {
	if job, created, err = s.submit(ctx, caller, request, key); err != nil {
		s.metrics.refuse(err)
	}
	return job, created, s.public(err)
}

func (s *Service) submit(ctx context.Context, caller wire.Caller, request wire.Submit, key string) (job wire.Job, created bool, err error) {
	if request, err = checkForm(request, key); err != nil {
		return job, false, err
	}
	if err := s.checkRepository(caller, request.Repository); err != nil {
		return job, false, err
	}
	e := &entry{Record: queue.Record{Request: request, Job: wire.Job{
		ID: journal.NewJobID(), State: wire.Queued, Submitter: caller.Name,
		Repository: request.Repository, Lineage: request.Lineage, Commit: request.Commit, Base: request.Base,
	}}}
	defer func() {
		if !created && e.upload != nil {
			e.upload.Release()
		}
	}()

	// A repeat comes first: it is answered even if its upload is gone or its branch has moved.
	unfit := s.equip(e)
	s.mu.Lock()
	earlier, err := s.admit(e, key, unfit)
	s.mu.Unlock()
	if earlier != nil || err != nil {
		return s.view(earlier), false, err
	}
	unfit = s.inspect(ctx, e)

	s.checkHealth()
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, err = s.admit(e, key, unfit); earlier != nil || err != nil {
		return s.viewLocked(earlier), false, err
	}
	if err := s.enqueue(e, key); err != nil {
		return job, false, err
	}
	job = e.Job
	s.dispatch()
	return job, true, nil
}

// equip finds a job's reviewer, and its upload or repository.
func (s *Service) equip(e *entry) error {
	plan, err := s.engine.Plan(s.task(e).Request)
	if err != nil {
		return err
	}
	e.Reviewer, e.reservation = plan.Reviewer, plan.Reservation
	if e.Request.Upload != "" {
		e.upload, err = s.shelf.Hold(e.Submitter, e.Request.Upload)
		return err
	}
	if _, configured := s.options.Serve.Repositories[e.Repository]; !configured {
		return problem.Input("the daemon's config has no repository %q", e.Repository).Hint("upload the commit's objects, as `sequester submit` does")
	}
	return nil
}

// HoldUpload keeps one of a submitter's uploads for work that is no job.
func (s *Service) HoldUpload(submitter, id string) (*uploads.Held, error) {
	return s.shelf.Hold(submitter, id)
}

func (s *Service) task(e *entry) Task {
	t := Task{ID: e.ID, Submitter: e.Submitter, Request: e.Request}
	if e.Reviewer != "" {
		t.Request.Reviewer = e.Reviewer
	}
	if e.Commit != "" {
		t.Request.Range, t.Request.Commit, t.Request.Base, t.Request.Lineage = "", e.Commit, e.Base, e.Lineage
	}
	if e.upload != nil {
		t.Upload, t.UploadKind = e.upload.Path, e.upload.Kind
	} else {
		t.Folder = s.options.Serve.Repositories[e.Repository]
	}
	return t
}

// admit returns the job that e repeats, or why e may not be queued, or neither.
func (s *Service) admit(e *entry, key string, unfit error) (earlier *queue.Record, err error) {
	if key != "" {
		earlier, err = s.store.ByKey(e.Submitter, key)
	}
	switch {
	case err != nil:
		return nil, err
	case earlier != nil && earlier.Request != e.Request:
		return nil, problem.Input("this idempotency key was used for another request").Hint("use a new key for each request, and the same one only to repeat it")
	case earlier != nil:
		return earlier, nil
	case unfit != nil:
		return nil, unfit
	}
	if err := s.accepting(); err != nil {
		return nil, err
	}
	if err := s.checkRoom(e.Submitter); err != nil {
		return nil, err
	}
	return nil, s.checkBudget(e)
}

func (s *Service) checkRoom(submitter string) error {
	switch serve := s.options.Serve; {
	case len(s.lanes.of(submitter).waiting) >= serve.QueuePerSubmitter:
		return problem.Refused("%w: %s has %d jobs waiting", wire.ErrOverQuota, submitter, serve.QueuePerSubmitter).Hint("wait for some to start, or cancel some")
	case s.lanes.queued >= serve.Queue:
		return problem.Refused("%w: the queue is full", wire.ErrOverQuota).Hint("try again later")
	}
	return nil
}

// inspect takes one request of each submitter at a time, so that costly uploads
// hold up only their sender.
func (s *Service) inspect(ctx context.Context, e *entry) error {
	s.mu.Lock()
	own := s.lanes.of(e.Submitter).inspecting
	s.mu.Unlock()
	for _, places := range []chan struct{}{own, s.inspecting} {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
		case <-ctx.Done():
			return problem.Refused("the request ended before it was looked at: %w", ctx.Err())
		}
	}
	change, err := s.engine.Inspect(ctx, s.task(e))
	e.Commit, e.Base, e.Lineage = change.Commit, change.Base, change.Lineage
	return err
}

func (s *Service) enqueue(e *entry, key string) error {
	e.Number, e.Created = s.last+1, s.now()
	var change queue.Change
	change.Add(e.Record, key)
	if err := s.charge(&change, e.Submitter, e.Created, config.Allowance{Jobs: 1}); err != nil {
		return err
	}
	if err := s.apply(change); err != nil {
		return err
	}
	s.lineUp(e)
	return nil
}

// lineUp takes a new job that is durable.
func (s *Service) lineUp(e *entry) {
	s.last, s.active[e.ID] = e.Number, e
	s.lanes.add(e)
	s.metrics.submitted.Inc()
	s.log.Info("job queued", "job", e.ID, "submitter", e.Submitter, "repository", e.Repository, "commit", e.Commit, "reviewer", e.Reviewer)
	s.tell(e.Job)
}
