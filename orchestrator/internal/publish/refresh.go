package publish

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	tlogproof "github.com/transparency-dev/formats/proof"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
)

// A Receipt is a sound receipt that may lack the quorum.
type Receipt struct {
	Data       []byte
	Index      uint64
	Checkpoint *receipt.Checkpoint

	statement []byte
}

// OpenReceipt verifies all of a receipt but its quorum.
func OpenReceipt(trust *receipt.Trust, data []byte) (*Receipt, error) {
	var lines strings.Builder
	for _, log := range trust.Logs() {
		fmt.Fprint(&lines, log.Standing, " ", log.Key)
		if log.Standing == receipt.Retired {
			fmt.Fprint(&lines, " ", log.Size)
		}
		lines.WriteByte('\n')
	}
	proven, err := receipt.Verify(data, lines.String())
	if err != nil {
		return nil, err
	}
	checkpoint, err := trust.OpenCheckpoint(proven.Checkpoint.Signed)
	if err != nil {
		return nil, err
	}
	var proof tlogproof.TLogProof
	if err := proof.Unmarshal(data); err != nil {
		return nil, err
	}
	return &Receipt{data, proven.Index, checkpoint, proof.ExtraData}, nil
}

// Refresh proves a receipt's statement under the log's newest checkpoint that
// meets the quorum, and verifies the result as a stranger would.
func Refresh(ctx context.Context, trust *receipt.Trust, log *tiles.Reader, old *Receipt) (*Receipt, error) {
	const later = "the receipt is unchanged; `sequester ledger witness`, run beside the ledger, shows who is missing"
	if latest := log.Checkpoint(); latest.Origin != old.Checkpoint.Origin {
		return nil, problem.Input("the receipt is of the log %q, and this log is %q", old.Checkpoint.Origin, latest.Origin).Hint("name the receipt's log with --log")
	} else if latest.Size < old.Checkpoint.Size {
		return nil, problem.Refused("the log shows %d entries, and the receipt's checkpoint has %d", latest.Size, old.Checkpoint.Size).
			Hint("try again once the log is published anew; if it stays short, it was rolled back, and the receipt is the proof")
	}
	if err := log.Extends(ctx, old.Checkpoint); err != nil {
		return nil, err
	}
	witnessed, err := log.Witnessed(ctx)
	if err != nil {
		return nil, err
	}
	if witnessed == nil || witnessed.Size <= old.Index || len(witnessed.Cosignatures) == 0 {
		if old.cosigned() {
			return old, nil
		}
		return nil, problem.Refused("no checkpoint that covers entry %d has the quorum's cosignatures yet", old.Index).Hint(later)
	}
	hashes, err := log.Inclusion(ctx, old.Index, witnessed.Size)
	if err != nil {
		return nil, err
	}
	data := tlogproof.TLogProof{Index: old.Index, Hashes: hashes, Checkpoint: witnessed.Signed, ExtraData: old.statement}.Marshal()
	if _, err := trust.Verify(data); err != nil {
		return nil, err
	}
	return &Receipt{data, old.Index, witnessed, old.statement}, nil
}

func (r *Receipt) cosigned() bool {
	return r.Checkpoint.Witnessed && len(r.Checkpoint.Cosignatures) > 0
}

// Better returns the receipt that a file should hold: fresh, unless held would do
// for a verifier whom fresh would not. If neither can stand in for the other, that
// is an error.
func Better(held, fresh *Receipt) (*Receipt, error) {
	if held.Checkpoint.Origin != fresh.Checkpoint.Origin || held.Index != fresh.Index || !bytes.Equal(held.statement, fresh.statement) {
		return nil, errors.New("it is the receipt of another statement")
	}
	kept := signers(fresh.Checkpoint)
	loses := slices.ContainsFunc(signers(held.Checkpoint), func(signer string) bool { return !slices.Contains(kept, signer) })
	switch {
	case held.cosigned() && (loses || held.Checkpoint.Size > fresh.Checkpoint.Size):
		return held, nil
	case loses:
		return nil, errors.New("it has a cosignature that the refreshed receipt lacks")
	}
	return fresh, nil
}

// signers returns the name and key ID on each signature line, known to us or not.
func signers(c *receipt.Checkpoint) []string {
	const idSize = 4
	_, lines, _ := strings.Cut(string(c.Signed), "\n\n")
	var all []string
	for line := range strings.Lines(lines) {
		name, encoded, _ := strings.Cut(strings.TrimPrefix(line, "— "), " ")
		signature, _ := base64.StdEncoding.DecodeString(encoded) // The note was opened, so it is well formed.
		all = append(all, fmt.Sprintf("%s+%x", name, signature[:idSize]))
	}
	return all
}
