package orchestrator

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/witness"
	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// ledgerRoutes do for commands what they would do themselves with the ledger open.
func (d *daemon) ledgerRoutes(r *api.Router) {
	k := d.keeper()
	tellJob().route(r, k)
	grantAttempts().route(r, k)
	releaseArtifact().route(r, k)
	attestReceipt().route(r, k)

	api.Handle(r, api.Op{Method: http.MethodGet, Path: ledgerRoute, Summary: "Describe the ledger and its witnesses", Roles: wire.Roles()}, d.describeLedger)
	api.Handle(r, api.Op{Method: http.MethodPost, Path: backupsRoute, Summary: "Back the ledger up", Roles: []wire.Role{wire.Owner}, NoSession: true}, d.backUp)
	api.Handle(r, api.Op{Method: http.MethodPost, Path: proofsRoute, Summary: "Prove inclusion or consistency", Roles: wire.Roles()},
		func(ctx context.Context, _ wire.Caller, in *struct{ Body wire.Prove }) (*wire.Proof, error) {
			return prover{d.journal.Ledger(), d.published, d.state}.prove(ctx, in.Body)
		})
	api.Handle(r, api.Op{Method: http.MethodPost, Path: roundsRoute, Summary: "Ask the witnesses to cosign now", Roles: []wire.Role{wire.Owner, wire.Releaser, wire.Operator}},
		func(ctx context.Context, _ wire.Caller, _ *struct{ Body struct{} }) (*witness.Report, error) {
			if !d.published.HasWitnesses() {
				return nil, errNoWitnesses()
			}
			return d.published.Round(ctx)
		})
}

func (d *daemon) describeLedger(context.Context, wire.Caller, *struct{}) (status *wire.Ledger, err error) {
	log := d.journal.Ledger()
	status = &wire.Ledger{Key: log.Key(), Size: log.Size(), Trust: trustFile(d.published.Trust)}
	if d.published.HasWitnesses() {
		status.Witnesses, err = d.witnessStatus()
	}
	return status, err
}

// backUp writes the private key where it is told to, so no token is enough for it.
func (d *daemon) backUp(ctx context.Context, caller wire.Caller, in *struct{ Body wire.Backup }) (*wire.BackedUp, error) {
	if caller.Name != wire.OwnerName {
		return nil, problem.Refused("%w: only the daemon's own user can back it up", wire.ErrForbidden).Hint("run this as that user on its machine, with no token")
	}
	if !filepath.IsAbs(in.Body.Folder) {
		return nil, problem.Input("the folder's path is not absolute").Hint("begin it with /")
	}
	size, err := backUp(ctx, d.state, d.journal.Ledger(), in.Body.Folder)
	return &wire.BackedUp{Size: size}, err
}

type (
	jobInput struct {
		ID string `path:"id"`
	}
	decideInput struct {
		ID   string `path:"id"`
		Body wire.Decide
	}
)

func (d *daemon) decisionRoutes(r *api.Router) {
	const path = "/v1/jobs/{id}/decisions"
	api.Handle(r, api.Op{Method: http.MethodPost, Path: path, Summary: "Record a person's decision", Roles: []wire.Role{wire.Owner, wire.Operator}},
		func(_ context.Context, caller wire.Caller, in *decideInput) (*wire.Decision, error) {
			job, submitter, err := d.verdictOf(caller, in.ID)
			if err != nil {
				return nil, err
			}
			if caller.Role != wire.Owner && caller.Name != submitter {
				return nil, problem.Refused("%w: job %s is another submitter's", wire.ErrForbidden, in.ID).Hint("ask its submitter, or the owner")
			}
			if err := checkDecide(in.Body); err != nil {
				return nil, err
			}
			return d.journal.Decide(job, caller, entry.Choice(in.Body.Choice), in.Body.Reason)
		})
	api.Handle(r, api.Op{Method: http.MethodGet, Path: path, Summary: "List the decisions on a job", Roles: []wire.Role{wire.Owner, wire.Releaser, wire.Operator}},
		func(_ context.Context, caller wire.Caller, in *jobInput) (*wire.Decisions, error) {
			job, _, err := d.verdictOf(caller, in.ID)
			if err != nil {
				return nil, err
			}
			decisions, err := d.journal.Decisions(job)
			return &wire.Decisions{Decisions: decisions}, err
		})
}

// verdictOf returns the ledger's id of the verdict that a job got. The owner may also
// name a job that ran without the daemon.
func (d *daemon) verdictOf(caller wire.Caller, id string) (job, submitter string, err error) {
	queued, err := d.service.Get(caller, id)
	switch {
	case errors.Is(err, wire.ErrNotFound) && caller.Role == wire.Owner && len(caller.Repositories) == 0:
		return id, wire.OwnerName, nil
	case err != nil:
		return "", "", err
	case queued.Result == nil:
		return "", "", problem.Refused("job %s is %s, and has no verdict", id, queued.State).Hint("`sequester watch %s` waits for it", id)
	}
	return queued.Result.Job, queued.Submitter, nil
}
