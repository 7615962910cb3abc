package orchestrator

import (
	"context"
	"errors"
	"fmt"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/audit"
)

const offlineNote = "an offline check cannot tell whether a later verdict superseded this one"

// SearchedLog is a log in which nothing supersedes a receipt.
type SearchedLog struct {
	// Size is the number of entries that the log showed.
	Size uint64
	// WitnessedSize is how many of them the quorum has cosigned; 0 if none is demanded.
	WitnessedSize uint64
}

func (o VerifyOptions) checkLog(ctx context.Context, trust *receipt.Trust, v *Verification) error {
	if o.Log.Location == "" {
		v.Notes = append(v.Notes, offlineNote)
		return nil
	}
	source, err := o.Log.source()
	if err != nil {
		return err
	}
	v.Log, err = searchLog(ctx, source, trust, v.Receipt)
	switch {
	case errors.Is(err, receipt.ErrNotVerified):
		return err
	case errors.Is(err, tiles.ErrConflict), errors.Is(err, tiles.ErrCorrupt):
		return notVerified("%w", err).Hint("if this is a copy of the log, export it again; otherwise run `sequester ledger audit` on it")
	case err != nil:
		return problem.Refused("search the log: %w", err)
	}

	witnessed := "no witness is demanded, so its operator could be hiding later entries"
	if trust.Quorum() != "" {
		witnessed = fmt.Sprintf("the witnesses vouch for the first %d", v.Log.WitnessedSize)
	}
	v.Notes = append(v.Notes, fmt.Sprintf("not superseded as of %d entries in the log; %s", v.Log.Size, witnessed))
	for _, log := range trust.Logs() {
		if log.Origin == v.Origin && log.Standing == receipt.Retired {
			v.Notes = append(v.Notes, "this ledger is retired, and its successor's log was not searched")
		}
	}
	return nil
}

// searchLog demands that a log continues a receipt's checkpoint, and that no entry supersedes its statement.
func searchLog(ctx context.Context, source tiles.Source, trust *receipt.Trust, proven *receipt.Receipt) (*SearchedLog, error) {
	reader, err := tiles.NewReader(ctx, source, trust)
	if err != nil {
		return nil, fmt.Errorf("read the log's checkpoint: %w", err)
	}
	switch why, err := audit.Superseded(ctx, reader, proven); {
	case err != nil:
		return nil, err
	case why != "":
		return nil, supersededBy(why)
	}

	searched := &SearchedLog{Size: reader.Checkpoint().Size}
	if trust.Quorum() == "" {
		return searched, nil
	}
	searched.WitnessedSize = proven.TreeSize // the receipt itself met the quorum
	witnessed, err := reader.Witnessed(ctx)
	if witnessed != nil {
		searched.WitnessedSize = max(searched.WitnessedSize, witnessed.Size)
	}
	return searched, err
}

func supersededBy(why string) error { return notVerified("it is genuine, but superseded: %s", why) }
