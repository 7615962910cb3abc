package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// CatchUpOptions bring a restored ledger up to date.
type CatchUpOptions struct {
	LedgerOptions
	// Export must be complete: it must hold all that the ledger ever signed.
	Export LogAccess
	// Checkpoints are paths of receipts and checkpoints that others hold.
	Checkpoints []string
	// Config is the path of the config, if not the usual one.
	Config string
}

// CaughtUp is what CatchUp did.
type CaughtUp struct {
	From, To uint64
	// Unchecked means that no checkpoint or witness was within reach to hold the export against.
	Unchecked bool
}

// CatchUp appends what a restored ledger lacks, works out the counts that follow,
// and lifts the seal. No export can prove that it is complete, so it is held
// against every checkpoint within reach: those named, those in the state folder,
// and the witnesses', all of whom must answer.
func CatchUp(ctx context.Context, options CatchUpOptions) (*CaughtUp, error) {
	if err := options.refuseBesideDaemon(ctx, stopDaemonFirst); err != nil {
		return nil, err
	}
	state, vkey, err := existingLedger()
	if err != nil {
		return nil, err
	}
	trust, err := receipt.ParseTrust(vkey)
	if err != nil {
		return nil, err
	}
	source, err := options.Export.source()
	if err != nil {
		return nil, err
	}
	export, err := tiles.NewReader(ctx, source, trust)
	if err != nil {
		return nil, err
	}
	known, err := knownCheckpoints(ctx, state, trust, options.Checkpoints)
	if err != nil {
		return nil, err
	}
	// Whatever comes of this try, the next one and a succession must reach as far.
	for _, held := range append(known, heldCheckpoint{Checkpoint: export.Checkpoint()}) {
		if err := noteReleased(state, held.Checkpoint); err != nil {
			return nil, err
		}
	}
	for _, held := range known {
		if err := export.Extends(ctx, held.Checkpoint); errors.Is(err, tiles.ErrConflict) {
			return nil, incomplete("%s: %w", held.path, err)
		} else if err != nil {
			return nil, err
		}
	}
	witnesses, err := checkWitnesses(ctx, options.Config, export.Checkpoint())
	if err != nil {
		return nil, err
	}
	from, err := unlessServed(ctx, state.Ledger(), options.OnWait, func(ctx context.Context, own ledger.Options) (uint64, error) {
		return journal.CatchUp(ctx, own, export)
	})
	if err != nil {
		return nil, err
	}
	done := &CaughtUp{From: from, To: export.Checkpoint().Size, Unchecked: len(known)+witnesses == 0}
	// Attempts that the export leaves open get their verdict now.
	return done, options.with(ctx, func(*journal.Journal) error { return nil })
}

func incomplete(format string, args ...any) error {
	return problem.Refused("the export is not complete: "+format, args...).
		Hint("use a later export, or begin a new ledger and key with `sequester ledger succeed`; the ledger is unchanged")
}

func checkWitnesses(ctx context.Context, configPath string, export *receipt.Checkpoint) (asked int, err error) {
	sizes, unreachable, err := witnessedSizes(ctx, configPath, export.Signed)
	if err != nil {
		return 0, err
	}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if sizes[name] > export.Size {
			return 0, incomplete("it has %d entries, and the witness %s has cosigned %d", export.Size, name, sizes[name])
		}
	}
	if len(unreachable) > 0 {
		return 0, problem.Refused("the witness %s cannot say how far the log had got", unreachable[0]).
			Hint("try again when it is up; if it is gone for good, take it out of the witnesses' file")
	}
	return len(sizes), nil
}

// SucceedOptions begin a new ledger in the place of another.
type SucceedOptions struct {
	LedgerOptions
	// Checkpoints are paths of receipts and checkpoints that others hold.
	Checkpoints []string
	// Key is the old ledger's public key, or its path. It is needed only if the
	// signing key is lost.
	Key string
	// Retire allows ending a ledger that is sound and could go on.
	Retire bool
}

// Succeeded is what Succeed did.
type Succeeded struct {
	OldKey, NewKey string
	// OldSize is the most entries that the old ledger is known to have had.
	OldSize uint64
	// RetiredDir holds whatever was left of it.
	RetiredDir string
}

// Succeed begins a new ledger under a new origin and key, whose first entry names
// the last known checkpoint of the old one. Attempt counts start again.
func Succeed(ctx context.Context, options SucceedOptions) (*Succeeded, error) {
	if err := options.refuseBesideDaemon(ctx, stopDaemonFirst); err != nil {
		return nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	trust, err := options.oldTrust(state)
	if err != nil {
		return nil, err
	}
	old := trust.Logs()[0]
	last, err := options.lastCheckpoint(ctx, state, trust)
	if err != nil {
		return nil, err
	}
	if err := state.Make(); err != nil {
		return nil, err
	}
	retired, err := state.Retired(old.Origin)
	if err != nil {
		return nil, err
	}
	log, err := unlessServed(ctx, state.Ledger(), options.OnWait, func(ctx context.Context, own ledger.Options) (*ledger.Ledger, error) {
		return ledger.Succeed(ctx, own, retired, journal.Succession(old.Key, last.Signed))
	})
	if err != nil {
		return nil, err
	}
	final, _ := ledger.ReadSize(retired) // A review may have slipped in since. A damaged head tells nothing.
	return &Succeeded{OldKey: old.Key, NewKey: log.Key(), OldSize: max(last.Size, final), RetiredDir: retired}, log.Close()
}

func (o SucceedOptions) oldTrust(state home.State) (*receipt.Trust, error) {
	own, err := ledger.ReadKey(state.Ledger())
	if o.Key == "" && err != nil {
		return nil, problem.Input("the old ledger's key cannot be read: %s", err).
			Hint("pass its public key with --key, and its latest receipt or checkpoint with --checkpoint")
	}
	trust, err := loadTrust(cmp.Or(o.Key, own))
	switch {
	case err != nil:
		return nil, err
	case len(trust.Logs()) > 1:
		return nil, problem.Input("--key names several logs").Hint("pass only the key of the one that ends")
	case own != "" && trust.Logs()[0].Key != own:
		return nil, problem.Input("--key is not the key of the ledger in %s", state.Ledger()).Hint("leave --key out, or check SEQUESTER_HOME")
	}
	return receipt.ParseTrust(trust.Logs()[0].Key) // It is named even if it is distrusted.
}

func (o SucceedOptions) lastCheckpoint(ctx context.Context, state home.State, trust *receipt.Trust) (*receipt.Checkpoint, error) {
	known, err := knownCheckpoints(ctx, state, trust, o.Checkpoints)
	if err != nil {
		return nil, err
	}
	own, sealed, err := o.ownCheckpoint(ctx, state, trust)
	if err != nil {
		return nil, err
	}
	last := own
	for _, held := range known {
		if last == nil || held.Size > last.Size {
			last = held.Checkpoint
		}
	}
	switch {
	case last == nil:
		return nil, problem.Input("no checkpoint of the old ledger is known").Hint("pass its latest receipt or checkpoint with --checkpoint")
	case last == own && !sealed && !o.Retire:
		return nil, problem.Refused("this ledger is sound, and ending it cannot be undone").
			Hint("add --retire to go on: every verifier will need the new key, and attempt counts start again")
	}
	return last, nil
}

// ownCheckpoint returns nil if the store is absent or damaged.
func (o SucceedOptions) ownCheckpoint(ctx context.Context, state home.State, trust *receipt.Trust) (c *receipt.Checkpoint, sealed bool, err error) {
	if _, err := ledger.ReadKey(state.Ledger()); err != nil {
		return nil, false, nil //nolint:nilerr // Opening would make a ledger, or fail alike.
	}
	var signed []byte
	log, err := o.openLedger(ctx, state.Ledger())
	if err == nil {
		sealed = log.Sealed()
		signed, err = log.ReadFile(ctx, "checkpoint")
		err = cmp.Or(err, log.Close())
	}
	switch {
	case errors.Is(err, ledger.ErrDamaged):
		return nil, false, nil
	case err != nil:
		return nil, false, err
	}
	if c, err = trust.OpenCheckpoint(signed); err != nil {
		return nil, false, fmt.Errorf("read the ledger's own checkpoint: %w", err)
	}
	return c, sealed, nil
}
