package orchestrator

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/assignment"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
)

// DraftOptions ask for an assignment of the review that the same options would ask for.
type DraftOptions struct {
	LedgerOptions
	Choices
	// Dir, Range and Lineage are as in ReviewOptions.
	Dir, Range, Lineage string
	// Submitter and ReceiptFolder are left out if empty.
	Submitter, ReceiptFolder string
	// Paths default to exactly those that the change touches.
	Paths []string
	// Lifetime defaults to a day.
	Lifetime time.Duration
	// NewOwner raises the generation, which makes the lineage's other assignments stale
	// once this one is handed over.
	NewOwner bool
}

// DraftAssignment returns the text of an assignment. It records nothing.
func DraftAssignment(ctx context.Context, o DraftOptions) ([]byte, error) {
	local, err := Choices{Config: o.Config, Host: adapters.Checks}.load()
	if err = cmp.Or(err, checkLineage(o.Lineage)); err != nil {
		return nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	workspace, err := state.NewWorkspace()
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	c, err := packets.Resolve(ctx, packets.ResolveOptions{Dir: o.Dir, Range: o.Range, ScratchDir: workspace.Path()})
	if err != nil {
		return nil, err
	}
	defer c.Close()

	asked := wire.TermsRequest{Choice: o.choice(), Repository: local.RepositoryName(c), Lineage: cmp.Or(o.Lineage, c.Branch), Base: c.Base}
	terms, err := asOwner(ctx, o.LedgerOptions, o.Choices, termsRoute, asked,
		func(e engine, settings *config.Settings) (*wire.Terms, error) { return e.terms(settings, asked) })
	if err != nil {
		return nil, err
	}
	f := terms.Filter
	if f.Rules != packets.Rules() {
		return nil, problem.Refused("the daemon builds packets by other rules than this program").Hint("use the same version of sequester as the daemon")
	}
	packet, err := packets.Build(ctx, c, packets.BuildOptions{
		Dir: filepath.Join(workspace.Path(), "packet"), CacheDir: state.Cache(), Private: true,
		Filter: packets.Filter{Include: f.Include, Exclude: f.Exclude, Excuse: f.Excuse, AllowSecrets: f.AllowSecrets},
	})
	if err != nil {
		return nil, err
	}
	return o.complete(&assignment.Assignment{
		Format: assignment.Format, Repository: asked.Repository, Lineage: asked.Lineage, Generation: terms.Generation,
		Commit: c.Commit, Tree: c.Tree, Base: c.Base, Content: packet.Content, Packet: packet.Digest,
		Policy: terms.Policy, Accounts: terms.Accounts, Paths: assignment.PathsOf(packet.Manifest.Changes),
		Earlier: evidence.Past(terms.Earlier), Receipts: terms.Receipts,
	})
}

// complete adds the owner's choices to a draft, and returns it only if it parses.
func (o DraftOptions) complete(a *assignment.Assignment) ([]byte, error) {
	a.Submitter, a.ReceiptFolder, a.Expires = o.Submitter, o.ReceiptFolder, time.Now().Add(cmp.Or(o.Lifetime, 24*time.Hour))
	if o.NewOwner || a.Generation == 0 {
		a.Generation++
	}
	switch {
	case o.Lifetime < 0:
		return nil, problem.Input("an assignment cannot last for %v", o.Lifetime).Hint("give a time such as 2h")
	case len(o.Paths) > 0:
		a.Paths = o.Paths
	case len(a.Paths) == 0 || len(a.Paths) > assignment.MaxPaths:
		return nil, problem.Input("the change touches %s", evidence.Count(len(a.Paths), "path")).Hint("say what the author may change with --path")
	}
	parsed, err := a.Normal()
	if err != nil {
		return nil, problem.Input("draft the assignment: %w", err)
	}
	return parsed.Encode(), nil
}

func (e engine) terms(settings *config.Settings, asked wire.TermsRequest) (*wire.Terms, error) {
	j, err := e.journal()
	if err != nil {
		return nil, err
	}
	history, err := j.History(evidence.Lineage{Name: lineageName(asked.Repository, asked.Lineage, asked.Base)})
	if err != nil {
		return nil, err
	}
	policy := settings.Policy()
	terms := &wire.Terms{
		Policy: policy.Digest(), Accounts: providersOf(settings), Filter: wire.Filter(policy.Filter),
		Generation: history.Generation, Earlier: string(cmp.Or(history.Earlier, evidence.PastNone)),
	}
	for _, index := range history.Verdicts {
		proof, err := j.Ledger().Receipt(index)
		if err != nil {
			return nil, err
		}
		terms.Receipts = append(terms.Receipts, string(proof))
	}
	return terms, nil
}
