package service

import (
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/queue"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// maxRetries keeps a change that kills its workers from killing them all.
const maxRetries = 2

// successor returns the job that takes the place of one that was lost with its worker, or
// nil. It is a job of its own because an id has one attempt and one verdict, for ever.
func (s *Service) successor(e *entry, outcome *Outcome) *entry {
	if outcome == nil || outcome.Report.Stored || !outcome.Report.Lost() || e.Cancelling || e.Retries >= maxRetries {
		return nil
	}
	next := &entry{Record: queue.Record{Number: s.last + 1, Request: e.Request, Retries: e.Retries + 1, Job: wire.Job{
		ID: journal.NewJobID(), State: wire.Queued, Submitter: e.Submitter, Created: s.now(), Replaces: e.ID,
		Repository: e.Repository, Lineage: e.Lineage, Commit: e.Commit, Base: e.Base, Reviewer: e.Reviewer,
	}}}
	if err := s.equip(next); err != nil {
		s.log.Warn("a lost job cannot run again", "job", e.ID, "error", err)
		return nil
	}
	return next
}
