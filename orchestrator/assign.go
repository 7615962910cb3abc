package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/assignment"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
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
