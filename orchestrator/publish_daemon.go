package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/witness"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/publish"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	ledgerRoute = "/v1/ledger"
	roundsRoute = "/v1/ledger/rounds"
	proofsRoute = "/v1/ledger/proofs"
)

// useDaemon calls use with the log of the daemon that holds the ledger. The daemon
// adds the cosignatures, and is the one to ask the witnesses.
func (o PublishOptions) useDaemon(ctx context.Context, c *client.Client, use func(*borrowedLog) error) error {
	if o.Config != "" {
		return problem.Input("--config has no say while a daemon holds the ledger").Hint("leave it out; the daemon's config names the witnesses")
	}
	status, err := client.Do[wire.Ledger](ctx, c, http.MethodGet, ledgerRoute, nil)
	if err != nil {
		return err
	}
	trust, err := receipt.ParseTrust(status.Trust)
	if err != nil {
		return fmt.Errorf("the daemon's key: %w", err)
	}
	return use(&borrowedLog{Log: publish.Log{Source: c.Log(), Trust: trust}, daemon: c, status: status.Witnesses})
}

// Round asks the witnesses to cosign the latest checkpoint. An auditor may not have a
// daemon do that, and gets what its last round left.
func (l *borrowedLog) Round(ctx context.Context) (*witness.Report, error) {
	if l.daemon != nil {
		report, err := client.Do[witness.Report](ctx, l.daemon, http.MethodPost, roundsRoute, struct{}{})
		if errors.Is(err, wire.ErrForbidden) && l.status != nil {
			return l.status, nil
		}
		return report, err
	}
	return l.Log.Round(ctx)
}

// trustFile writes out a trust in one log, less the witnesses' addresses.
func trustFile(t *receipt.Trust) string {
	var b strings.Builder
	fmt.Fprintln(&b, "log", t.Logs()[0].Key)
	for _, w := range t.Witnesses() {
		fmt.Fprintln(&b, "witness", w.Name, w.Key)
	}
	for _, g := range t.Groups() {
		fmt.Fprintln(&b, "group", g.Name, g.Threshold, strings.Join(g.Members, " "))
	}
	if t.Quorum() == "" {
		return b.String() + "quorum none\n"
	}
	return b.String() + "quorum " + t.Quorum() + "\n"
}
