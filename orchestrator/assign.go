package orchestrator

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/assignment"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// AssignOptions hand over an assignment.
type AssignOptions struct {
	LedgerOptions
	// Config is the path of the config, if not the usual one.
	Config string
	File   string
}

// Assign records an assignment and returns its digest. It reads the key of each account,
// to tell it from another later, and makes no call. An assignment that is stale from the
// start is recorded too, and comes with an error.
func Assign(ctx context.Context, options AssignOptions) (digest string, err error) {
	added, err := options.handOver(ctx)
	if err != nil {
		return "", err
	}
	if added.Generation < added.Highest {
		return added.Digest, problem.Refused("the assignment is of generation %d, and the lineage has passed to generation %d", added.Generation, added.Highest).
			Hint("it is recorded, and will admit nothing; raise its generation")
	}
	return added.Digest, nil
}

func (o AssignOptions) handOver(ctx context.Context) (*wire.Assigned, error) {
	text, err := home.ReadUserText("assignment", o.File, assignment.MaxBytes)
	if err != nil {
		return nil, err
	}
	a, err := assignment.Parse([]byte(text))
	if err != nil {
		return nil, problem.Input("%s: %w", o.File, err)
	}
	added, err := asOwner(ctx, o.LedgerOptions, Choices{Config: o.Config, Host: adapters.Checks}, assignmentsRoute,
		wire.Handover{Assignment: string(a.Encode())},
		func(e engine, settings *config.Settings) (*wire.Assigned, error) { return e.assign(settings, a) })
	if err == nil && added.Digest != a.Digest() {
		return nil, problem.Refused("the daemon recorded another assignment than it was sent").Hint("use the same version of sequester as the daemon")
	}
	return added, err
}

func (e engine) assign(settings *config.Settings, a *assignment.Assignment) (*wire.Assigned, error) {
	var accounts []journal.Account
	for _, provider := range a.Accounts {
		account, known := settings.Admission.Accounts[provider]
		if !known {
			return nil, problem.Input("the assignment's account %q is no provider of the config", provider).Hint("add it under `providers`, or assign another")
		}
		accounts = append(accounts, account)
	}
	j, err := e.journal()
	if err != nil {
		return nil, err
	}
	highest, err := j.Assign(a, lineageOf(a), accounts)
	if err != nil {
		return nil, err
	}
	return &wire.Assigned{Digest: a.Digest(), Generation: a.Generation, Highest: highest}, nil
}

// withAssignment returns the options with a digest in place of a file, which it hands over.
func (o ReviewOptions) withAssignment(ctx context.Context) (ReviewOptions, error) {
	if err := o.checkPacket(); err != nil || o.Assignment == "" {
		return o, err
	}
	if digest := strings.ToLower(o.Assignment); assignment.IsDigest(digest) {
		o.Assignment = digest
		return o, nil
	}
	if _, err := os.Stat(o.Assignment); errors.Is(err, fs.ErrNotExist) {
		return o, problem.Input("the assignment %.200q is neither a digest nor a file", o.Assignment).
			Hint("give all 64 hex digits that `sequester assignment add` printed")
	}
	added, err := AssignOptions{LedgerOptions{DaemonOptions: o.DaemonOptions, OnWait: o.OnWait}, o.Config, o.Assignment}.handOver(ctx)
	if err != nil {
		return o, err
	}
	o.Assignment = added.Digest
	return o, nil
}

// asOwner posts a request to the daemon. With none, it does the same with an engine of its
// own, under the settings that were chosen.
func asOwner[Out any](ctx context.Context, o LedgerOptions, chosen Choices, route string, request any,
	here func(engine, *config.Settings) (*Out, error),
) (*Out, error) {
	daemon, err := o.findReviewer(ctx)
	if err != nil {
		return nil, err
	}
	if daemon != nil {
		defer daemon.Close()
		if err := (SubmitOptions{ReviewOptions: ReviewOptions{Choices: chosen}}).check(daemon.Client); err != nil {
			return nil, err
		}
		if route == qualificationsRoute { // An agent program may take minutes to start.
			return client.DoSlowly[Out](ctx, daemon.Client, http.MethodPost, route, request)
		}
		return client.Do[Out](ctx, daemon.Client, http.MethodPost, route, request)
	}
	settings, err := chosen.loadPinned(ctx)
	if err != nil {
		return nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	opened, closeJournal := openInBackground(ctx, state, o.OnWait)
	defer closeJournal()
	return here(engine{state: state, journal: opened}, settings)
}

func (c Choices) choice() wire.Choice {
	return wire.Choice{Reviewer: c.Reviewer, Host: c.Host, Provider: c.Provider, Model: c.Model, Test: c.Test}
}
