package orchestrator

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/report"
)

const maxGrant = 100

// LedgerOptions say how to reach the ledger in the state folder.
type LedgerOptions struct {
	DaemonOptions
	// OnWait, if set, is called once if another process has the ledger.
	OnWait func()
}

// LedgerKey returns the public key that verifies this state folder's receipts,
// making the ledger if there is none yet.
func LedgerKey(ctx context.Context, options LedgerOptions) (string, error) {
	state, err := home.FindState()
	if err != nil {
		return "", err
	}
	key, err := ledger.ReadKey(state.Ledger())
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	err = options.with(ctx, func(j *journal.Journal) error {
		key = j.Ledger().Key()
		return nil
	})
	return key, err
}

// LogOptions choose entries of the ledger.
type LogOptions struct {
	LedgerOptions
	// Job, if set, keeps only that job's entries and its statement.
	Job string
}

// LogEntry is an entry of the ledger.
type LogEntry struct {
	ledger.Entry
	// Told says in words what the entry commits to. It is set only for a chosen job
	// whose evidence is kept, and may quote the model.
	Told string
}

// ReadLog calls visit with each chosen entry, oldest first.
func ReadLog(ctx context.Context, options LogOptions, visit func(LogEntry) error) error {
	return options.with(ctx, func(j *journal.Journal) error {
		var story map[uint64]string
		if e, err := j.ReadJob(options.Job); err == nil {
			story = report.Story(e)
		}
		found, statementNext, seats := false, false, seatFinder{panel: options.Job}
		for stored, err := range j.Ledger().Entries(0) {
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			parsed, _ := entry.Parse(stored.Data) // One that does not parse is of no job.
			record, isRecord := parsed.(entry.Record)
			ofJob := seats.owns(parsed) || isRecord && record.Header().Job == options.Job
			if options.Job == "" || ofJob || statementNext {
				found = true
				if err := visit(LogEntry{stored, story[stored.Index]}); err != nil {
					return err
				}
			}
			switch parsed.(type) {
			case *entry.End, *entry.Release:
				statementNext = ofJob
			default:
				statementNext = false
			}
		}
		if options.Job != "" && !found {
			return journal.UnknownJob(options.Job)
		}
		return nil
	})
}

// GrantOptions allow more attempts than the caps do.
type GrantOptions struct {
	LedgerOptions
	// Job is any job on the content, usually the one that was refused.
	Job      string
	Attempts int
}

// GrantAttempts raises the caps of a job's content and lineage, on the record.
// It lifts no objection.
func GrantAttempts(ctx context.Context, options GrantOptions) error {
	if options.Attempts < 1 || options.Attempts > maxGrant {
		return problem.Input("cannot grant %d attempts", options.Attempts).Hint("grant from 1 to %d", maxGrant)
	}
	return options.with(ctx, func(j *journal.Journal) error { return j.Grant(options.Job, options.Attempts) })
}

func (o LedgerOptions) with(ctx context.Context, use func(*journal.Journal) error) error {
	state, err := home.FindState()
	if err != nil {
		return err
	}
	j, err := openUnlessServed(ctx, state, o.OnWait)
	if err != nil {
		return err
	}
	if err := use(j); err != nil {
		_ = j.Close() // It would only repeat a failure of the ledger.
		return err
	}
	return j.Close()
}
