package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	tlogproof "github.com/transparency-dev/formats/proof"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/publish"
	"github.com/sequester/sequester/orchestrator/internal/wire"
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
	Data []byte
	// Witnessed is true if that checkpoint meets the quorum, or there is none.
	Witnessed bool
}

// ProveEntry returns a C2SP tlog-proof of any entry, with the entry on its extra line.
func ProveEntry(ctx context.Context, index uint64, options ProofOptions) (*Proof, error) {
	return options.prove(ctx, wire.Prove{Index: &index, Size: options.Size})
}

// ConsistencyOptions choose the checkpoint that a consistency file leads to.
type ConsistencyOptions struct {
	ProofOptions
	// To, in place of Size, is the path of a receipt whose checkpoint is taken as it is.
	To string
}

// ProveConsistency returns the consistency file from the ledger's first old entries.
func ProveConsistency(ctx context.Context, old uint64, options ConsistencyOptions) (*Proof, error) {
	ask := wire.Prove{Old: old, Size: options.Size}
	if options.To != "" {
		held, err := readReceipt(options.To)
		if err != nil {
			return nil, err
		}
		ask.To = cmp.Or(string(held), "\n") // An empty file is a bad receipt, not an absent one.
	}
	return options.prove(ctx, ask)
}

func (o ProofOptions) prove(ctx context.Context, ask wire.Prove) (*Proof, error) {
	var proof *wire.Proof
	err := o.borrow(ctx, "", func(log *borrowedLog) (err error) {
		if log.daemon != nil {
			proof, err = client.Do[wire.Proof](ctx, log.daemon, http.MethodPost, proofsRoute, ask)
			return err
		}
		return log.loan.With(ctx, func(open *ledger.Ledger) error {
			proof, err = prover{open, &log.Log, log.state}.prove(ctx, ask)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return &Proof{[]byte(proof.File), proof.Witnessed}, nil
}

// prover is an open ledger, with the cosignatures that are at hand for it.
type prover struct {
	ledger    *ledger.Ledger
	published *publish.Log
	state     home.State
}

func (p prover) prove(ctx context.Context, ask wire.Prove) (_ *wire.Proof, err error) {
	var checkpoint *receipt.Checkpoint
	switch {
	case ask.To != "" && ask.Size != nil:
		err = problem.Input("--size and --to each name a checkpoint").Hint("give one of them")
	case ask.To != "":
		checkpoint, err = p.checkpointOf(ctx, []byte(ask.To))
	default:
		checkpoint, err = p.checkpointAt(ask.Size)
	}
	if err != nil {
		return nil, err
	}
	var file []byte
	if ask.Index != nil {
		file, err = p.inclusion(*ask.Index, checkpoint)
	} else {
		file, err = p.consistency(ask.Old, checkpoint)
	}
	return &wire.Proof{File: string(file), Witnessed: checkpoint.Witnessed}, err
}

func (p prover) inclusion(index uint64, checkpoint *receipt.Checkpoint) (_ []byte, err error) {
	if index >= checkpoint.Size {
		return nil, problem.Input("there is no entry %d among %d", index, checkpoint.Size).Hint("entries count from 0; `sequester ledger log` lists them")
	}
	proof := tlogproof.TLogProof{Index: index, Checkpoint: checkpoint.Signed}
	if proof.Hashes, err = p.ledger.Inclusion(index, checkpoint.Size); err != nil {
		return nil, err
	}
	for entry, err := range p.ledger.Entries(index) {
		if err != nil {
			return nil, err
		}
		proof.ExtraData = entry.Data
		break
	}
	return proof.Marshal(), nil
}

func (p prover) consistency(old uint64, checkpoint *receipt.Checkpoint) ([]byte, error) {
	if old > checkpoint.Size {
		return nil, problem.Input("a checkpoint of %d entries does not extend one of %d", checkpoint.Size, old).
			Hint("if someone holds a checkpoint that is longer than the ledger, the ledger was rolled back")
	}
	hashes, err := p.ledger.Consistency(old, checkpoint.Size)
	return receipt.MarshalConsistency(old, hashes, checkpoint.Signed), err
}

// checkpointOf returns a receipt's checkpoint, if it is of this ledger's history.
func (p prover) checkpointOf(ctx context.Context, data []byte) (*receipt.Checkpoint, error) {
	held, err := publish.OpenReceipt(p.published.Trust, data)
	if err != nil {
		return nil, err
	}
	reader, err := tiles.NewReader(ctx, p.ledger, p.published.Trust)
	if err != nil {
		return nil, err
	}
	if err := reader.Extends(ctx, held.Checkpoint); err != nil {
		return nil, fmt.Errorf("the receipt is not of this ledger's history: %w", err)
	}
	return held.Checkpoint, nil
}

func (p prover) checkpointAt(chosen *uint64) (*receipt.Checkpoint, error) {
	size := p.ledger.Size()
	if chosen != nil {
		if *chosen > size {
			return nil, problem.Input("the ledger has %d entries, not %d", size, *chosen).Hint("leave --size out for all of them")
		}
		size = *chosen
	}
	signed, err := p.ledger.Checkpoint(size)
	if err != nil {
		return nil, err
	}
	checkpoint, err := p.published.Witnesses.Cosigned(signed)
	if err != nil {
		return nil, err
	}
	return checkpoint, noteReleased(p.state, checkpoint)
}
