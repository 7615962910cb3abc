package orchestrator

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const maxReasonBytes = 4 << 10

// Decision is a person's decision that is in the ledger.
type Decision = wire.Decision

// DecideOptions record what a person decided about a job's verdict.
type DecideOptions struct {
	LedgerOptions
	Job string
	// Choice is keep, revise or discard.
	Choice string
	Reason string
	// Out, if set, is the file for the receipt of an owner's keep that lifts a reason.
	Out string
}

// Decide records a decision. Revise and discard supersede the content's receipts. An
// owner's keep lifts the reasons that the verdict does not authorize, if all can be.
func Decide(ctx context.Context, options DecideOptions) (decision *Decision, err error) {
	decide := wire.Decide{Choice: strings.ToLower(options.Choice), Reason: options.Reason}
	if err := checkDecide(decide); err != nil {
		return nil, err
	}
	if options.Out != "" {
		if err := checkReplaceable(options.Out); err != nil {
			return nil, err
		}
	}
	if decision, err = options.record(ctx, decide); err != nil || options.Out == "" || decision.Receipt == "" {
		return decision, err
	}
	if err := home.Replace(options.Out, []byte(decision.Receipt)); err != nil {
		return nil, problem.Refused("write the receipt: %w", err).
			Hint("the decision is recorded; `sequester ledger prove %d` prints its receipt", decision.Index+1)
	}
	return decision, nil
}

func (o DecideOptions) record(ctx context.Context, decide wire.Decide) (decision *Decision, err error) {
	c, err := o.findDaemon(ctx)
	if err != nil {
		return nil, err
	}
	if c != nil {
		defer c.Close()
		path, err := client.JobPath(o.Job)
		if err != nil {
			return nil, err
		}
		return client.Do[Decision](ctx, c, http.MethodPost, path+"/decisions", decide)
	}
	if err := needLedger("decide where the review ran, or name its daemon with --daemon"); err != nil {
		return nil, err
	}
	err = o.with(ctx, func(j *journal.Journal) error {
		decision, err = j.Decide(o.Job, stateOwner(), entry.Choice(decide.Choice), decide.Reason)
		return err
	})
	return decision, err
}

func checkDecide(d wire.Decide) error {
	switch {
	case !slices.Contains([]entry.Choice{entry.Keep, entry.Revise, entry.Discard}, entry.Choice(d.Choice)):
		return problem.Input("%.40q is no decision", d.Choice).Hint("choose keep, revise or discard")
	case strings.TrimSpace(d.Reason) == "" || len(d.Reason) > maxReasonBytes || !utf8.ValidString(d.Reason):
		return problem.Input("a decision needs a reason, in at most %d bytes of UTF-8", maxReasonBytes).Hint("say why with --reason")
	}
	return nil
}
