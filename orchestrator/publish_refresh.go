package orchestrator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/ledger/witness"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/publish"
)

// RefreshOptions say which receipt is refreshed, and from where.
type RefreshOptions struct {
	PublishOptions
	// Receipt is a path. So is Out, which is Receipt unless it is set.
	Receipt, Out string
	// Log and Key, which is a trust file, name a published log. Without them the own
	// ledger is used, after a round with its witnesses.
	Log LogAccess
	Key string
	// OnRound, if set, hears that round.
	OnRound func(*witness.Report)
}

// Refreshed is what the output file holds now.
type Refreshed struct {
	Path       string
	Checkpoint *receipt.Checkpoint
	// Kept means that the file was left alone, as the log has nothing better.
	Kept bool
}

// RefreshReceipt proves a receipt's statement anew, under a checkpoint that the
// quorum has cosigned. It never replaces a receipt with one that fewer verifiers
// would accept.
func RefreshReceipt(ctx context.Context, options RefreshOptions) (refreshed *Refreshed, err error) {
	data, err := readReceipt(options.Receipt)
	if err != nil {
		return nil, err
	}
	if options.Log != (LogAccess{}) || options.Key != "" {
		return options.fromPublished(ctx, data)
	}
	err = options.borrow(ctx, "", func(log *borrowedLog) error {
		if !log.HasWitnesses() {
			return errNoWitnesses().Hint("for a receipt of someone else's ledger, pass --log and --key")
		}
		refreshed, err = options.refresh(ctx, data, log.Trust, func() (*tiles.Reader, error) {
			report, err := log.Round(ctx)
			if err != nil {
				return nil, err
			}
			if options.OnRound != nil {
				options.OnRound(report)
			}
			return log.Read(ctx)
		})
		return err
	})
	return refreshed, err
}

func (o RefreshOptions) fromPublished(ctx context.Context, data []byte) (*Refreshed, error) {
	if o.Log.Location == "" || o.Key == "" {
		return nil, problem.Input("a published log needs both --log and --key").Hint("give both, or neither to use your own ledger")
	}
	trust, err := loadTrust(o.Key)
	if err != nil {
		return nil, err
	}
	if len(trust.Witnesses()) == 0 {
		return nil, problem.Input("--key names no witness, so no cosignature could be checked").
			Hint("pass the trust file that you verify with; beside the log's key, " + witnessesForm)
	}
	source, err := o.Log.source()
	if err != nil {
		return nil, err
	}
	return o.refresh(ctx, data, trust, func() (*tiles.Reader, error) { return tiles.NewReader(ctx, source, trust) })
}

// refresh opens the log only for a receipt that is sound.
func (o RefreshOptions) refresh(ctx context.Context, data []byte, trust *receipt.Trust, open func() (*tiles.Reader, error)) (*Refreshed, error) {
	old, err := publish.OpenReceipt(trust, data)
	if err != nil {
		return nil, err
	}
	log, err := open()
	if err != nil {
		return nil, err
	}
	fresh, err := publish.Refresh(ctx, trust, log, old)
	if err != nil {
		return nil, err
	}
	if better, err := publish.Better(old, fresh); err == nil {
		fresh = better
	}
	return saveReceipt(cmp.Or(o.Out, o.Receipt), trust, fresh)
}

// saveReceipt writes a new file, or over a receipt that fresh can stand in for.
func saveReceipt(path string, trust *receipt.Trust, fresh *publish.Receipt) (*Refreshed, error) {
	const hint = "name a new file with --out"
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, problem.Input("%w", err).Hint(hint)
	case !info.Mode().IsRegular():
		return nil, problem.Input("%s is not a regular file", path).Hint(hint)
	case info.Size() > 0:
		data, err := readReceipt(path)
		if err != nil {
			return nil, err
		}
		held, err := publish.OpenReceipt(trust, data)
		if err != nil {
			return nil, problem.Input("%s exists, and is no receipt of this log", path).Hint(hint)
		}
		if fresh, err = publish.Better(held, fresh); err != nil {
			return nil, problem.Refused("%s is left as it is: %w", path, err).Hint(hint)
		}
		if bytes.Equal(fresh.Data, data) {
			return &Refreshed{Path: path, Checkpoint: held.Checkpoint, Kept: true}, nil
		}
	}
	if err := home.ReplaceDurably(path, fresh.Data); err != nil {
		return nil, problem.Refused("write the receipt: %w", err).Hint("name a file that you can write with --out")
	}
	return &Refreshed{Path: path, Checkpoint: fresh.Checkpoint}, nil
}
