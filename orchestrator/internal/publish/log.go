package publish

import (
	"context"
	"errors"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/ledger/witness"
)

const maxTries = 3

// Log is a ledger with its witnesses, of which there may be none.
type Log struct {
	// Source is a Loan, or the open ledger in the process that owns it.
	Source tiles.Source
	Trust  *receipt.Trust
	// Witnesses is nil if Source is published already, by a daemon.
	Witnesses *witness.Client
}

// HasWitnesses reports whether a round would ask anyone.
func (l *Log) HasWitnesses() bool { return len(l.Trust.Witnesses()) > 0 }

// Round asks the witnesses to cosign the latest checkpoint.
func (l *Log) Round(ctx context.Context) (*witness.Report, error) {
	return l.Witnesses.Round(ctx, l.Source)
}

// Read returns the log as it is published, with its cosignatures.
func (l *Log) Read(ctx context.Context) (*tiles.Reader, error) {
	if l.Witnesses == nil {
		return tiles.NewReader(ctx, l.Source, l.Trust)
	}
	return tiles.NewReader(ctx, l.Witnesses.Publish(l.Source), l.Trust)
}

// Export writes the log to a folder, and returns the checkpoint that it went by.
func (l *Log) Export(ctx context.Context, dir string) (*receipt.Checkpoint, error) {
	for tries := 1; ; tries++ {
		reader, err := l.Read(ctx)
		if err != nil {
			return nil, err
		}
		// The folder may be ahead only because another export of this ledger overtook
		// this one. A true conflict is still there at the next try.
		if err = tiles.Export(ctx, reader, dir); !errors.Is(err, tiles.ErrConflict) || tries == maxTries {
			return reader.Checkpoint(), err
		}
	}
}
