package orchestrator

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const maxGrant = 100

// LedgerOptions say how to reach the ledger in the state folder.
type LedgerOptions struct {
	DaemonOptions
	// OnWait, if set, is called once if another process has the ledger.
	OnWait func()

	// config is the one that an errand's office is opened with, if not the usual one.
	config string
}

// LedgerKey returns the public key that verifies the receipts of a named daemon, or
// else of this state folder, whose ledger it makes if there is none yet.
func LedgerKey(ctx context.Context, options LedgerOptions) (string, error) {
	c, err := options.findDaemon(ctx)
	if err != nil {
		return "", err
	}
	if c != nil && c.Named() {
		defer c.Close()
		info, err := c.Info(ctx)
		if err != nil {
			return "", err
		}
		return info.Key, nil
	}
	state, err := home.FindState()
	if err != nil {
		return "", err
	}
	key, err := ledger.ReadKey(state.Ledger())
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	err = options.with(ctx, func(j *journal.Journal) error {
		key = j.Ledger().Key()
		return nil
	})
	return key, err
}

// GrantOptions allow more attempts than the caps do.
type GrantOptions struct {
	LedgerOptions
	// Job is any job on the content, usually the one that was refused.
	Job      string
	Attempts int
}

// GrantAttempts raises the caps of a job's content and lineage, on the record.
// It lifts no objection.
func GrantAttempts(ctx context.Context, options GrantOptions) error {
	_, err := grantAttempts().run(ctx, options.LedgerOptions, wire.Grant{Job: options.Job, Attempts: options.Attempts})
	return err
}

func grantAttempts() errand[wire.Grant, wire.Grant] {
	return errand[wire.Grant, wire.Grant]{
		path: "/v1/grants", summary: "Allow more attempts", roles: []wire.Role{wire.Owner},
		do: func(k keeper, _ context.Context, _ wire.Caller, in wire.Grant) (*wire.Grant, error) {
			if in.Attempts < 1 || in.Attempts > maxGrant {
				return nil, problem.Input("cannot grant %d attempts", in.Attempts).Hint("grant from 1 to %d", maxGrant)
			}
			return &in, k.journal.Grant(in.Job, in.Attempts)
		},
	}
}

// refuseBesideDaemon is for what cannot be done while a daemon holds the ledger.
func (o LedgerOptions) refuseBesideDaemon(ctx context.Context, cure string) error {
	c, err := o.findDaemon(ctx)
	if c == nil {
		return err
	}
	defer c.Close()
	return problem.Refused("the daemon at %s holds the ledger", c).Hint("%s", cure)
}

const stopDaemonFirst = "stop the daemon, and run this on its machine with SEQUESTER_DAEMON unset"

func (o LedgerOptions) with(ctx context.Context, use func(*journal.Journal) error) error {
	state, err := home.FindState()
	if err != nil {
		return err
	}
	j, err := openUnlessServed(ctx, state, o.OnWait)
	if err != nil {
		return err
	}
	if err := use(j); err != nil {
		_ = j.Close() // It would only repeat a failure of the ledger.
		return err
	}
	return j.Close()
}
