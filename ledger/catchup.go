package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/internal/store"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
)

// CatchUp appends the entries that r has beyond the ledger's, and then lifts the
// seal. r's checkpoint must be by this ledger's key and extend the store. If it
// does not, or the ledger is retired, nothing changes. A ledger that is not sealed
// but proves to be behind r is sealed until it has caught up.
//
// replay returns the values and claims that follow from an entry, and sees those
// of earlier entries through get. A key may be claimed more than once.
//
// Progress is durable in steps, but Size and the checkpoint move only at the end.
// After a crash or an error the ledger is still sealed, and the next CatchUp goes
// on from the last step. It must reach at least as far as this one set out to.
func (l *Ledger) CatchUp(ctx context.Context, r *tiles.Reader, replay func(e Entry, get func(key string) ([]byte, error)) (set []Value, claim []string, err error)) error {
	l.catchingUp.Lock()
	defer l.catchingUp.Unlock()
	state, target := l.state.Load(), r.Checkpoint()
	if err := l.mayFollow(ctx, state, r); err != nil {
		return err
	}
	next, _ := state.Stored()
	if state.Seal == store.Unsealed && target.Size == next {
		return nil
	}
	if err := l.aim(state, target.Signed); err != nil {
		return err
	}

	step := newCatchUpStep(l)
	for e, err := range r.Entries(ctx, next) {
		if err != nil {
			return problem.Refused("reading the export: %w", err).
				Hint("the ledger stays sealed; run the catch-up again with a sound export, and it goes on from where it was")
		}
		set, claim, err := replay(Entry{Index: e.Index, Data: e.Data}, step.get)
		if err != nil {
			return fmt.Errorf("replaying entry %d: %w", e.Index, err)
		}
		if step.add(Batch{Entries: [][]byte{e.Data}, Set: set, Claim: claim}); step.size >= groupSize {
			if err := l.write(step.apply); err != nil {
				return err
			}
			step = newCatchUpStep(l)
		}
	}
	return l.write(func(w *store.Write) {
		step.apply(w)
		w.Unseal()
	})
}

// mayFollow demands that r continues all that the ledger knows to be signed: its
// own entries, and the checkpoint that an earlier catch-up set out to reach.
func (l *Ledger) mayFollow(ctx context.Context, state *store.State, r *tiles.Reader) error {
	if state.Seal == store.Retired {
		return errRetired(l.dir)
	}
	if _, _, err := l.key.Open(r.Checkpoint().Signed); err != nil {
		return problem.Input("the export is not signed by this ledger's key").
			Hint("use an export of the log whose key is %s", l.Key())
	}
	stored := receipt.Checkpoint{Origin: r.Checkpoint().Origin}
	stored.Size, stored.Root = state.Stored()
	target, err := read(l, func(s *store.Store) (receipt.Checkpoint, error) {
		target := stored
		signed, err := s.Target()
		if signed != nil {
			if target.Size, target.Root, err = l.key.Open(signed); err != nil {
				err = store.DamageError{Cause: err}
			}
		}
		return target, err
	})
	if err != nil {
		return err
	}
	for _, known := range []receipt.Checkpoint{target, stored} {
		switch err := r.Extends(ctx, &known); {
		case err == nil:
		case !errors.Is(err, tiles.ErrConflict):
			return fmt.Errorf("reading the export: %w", err)
		case r.Checkpoint().Size < known.Size:
			return problem.Refused("the export is too short: %w", err).
				Hint("use an export of at least %d entries; if there is none, run: sequester ledger succeed", known.Size)
		default:
			return problem.Refused("the export is a fork of this ledger: %w", err).
				Hint("this key has signed two histories; keep both as proof, and run: sequester ledger succeed")
		}
	}
	return nil
}

// aim seals the ledger and records the target, provided that it is still at state.
func (l *Ledger) aim(state *store.State, target []byte) error {
	moved := false
	err := l.write(func(w *store.Write) {
		if moved = l.state.Load().Size != state.Size; !moved {
			w.Aim(target)
		}
	})
	if err == nil && moved {
		return problem.Refused("the ledger took an append while it was compared with the export").
			Hint("stop whatever else uses the ledger, and run the catch-up again")
	}
	return err
}

// write makes one durable write beside the sequencer's.
func (l *Ledger) write(fill func(*store.Write)) error {
	_, err := read(l, func(s *store.Store) (_ struct{}, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		w := s.Begin()
		fill(w)
		return struct{}{}, l.finish(w)
	})
	return err
}

// catchUpStep is what the next write of a catch-up will store.
type catchUpStep struct {
	ledger  *Ledger
	entries [][]byte
	values  map[string][]byte // nil for a deletion
	claims  []string
	size    int
}

func newCatchUpStep(l *Ledger) *catchUpStep {
	return &catchUpStep{ledger: l, values: map[string][]byte{}}
}

func (s *catchUpStep) add(b Batch) {
	s.entries, s.claims, s.size = append(s.entries, b.Entries...), append(s.claims, b.Claim...), s.size+b.size()
	for _, v := range b.Set {
		s.values[v.Key] = bytes.Clone(v.Data)
	}
}

func (s *catchUpStep) get(key string) ([]byte, error) {
	if data, ok := s.values[key]; ok {
		return bytes.Clone(data), nil
	}
	return s.ledger.Get(key)
}

func (s *catchUpStep) apply(w *store.Write) {
	w.Append(s.entries)
	w.Spend(s.claims)
	for key, data := range s.values {
		w.Set(key, data)
	}
}
