package witness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sequester/sequester/ledger/internal/dirlock"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
)

// maxRequests bounds a round with a witness that keeps naming other sizes.
const maxRequests = 3

// Round asks every witness at once to cosign the log's latest checkpoint. What
// goes wrong with a witness is in the report; an error is a failure on this side.
func (c *Client) Round(ctx context.Context, log tiles.Source) (*Report, error) {
	// Rounds take turns, and read the checkpoint in their turn. Otherwise one could
	// overtake another, which would take the witness's longer tree for a rollback.
	lock, err := dirlock.Wait(ctx, c.dir)
	if err != nil {
		return nil, err
	}
	defer lock.Release() //nolint:errcheck // Nothing was written through it.
	m, err := c.load()
	if err != nil {
		return nil, err
	}
	reader, err := tiles.NewReader(ctx, log, c.trust)
	if err != nil {
		return nil, err
	}

	records := make([]record, len(c.witnesses))
	var group errgroup.Group
	for i, w := range c.witnesses {
		group.Go(func() (err error) {
			records[i], err = c.update(ctx, w, m.Witnesses[w.Key], reader)
			return err
		})
	}
	if err := cmp.Or(group.Wait(), context.Cause(ctx)); err != nil {
		return nil, err
	}
	for i, w := range c.witnesses {
		m.Witnesses[w.Key] = records[i]
	}
	if newest := c.newestWitnessed(m); newest != nil {
		m.Witnessed = string(newest.Signed)
	}
	if err := c.save(m); err != nil {
		return nil, fmt.Errorf("keep the cosignatures: %w", err)
	}
	return c.report(m, reader.Checkpoint().Size), nil
}

// update brings one witness up to the reader's checkpoint.
func (c *Client) update(ctx context.Context, w peer, r record, log *tiles.Reader) (record, error) {
	checkpoint, old := log.Checkpoint(), uint64(0)
	if last := c.open(r.Cosigned); last != nil {
		old = last.Size
		if err := log.Extends(ctx, last); errors.Is(err, tiles.ErrConflict) {
			return r.inConflict(old, checkpoint.Size), nil
		} else if err != nil {
			return r, err
		}
	}
	for range maxRequests {
		proof, err := log.Consistency(ctx, old)
		if err != nil {
			return r, err
		}
		cosigned, err := c.add(ctx, w, old, proof, checkpoint)
		held, other := errors.AsType[otherSize](err)
		switch {
		case err == nil:
			return record{Cosigned: string(cosigned)}, nil
		case errors.Is(err, errOtherTree):
			return r.inConflict(old, checkpoint.Size), nil
		case !other:
			r.Fault = err.Error()
			return r, nil
		case uint64(held) > checkpoint.Size:
			return r.inConflict(uint64(held), checkpoint.Size), nil
		}
		old = uint64(held)
	}
	r.Fault = "it names another size each time"
	return r, nil
}

func (r record) inConflict(held, size uint64) record {
	return record{Cosigned: r.Cosigned, Conflict: conflict(held, size)}
}

func conflict(held, size uint64) string {
	if held > size {
		return fmt.Sprintf("it knows a longer tree, of %d entries, and this ledger has %d", held, size)
	}
	return fmt.Sprintf("it knows another tree: its first %d entries are not this ledger's", held)
}

// Holding is what one witness says that it holds.
type Holding struct {
	Name string
	Size uint64
	// Fork means that Size is the checkpoint's, and the tree is another.
	Fork bool
	// Err says why the witness gave no size.
	Err error
}

// Holdings asks every witness at once for the size of its tree, and has none of
// them cosign a tree that it does not hold already. signed is any checkpoint of
// the log. The answers are not signed, and nothing is remembered.
func (c *Client) Holdings(ctx context.Context, signed []byte) ([]Holding, error) {
	checkpoint, err := c.trust.OpenCheckpoint(signed)
	if err != nil {
		return nil, err
	}
	holdings := make([]Holding, len(c.witnesses))
	var running sync.WaitGroup
	for i, w := range c.witnesses {
		running.Go(func() { holdings[i] = c.holding(ctx, w, checkpoint) })
	}
	running.Wait()
	return holdings, context.Cause(ctx)
}

// holding claims that the witness has the checkpoint already. One that has not
// must refuse, and name its size.
func (c *Client) holding(ctx context.Context, w peer, checkpoint *receipt.Checkpoint) Holding {
	_, err := c.add(ctx, w, checkpoint.Size, nil, checkpoint)
	if held, other := errors.AsType[otherSize](err); other {
		return Holding{Name: w.Name, Size: uint64(held)}
	}
	if err != nil && !errors.Is(err, errOtherTree) {
		return Holding{Name: w.Name, Err: err}
	}
	return Holding{Name: w.Name, Size: checkpoint.Size, Fork: err != nil}
}
