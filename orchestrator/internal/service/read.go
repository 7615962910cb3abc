package service

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/queue"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	defaultPage = 50
	maxPage     = 500
)

// Get returns one job.
func (s *Service) Get(caller wire.Caller, id string) (wire.Job, error) {
	r, err := s.find(caller, id)
	return s.view(r), err
}

// find makes no difference between a job that is not there and one that the
// caller may not know of.
func (s *Service) find(caller wire.Caller, id string) (*queue.Record, error) {
	r, err := s.store.Get(strings.ToLower(id))
	if err != nil {
		return nil, s.public(err)
	}
	if r == nil || !caller.Reaches(r.Repository) {
		return nil, problem.Input("%w: there is no job %q", wire.ErrNotFound, safetext.Clip(id, 40)).Hint("`sequester jobs` lists them")
	}
	return r, nil
}

// view returns a stored job as it is now, or nothing for nil.
func (s *Service) view(r *queue.Record) wire.Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.viewLocked(r)
}

func (s *Service) viewLocked(r *queue.Record) wire.Job {
	if r == nil {
		return wire.Job{}
	}
	if e := s.active[r.ID]; e != nil {
		return e.Job
	}
	return r.Job
}

// List returns a page of the jobs that the caller may see. Its cost does not
// grow with the number of jobs that have ended.
func (s *Service) List(caller wire.Caller, q wire.Query) (wire.Page, error) {
	q, err := s.checkQuery(q)
	if err != nil {
		return wire.Page{}, err
	}
	below := uint64(math.MaxUint64)
	if q.After != "" {
		last, err := s.find(caller, q.After)
		if err != nil {
			return wire.Page{}, problem.Input("there is no page after %q", safetext.Clip(q.After, 40)).Hint("give the `next` of the page before")
		}
		below = last.Number
	}

	var records []queue.Record
	if q.State == "" || q.State.Final() {
		if records, err = s.store.List(reachable(caller, q), below, q.Limit+1); err != nil {
			return wire.Page{}, s.public(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !q.State.Final() && q.State != "" {
		records = s.listActive(caller, q, below)
	}
	page := wire.Page{Jobs: []wire.Job{}}
	if len(records) > q.Limit {
		records, page.Next = records[:q.Limit], records[q.Limit-1].ID
	}
	for _, r := range records {
		page.Jobs = append(page.Jobs, s.viewLocked(&r))
	}
	return page, nil
}

// checkQuery spells a query as jobs are stored. It refuses a filter that no job could
// match, as an empty page would say that the change was never submitted.
func (s *Service) checkQuery(asked wire.Query) (wire.Query, error) {
	q := asked
	q.State, q.Commit, q.Limit = wire.State(strings.ToLower(string(q.State))), strings.ToLower(q.Commit), cmp.Or(q.Limit, defaultPage)
	q.Submitter = wire.SubmitterName(q.Submitter)
	if _, configured := s.options.Serve.Repositories[q.Repository]; !configured && q.Repository != "" {
		q.Repository = cmp.Or(normalName(q.Repository), q.Repository)
	}
	switch {
	case !slices.Contains([]wire.State{"", wire.Queued, wire.Running, wire.Done, wire.Failed, wire.Cancelled}, q.State):
		return q, problem.Input("there is no state %q", safetext.Clip(string(q.State), 40)).Hint("it is queued, running, done, failed or cancelled")
	case q.Limit < 1 || q.Limit > maxPage:
		return q, problem.Input("a page cannot have %d jobs", q.Limit).Hint("ask for 1 to %d", maxPage)
	case asked.Submitter != "" && q.Submitter == "":
		return q, problem.Input("%q is no submitter's name", safetext.Clip(asked.Submitter, 80)).Hint("write token:NAME, user:NAME or owner")
	case q.Commit != "" && !isHex(q.Commit, 40, 64):
		return q, problem.Input("the commit is not a full id in hex").Hint("give all of its digits, as `git rev-parse` prints them")
	}
	return q, nil
}

// reachable splits a query into those that stay within the caller's repositories.
func reachable(caller wire.Caller, q wire.Query) (queries []wire.Query) {
	if len(caller.Repositories) == 0 {
		return []wire.Query{q}
	}
	asked := q.Repository
	for _, q.Repository = range caller.Repositories {
		if asked == "" || asked == q.Repository {
			queries = append(queries, q)
		}
	}
	return queries
}

func (s *Service) listActive(caller wire.Caller, q wire.Query, below uint64) (records []queue.Record) {
	for _, e := range s.active {
		if e.Number < below && caller.Reaches(e.Repository) && queue.Matches(q, e.Job) {
			records = append(records, e.Record)
		}
	}
	slices.SortFunc(records, func(a, b queue.Record) int { return cmp.Compare(b.Number, a.Number) })
	return records
}
