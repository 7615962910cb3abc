package orchestrator

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/report"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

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
	c, err := options.findDaemon(ctx)
	if err != nil {
		return err
	}
	if c != nil {
		defer c.Close()
		return options.readDaemonLog(ctx, c, visit)
	}
	return options.with(ctx, func(j *journal.Journal) error {
		story, err := tellJob().do(keeper{journal: j}, ctx, stateOwner(), wire.Tell{Job: options.Job})
		if err != nil {
			return err
		}
		return options.choose(ctx, j.Ledger().Entries(0), story, visit)
	})
}

func (o LogOptions) readDaemonLog(ctx context.Context, c *client.Client, visit func(LogEntry) error) error {
	info, err := c.Info(ctx)
	if err != nil {
		return err
	}
	trust, err := receipt.ParseTrust(info.Key)
	if err != nil {
		return err
	}
	reader, err := tiles.NewReader(ctx, c.Log(), trust)
	if err != nil {
		return err
	}
	story := &wire.Story{}
	if tell := tellJob(); o.Job != "" && slices.Contains(tell.roles, info.Caller.Role) {
		if story, err = tell.run(ctx, o.LedgerOptions, wire.Tell{Job: o.Job}); err != nil {
			return err
		}
	}
	return o.choose(ctx, func(yield func(ledger.Entry, error) bool) {
		reader.Entries(ctx, 0)(func(e tiles.Entry, err error) bool { return yield(ledger.Entry(e), err) })
	}, story, visit)
}

func tellJob() errand[wire.Tell, wire.Story] {
	return errand[wire.Tell, wire.Story]{
		path: "/v1/ledger/stories", summary: "Tell a job's entries in words", roles: []wire.Role{wire.Owner, wire.Releaser, wire.Operator},
		do: func(k keeper, _ context.Context, caller wire.Caller, in wire.Tell) (*wire.Story, error) {
			story := &wire.Story{Entries: []wire.Told{}}
			if e, err := k.journal.ReadJob(in.Job); err == nil && caller.Reaches(e.Candidate.Repository) {
				for index, text := range report.Story(e) {
					story.Entries = append(story.Entries, wire.Told{Index: index, Text: text})
				}
			}
			slices.SortFunc(story.Entries, func(a, b wire.Told) int { return cmp.Compare(a.Index, b.Index) })
			return story, nil
		},
	}
}

func (o LogOptions) choose(ctx context.Context, entries iter.Seq2[ledger.Entry, error], story *wire.Story, visit func(LogEntry) error) error {
	told := map[uint64]string{}
	for _, e := range story.Entries {
		told[e.Index] = e.Text
	}
	found, statementNext, seats := false, false, seatFinder{panel: o.Job}
	for stored, err := range entries {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		parsed, _ := entry.Parse(stored.Data) // One that does not parse is of no job.
		record, isRecord := parsed.(entry.Record)
		ofJob := seats.owns(parsed) || isRecord && record.Header().Job == o.Job
		if o.Job == "" || ofJob || statementNext {
			found = true
			if err := visit(LogEntry{stored, told[stored.Index]}); err != nil {
				return err
			}
		}
		statementNext = ofJob && precedesStatement(parsed)
	}
	if o.Job != "" && !found {
		return journal.UnknownJob(o.Job)
	}
	return nil
}

func precedesStatement(e entry.Entry) bool {
	switch e := e.(type) {
	case *entry.End, *entry.Release:
		return true
	case *entry.Ruling:
		return len(e.Lifts) > 0
	}
	return false
}
