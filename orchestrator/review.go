package orchestrator

import (
	"context"
	"errors"

	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/packets"
)

// ReviewOptions ask for one review. SubmitOptions.submission takes them to a daemon.
type ReviewOptions struct {
	Choices
	DaemonOptions
	// Dir is any folder of the repository.
	Dir string
	// Range is A..B, A...B or one commit; empty for the default.
	Range string
	// Worktree reviews a snapshot of the uncommitted changes, and never authorizes.
	Worktree bool
	// Lineage names the evolving change, if not by its branch.
	Lineage string
	// Assignment is the digest of one to use up, or a file to hand over first.
	Assignment string
	// Packet is the folder of a finished packet, in place of a range. It authorizes only
	// under an assignment.
	Packet string
	// Again spends an attempt where a stored verdict would be returned.
	Again bool
	// Out is a folder for the receipt, the evidence and the reports.
	Out string
	// Progress, if set, is told each step. OnWait, if set, is called once if
	// another process has the ledger. Either may be called from any goroutine.
	Progress func(step string)
	OnWait   func()
}

// Review reviews a change and records the verdict. Once there is a packet, a
// review that fails is a verdict too: an error means bad input, or a state
// folder that cannot be written. Ending ctx cancels the review, on the record.
//
// If a daemon is named or running, the review is its work.
func Review(ctx context.Context, options ReviewOptions) (*Result, error) {
	if err := clearOut(options.Out); err != nil {
		return nil, err
	}
	options, err := options.withAssignment(ctx)
	if err != nil {
		return nil, err
	}
	for {
		switch daemon, err := options.findReviewer(ctx); {
		case err != nil:
			return nil, err
		case daemon != nil:
			return daemon.review(ctx, options)
		}
		if result, err := reviewHere(ctx, options); !errors.Is(err, errDaemonHasLedger) {
			return result, err
		}
	}
}

func reviewHere(ctx context.Context, options ReviewOptions) (*Result, error) {
	o, err := options.order(ctx)
	if err != nil {
		return nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	var remove func()
	if o.packet, remove, err = options.archivePacket(ctx, state); err != nil {
		return nil, err
	}
	defer remove()
	opened, closeJournal := openInBackground(ctx, state, options.OnWait)
	defer closeJournal()

	done, err := engine{state: state, journal: opened}.review(ctx, o)
	if err != nil {
		return nil, err
	}
	return deliver(done.Record, done.report, options.Out)
}

func (o ReviewOptions) order(ctx context.Context) (order, error) {
	if err := checkLineage(o.Lineage); err != nil {
		return order{}, err
	}
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	settings, err := o.loadPinned(ctx)
	return order{
		id: journal.NewJobID(), settings: settings, source: packets.ResolveOptions{Dir: o.Dir, Range: o.Range, Worktree: o.Worktree},
		lineage: o.Lineage, assignment: o.Assignment, again: o.Again, progress: o.Progress,
	}, err
}

func (j *job) review(ctx context.Context) (*journal.Record, error) {
	if err := j.pack(ctx); err != nil {
		return nil, err
	}
	if err := j.inOrder(ctx, j.openJournal, j.matchAssignment, j.takeTurn, j.checkAssignment, j.nameAuthors); err != nil {
		return nil, err
	}
	if j.evidence.Failed() { // No stored verdict answers a job that is not admitted.
		return j.journal.Conclude(j.evidence)
	}
	if stored, err := j.storedVerdict(); stored != nil || err != nil {
		return stored, err
	}

	steps := []step{j.seatPanel, j.withSeats((*job).admit), j.checkQualified, j.checkCaps, j.inSandboxes(j.reserveAttempt), j.followUp}
	if j.goesToWorker() { // The worker takes the steps in between.
		steps = []step{j.seatPanel, j.checkCaps, j.delegate, j.followUp}
	}
	if err := j.inOrder(ctx, steps...); err != nil {
		return nil, err
	}
	j.concealPaths()
	return j.journal.Conclude(j.evidence)
}

func (j *job) pack(ctx context.Context) error {
	leave, err := j.crew.packingPlaces().enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	if !j.shared { // A wait for another job would use up the sandbox's time.
		j.launchEarly(ctx)
	}
	if err := j.resolveCommit(ctx); err != nil {
		return err
	}
	return j.buildPacket(ctx)
}

// inSandboxes returns the steps that are the same here and on a worker.
func (j *job) inSandboxes(reserve step) step {
	return func(ctx context.Context) error {
		defer j.tearDown()
		return j.inOrder(ctx,
			j.waitForRoom,
			j.withSeats((*job).launch),
			j.withSeats((*job).probe),
			j.rigTests,
			reserve,
			j.runChecks,
			j.runTests,
			j.runModels,
		)
	}
}

type step = func(context.Context) error

// inOrder runs steps until one fails. A step that can put its failure in the
// evidence does so and returns nil; an error means that no verdict can be given.
func (j *job) inOrder(ctx context.Context, steps ...step) error {
	for _, step := range steps {
		if err := step(ctx); err != nil || j.evidence.Failed() {
			return err
		}
	}
	return nil
}
