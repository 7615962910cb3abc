package orchestrator

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/berths"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// keeper is the process that has the ledger open: the daemon, or with none, a command.
type keeper struct {
	state   home.State
	journal *journal.Journal
	// office is the daemon's. A command opens one when it is first asked for.
	office func() (*office, error)
	// berths is the daemon's, if it offers terminals.
	berths *berths.Registry
}

func (d *daemon) keeper() keeper {
	return keeper{d.state, d.journal, func() (*office, error) { return d.office, nil }, d.berths}
}

// errand is something that only the keeper can do. It is defined once, and is both a
// route of the daemon and what a command does when no daemon runs.
type errand[In, Out any] struct {
	path, summary string
	roles         []wire.Role
	do            func(keeper, context.Context, wire.Caller, In) (*Out, error)
	// noLedger, if set, is the cure where there is no ledger. It keeps a mistake from
	// making one.
	noLedger string
	// noSession is for one that makes a credential, which would outlast a browser's session.
	noSession bool
}

// stateOwner is whoever can open the state folder.
func stateOwner() wire.Caller { return wire.Caller{Name: wire.OwnerName, Role: wire.Owner} }

// run has the daemon do the errand, or does it here if there is none.
func (e errand[In, Out]) run(ctx context.Context, options LedgerOptions, in In) (out *Out, err error) {
	c, err := options.findDaemon(ctx)
	if err != nil {
		return nil, err
	}
	if c != nil {
		defer c.Close()
		return client.Do[Out](ctx, c, http.MethodPost, e.path, in)
	}
	if e.noLedger != "" {
		if err := needLedger(e.noLedger); err != nil {
			return nil, err
		}
	}
	err = options.asKeeper(ctx, func(k keeper) error {
		out, err = e.do(k, ctx, stateOwner(), in)
		return err
	})
	return out, err
}

// asKeeper has this process hold the ledger until use returns.
func (o LedgerOptions) asKeeper(ctx context.Context, use func(keeper) error) error {
	state, err := home.FindState()
	if err != nil {
		return err
	}
	return o.with(ctx, func(j *journal.Journal) error {
		return use(keeper{state, j, sync.OnceValues(func() (*office, error) { return openOffice(state, j, o.config, slog.Default()) }), nil})
	})
}

func (e errand[In, Out]) route(r *api.Router, k keeper) {
	op := api.Op{Method: http.MethodPost, Path: e.path, Summary: e.summary, Roles: e.roles, NoSession: e.noSession}
	api.Handle(r, op, func(ctx context.Context, caller wire.Caller, in *struct{ Body In }) (*Out, error) {
		return e.do(k, ctx, caller, in.Body)
	})
}
