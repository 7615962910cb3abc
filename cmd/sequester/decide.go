package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func decideCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decide JOB keep|revise|discard --reason TEXT",
		Short: "Record a person's decision on a verdict",
		Long: `Revise and discard rule the content out, and supersede its receipts. The owner's keep
lifts the reasons why a verdict does not authorize, by a new statement that "verify"
accepts only with --allow-owner. A failed probe, gate or packet origin cannot be lifted.`,
		Example: `  sequester decide 5f2c9e0b7a41d386 keep --reason "read the font by hand" --out kept.tlog-proof`,
		Args:    cobra.ExactArgs(2),
	}
	var options orchestrator.DecideOptions
	addLedgerFlags(cmd, &options.LedgerOptions)
	cmd.Flags().StringVar(&options.Reason, "reason", "", "why, in a `TEXT` for people")
	cmd.Flags().StringVar(&options.Out, "out", "", "if a reason is lifted, write the new receipt to this `FILE`")
	require(cmd, "reason")
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.Decision, error) {
		options.Job, options.Choice = args[0], args[1]
		d, err := orchestrator.Decide(ctx, options)
		if err != nil {
			return nil, err
		}
		return d, nil
	}, func(d *orchestrator.Decision) error {
		return printLines(fmt.Sprintf("Recorded as entry %d: %s, on job %s.", d.Index, d.Choice, d.Job), consequence(d, options.Out))
	})
}

func consequence(d *orchestrator.Decision, out string) string {
	switch {
	case d.Choice != "keep":
		return "Its content is ruled out: earlier receipts are superseded, and no review of it will authorize."
	case len(d.Lifted) == 0:
		return "No reason was lifted, so the job's receipt stands as it is."
	case out == "":
		out = fmt.Sprintf("sequester ledger prove %d", d.Index+1)
	}
	return fmt.Sprintf("Lifted %s. The receipt, for `verify --allow-owner`: %s", strings.Join(d.Lifted, ", "), out)
}
