package orchestrator

import (
	"cmp"
	"context"
	"sync"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// A seat is a job within a panel's job: it takes the same steps as a single reviewer,
// with its own settings, evidence, workspace and sandbox. All that it has of the
// panel's is read-only. The panel's own sandbox runs the checks, and no model.

// seatPanel does nothing unless the reviewer is a panel.
func (j *job) seatPanel(ctx context.Context) error {
	if j.settings.Panel == nil {
		return nil
	}
	for _, member := range j.settings.Panel.Members {
		seat, err := j.newSeat(member)
		if err != nil {
			return err
		}
		seat.openEarly(ctx)
		j.seats = append(j.seats, seat)
	}
	return nil
}

func (j *job) newSeat(member *config.Settings) (seat *job, err error) {
	seat = &job{
		engine: j.engine, order: j.order, early: headStart{cancel: j.early.cancel},
		packetDir: j.packetDir, candidate: j.candidate, packet: j.packet, diff: j.diff, journal: j.journal,
	}
	if seat.workspace, err = j.state.NewWorkspace(); err != nil {
		return nil, err
	}
	seat.id, seat.settings = journal.NewJobID(), member
	seat.progress = func(step string) { j.progress(member.Reviewer + ": " + step) }
	seat.evidence = j.evidence.AddMember(member.Reviewer, seat.id, journal.NewSalt(), member.Policy())
	return seat, nil
}

// withSeats returns a step that the job and each of its seats take at the same time.
// None is stopped because another fails: an objection on its way must be heard.
func (j *job) withSeats(take func(*job, context.Context) error) step {
	return func(ctx context.Context) error {
		errs := make([]error, len(j.seats))
		var seats sync.WaitGroup
		for i, seat := range j.seats {
			seats.Go(func() {
				defer contain(&errs[i])
				errs[i] = take(seat, ctx)
			})
		}
		err := take(j, ctx)
		seats.Wait()
		return cmp.Or(err, cmp.Or(errs...))
	}
}

// runModels tells each member what a single reviewer would be told, and nothing of
// the others.
func (j *job) runModels(ctx context.Context) error {
	for _, seat := range j.seats {
		seat.evidence.Checks = j.evidence.Checks
	}
	err := j.withSeats((*job).runModel)(ctx)
	for _, seat := range j.seats {
		j.evidence.Earlier = cmp.Or(j.evidence.Earlier, seat.evidence.Earlier)
	}
	return err
}

func (j *job) closeSeats() {
	for _, seat := range j.seats {
		seat.early.close()
		seat.workspace.Close()
	}
}
