package service

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/queue"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	tidyInterval = time.Minute
	sweepBatch   = 256
)

func (s *Service) keepTidy(ctx context.Context) {
	for {
		if err := s.tidy(ctx); err != nil {
			s.log.Error("expired files could not be removed", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(tidyInterval):
		}
	}
}

// tidy removes expired uploads, and the files that retention no longer keeps. It
// never touches the ledger, a receipt or a job's place in the list.
func (s *Service) tidy(ctx context.Context) error {
	keep := s.options.Serve.Retention
	return errors.Join(
		s.shelf.Sweep(),
		s.sweep(ctx, queue.Packets, wire.DiffFile, keep.Packets),
		s.sweep(ctx, queue.Transcripts, wire.EvidenceFile, keep.Transcripts),
	)
}

// sweep removes a file before it says so: after a crash it is only tried again.
// Nothing else changes a job that has ended, so it needs no lock.
func (s *Service) sweep(ctx context.Context, kind queue.Kept, name string, keep time.Duration) error {
	for keep > 0 && ctx.Err() == nil {
		now := s.now()
		expired, err := s.store.Expired(kind, now.Add(-keep), sweepBatch)
		if len(expired) == 0 {
			return err
		}
		var change queue.Change
		var stuck []error
		for _, r := range expired {
			if err := os.Remove(s.path(r.ID, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				stuck = append(stuck, err)
				continue
			}
			change.NoteRemoved(r, kind, now)
		}
		if len(stuck) == len(expired) {
			return stuck[0]
		}
		if err := s.apply(change); err != nil {
			return err
		}
		s.metrics.removed.WithLabelValues(string(kind)).Add(float64(len(expired) - len(stuck)))
	}
	return nil
}
