package orchestrator

import (
	"context"
	"fmt"

	tlogproof "github.com/transparency-dev/formats/proof"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/publish"
)

// ProofOptions choose the checkpoint that a proof leads to. No witness is asked:
// it carries the cosignatures that are at hand.
type ProofOptions struct {
	PublishOptions
	// Size is the number of entries under it. Nil means all.
	Size *uint64
}

// A Proof is a file that proves something under a checkpoint.
type Proof struct {
	Data       []byte
	Checkpoint *receipt.Checkpoint
}

// ProveEntry returns a C2SP tlog-proof of any entry, with the entry on its extra line.
func ProveEntry(ctx context.Context, index uint64, options ProofOptions) (*Proof, error) {
	return options.prove(ctx, func(log *borrowedLog, l *ledger.Ledger) (*Proof, error) {
		checkpoint, err := options.checkpoint(log, l)
		if err != nil {
			return nil, err
		}
		if index >= checkpoint.Size {
			return nil, problem.Input("there is no entry %d among %d", index, checkpoint.Size).Hint("entries count from 0; `sequester ledger log` lists them")
		}
		proof := tlogproof.TLogProof{Index: index, Checkpoint: checkpoint.Signed}
		if proof.Hashes, err = l.Inclusion(index, checkpoint.Size); err != nil {
			return nil, err
		}
		for entry, err := range l.Entries(index) {
			if err != nil {
				return nil, err
			}
			proof.ExtraData = entry.Data
			break
		}
		return &Proof{proof.Marshal(), checkpoint}, nil
	})
}

// ConsistencyOptions choose the checkpoint that a consistency file leads to.
type ConsistencyOptions struct {
	ProofOptions
	// To, in place of Size, is the path of a receipt whose checkpoint is taken as it is.
	To string
}

// ProveConsistency returns the consistency file from the ledger's first old entries.
func ProveConsistency(ctx context.Context, old uint64, options ConsistencyOptions) (*Proof, error) {
	var held []byte
	if options.To != "" {
		if options.Size != nil {
			return nil, problem.Input("--size and --to each name a checkpoint").Hint("give one of them")
		}
		var err error
		if held, err = readReceipt(options.To); err != nil {
			return nil, err
		}
	}
	return options.prove(ctx, func(log *borrowedLog, l *ledger.Ledger) (_ *Proof, err error) {
		var checkpoint *receipt.Checkpoint
		if options.To != "" {
			checkpoint, err = checkpointOf(ctx, held, log.Trust, l)
		} else {
			checkpoint, err = options.checkpoint(log, l)
		}
		if err != nil {
			return nil, err
		}
		if old > checkpoint.Size {
			return nil, problem.Input("a checkpoint of %d entries does not extend one of %d", checkpoint.Size, old).
				Hint("if someone holds a checkpoint that is longer than the ledger, the ledger was rolled back")
		}
		hashes, err := l.Consistency(old, checkpoint.Size)
		if err != nil {
			return nil, err
		}
		return &Proof{receipt.MarshalConsistency(old, hashes, checkpoint.Signed), checkpoint}, nil
	})
}

// checkpointOf returns a receipt's checkpoint, if it is of this ledger's history.
func checkpointOf(ctx context.Context, data []byte, trust *receipt.Trust, l *ledger.Ledger) (*receipt.Checkpoint, error) {
	held, err := publish.OpenReceipt(trust, data)
	if err != nil {
		return nil, err
	}
	reader, err := tiles.NewReader(ctx, l, trust)
	if err != nil {
		return nil, err
	}
	if err := reader.Extends(ctx, held.Checkpoint); err != nil {
		return nil, fmt.Errorf("the receipt is not of this ledger's history: %w", err)
	}
	return held.Checkpoint, nil
}

func (o ProofOptions) prove(ctx context.Context, prove func(*borrowedLog, *ledger.Ledger) (*Proof, error)) (proof *Proof, err error) {
	err = o.borrow(ctx, "", func(log *borrowedLog) error {
		return log.loan.With(ctx, func(l *ledger.Ledger) error {
			proof, err = prove(log, l)
			return err
		})
	})
	return proof, err
}

func (o ProofOptions) checkpoint(log *borrowedLog, l *ledger.Ledger) (*receipt.Checkpoint, error) {
	size := l.Size()
	if o.Size != nil {
		if *o.Size > size {
			return nil, problem.Input("the ledger has %d entries, not %d", size, *o.Size).Hint("leave --size out for all of them")
		}
		size = *o.Size
	}
	signed, err := l.Checkpoint(size)
	if err != nil {
		return nil, err
	}
	checkpoint, err := log.Witnesses.Cosigned(signed)
	if err != nil {
		return nil, err
	}
	return checkpoint, noteReleased(log.state, checkpoint)
}
