package orchestrator

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/ledger/witness"
	"github.com/sequester/sequester/orchestrator/internal/publish"
)

// ServeOptions say where the ledger is served, and to whom. The callbacks must be
// set, and may be called at the same time.
type ServeOptions struct {
	PublishOptions
	// Listen is HOST:PORT.
	Listen string
	// Exactly one of TokenFile and Public is set.
	TokenFile string
	Public    bool
	// TLSCert and TLSKey are PEM files. A token off loopback needs them.
	TLSCert, TLSKey string

	// OnListen is called once the log can be read at url.
	OnListen func(url string)
	// OnRound hears each round with the witnesses.
	OnRound func(*witness.Report)
	// OnFault hears why the log could not be brought up to date. It is still served.
	OnFault func(error)
}

const daemonServesLog = "it serves the log itself, under /log; give auditors a token, or set serve.public_log"

// ServeLedger serves the ledger read-only until ctx ends. Auditors read an export
// in the state folder that follows the ledger, so they never keep a review waiting.
func ServeLedger(ctx context.Context, options ServeOptions) error {
	if err := options.refuseBesideDaemon(ctx, daemonServesLog); err != nil {
		return err
	}
	server, err := publish.Listen(publish.ServerOptions{
		Address: options.Listen, TokenFile: options.TokenFile, Public: options.Public, TLSCert: options.TLSCert, TLSKey: options.TLSKey,
	})
	if err != nil {
		return err
	}
	defer server.Close()
	return options.borrow(ctx, "", func(log *borrowedLog) error {
		if err := log.state.Make(); err != nil {
			return err
		}
		if err := log.checkWhole(ctx); err != nil {
			return err
		}
		// A successor has a folder of its own, and leaves this one for auditors.
		origin := sha256.Sum256([]byte(log.Trust.Logs()[0].Origin))
		dir := filepath.Join(log.state.Served(), fmt.Sprintf("%x", origin[:8]))
		if _, err := log.Export(ctx, dir); err != nil {
			return err
		}
		source, err := tiles.Open(tiles.Options{Location: dir})
		if err != nil {
			return err
		}

		ctx, stop := context.WithCancelCause(ctx)
		var following sync.WaitGroup
		defer following.Wait()
		defer stop(nil)
		following.Go(func() { options.follow(ctx, log, dir, stop) })
		options.OnListen(server.URL)
		if err := server.Serve(ctx, source); err != nil {
			return err
		}
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, publish.ErrReplaced):
			return problem.Refused("%w", cause).Hint("start the server again to publish the new one; the old log is in %s", dir)
		case errors.Is(cause, errDaemonHasLedger):
			return problem.Refused("%w", errDaemonHasLedger).Hint(daemonServesLog)
		}
		return nil
	})
}

// follow keeps the export and the witnesses up to date, each at its own pace: a
// slow witness does not hold back what auditors see.
func (o ServeOptions) follow(ctx context.Context, log *borrowedLog, dir string, stop context.CancelCauseFunc) {
	type version struct {
		key          string
		size, rounds uint64
	}
	// A ledger that cannot be read is a change too, and the work will say why.
	ledgerVersion := func() (v version) {
		v.key, _ = ledger.ReadKey(log.dir)
		v.size, _ = ledger.ReadSize(log.dir)
		return v
	}
	succeeded := func(err error) bool {
		if errors.Is(err, publish.ErrReplaced) || errors.Is(err, errDaemonHasLedger) {
			stop(err)
		} else if err != nil && ctx.Err() == nil {
			o.OnFault(err)
		}
		return err == nil
	}

	var rounds atomic.Uint64
	var asking sync.WaitGroup
	defer asking.Wait()
	if log.HasWitnesses() {
		asking.Go(func() {
			publish.Follow(ctx, ledgerVersion, func() bool {
				report, err := log.Round(ctx)
				if !succeeded(err) {
					return false
				}
				rounds.Add(1)
				o.OnRound(report)
				return !slices.ContainsFunc(report.Witnesses, func(s witness.Standing) bool { return s.Fault != "" })
			})
		})
	}
	publish.Follow(ctx, func() version {
		v := ledgerVersion()
		v.rounds = rounds.Load()
		return v
	}, func() bool {
		_, err := log.Export(ctx, dir)
		return succeeded(err)
	})
}
