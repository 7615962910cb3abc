package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/ledger/witness"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/publish"
)

// PublishOptions say how to reach the ledger and its witnesses.
type PublishOptions struct {
	LedgerOptions
	// Config, if set, is read instead of the usual config.yaml.
	Config string
}

// borrowedLog is a ledger folder that is opened only while it is read. None of its
// users runs the journal's recovery, so they append nothing.
type borrowedLog struct {
	publish.Log
	loan  *publish.Loan
	state home.State
	dir   string
	// daemon is set, in place of those three, if one holds the ledger. status is what it
	// said of its witnesses.
	daemon *client.Client
	status *witness.Report
}

// borrow calls use with the ledger in dir, or in the state folder if dir is empty.
func (o PublishOptions) borrow(ctx context.Context, dir string, use func(*borrowedLog) error) error {
	if dir == "" {
		c, err := o.findDaemon(ctx)
		if err != nil {
			return err
		}
		if c != nil {
			defer c.Close()
			return o.useDaemon(ctx, c, use)
		}
	}
	state, err := home.FindState()
	if err != nil {
		return err
	}
	witnesses, err := o.witnessTrust()
	if err != nil {
		return err
	}
	var key string
	own := dir == ""
	if own {
		dir = state.Ledger()
		key, err = LedgerKey(ctx, o.LedgerOptions)
	} else if key, err = ledger.ReadKey(dir); errors.Is(err, fs.ErrNotExist) {
		err = problem.Input("%s holds no ledger", dir).Hint("name the folder of a backup or of a retired ledger")
	}
	if err != nil {
		return err
	}

	if o.OnWait != nil {
		o.OnWait = sync.OnceFunc(o.OnWait) // A loan opens the ledger many times.
	}
	log := &borrowedLog{loan: publish.Borrow(dir, key, o.openLedger), state: state, dir: dir}
	if log.Trust, log.Witnesses, err = witnesses.speakFor(key, state); err != nil {
		return err
	}
	if log.Source = log.loan; own {
		log.Source = noting{log.loan, log.Trust, state}
	}
	return cmp.Or(use(log), log.loan.Close())
}

// noting is the state folder's own ledger, whose checkpoints are noted before they leave.
type noting struct {
	own   tiles.Source
	trust *receipt.Trust
	state home.State
}

// ReadFile implements tiles.Source.
func (n noting) ReadFile(ctx context.Context, path string) ([]byte, error) {
	data, err := n.own.ReadFile(ctx, path)
	if err != nil || path != "checkpoint" {
		return data, err
	}
	checkpoint, err := n.trust.OpenCheckpoint(data)
	if err != nil {
		return nil, err
	}
	return data, noteReleased(n.state, checkpoint)
}

// checkWhole refuses to publish a restored ledger as the log. Auditors would see a
// rollback, and a catch-up from that export would lift the seal with nothing gained.
func (l *borrowedLog) checkWhole(ctx context.Context) error {
	if l.daemon != nil { // It does not start on a sealed ledger.
		return nil
	}
	return l.loan.With(ctx, func(open *ledger.Ledger) error {
		if !open.Sealed() {
			return nil
		}
		return problem.Refused("%w: %s is a copy, and may lack the log's newest entries", ledger.ErrSealed, l.dir).
			Hint("first run `sequester ledger catch-up EXPORT`, with an export that the original wrote, or `sequester ledger succeed`").
			Hint("to export the copy as it is: sequester ledger export DIR --from %s", l.dir)
	})
}

// ExportOptions say which ledger is written where.
type ExportOptions struct {
	PublishOptions
	Dir string
	// From, if set, is the folder of a backup or a retired ledger. No witness is
	// asked about it.
	From string
	// OnRound, if set, hears what the witnesses said, before anything is written.
	OnRound func(*witness.Report)
}

// ExportLedger writes the ledger as a static tiled log, after a round with its
// witnesses, and returns the checkpoint. No witness can keep it from being written.
func ExportLedger(ctx context.Context, options ExportOptions) (checkpoint *receipt.Checkpoint, err error) {
	if options.Dir == "" {
		return nil, problem.Input("the folder's name is empty").Hint("name a new or empty folder, or an earlier export")
	}
	err = options.borrow(ctx, options.From, func(log *borrowedLog) error {
		if state, _ := home.FindState(); inside(options.Dir, cmp.Or(log.dir, state.Ledger())) {
			return problem.Input("%s is in the ledger's own folder, which holds its private key", options.Dir).Hint("name a folder elsewhere")
		}
		if options.From == "" {
			if err := log.checkWhole(ctx); err != nil {
				return err
			}
		}
		if options.From == "" && log.HasWitnesses() {
			report, err := log.Round(ctx)
			if err != nil {
				return err
			}
			if options.OnRound != nil {
				options.OnRound(report)
			}
		}
		checkpoint, err = log.Export(ctx, options.Dir)
		return err
	})
	return checkpoint, err
}

// inside reports whether path, which need not exist, is dir or lies under it.
func inside(path, dir string) bool {
	outer, err := os.Stat(dir)
	if err != nil {
		return false
	}
	for at, _ := filepath.Abs(path); at != filepath.Dir(at); at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && os.SameFile(info, outer) {
			return true
		}
	}
	return false
}
