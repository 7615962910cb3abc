package main

import (
	"github.com/spf13/cobra"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator"
)

func reviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review [RANGE]",
		Short: "Review a change and record the verdict",
		Long:  "Review a change in a sandbox and record the verdict.\n\n" + rangeHelp,
		Example: `  sequester review
  sequester review main..feature --host builtin --provider anthropic --out /tmp/review`,
		Args: cobra.MaximumNArgs(1),
	}
	var options orchestrator.ReviewOptions
	addChangeFlags(cmd, &options)
	addBackendFlag(cmd, &options.Choices)
	verdict := addVerdictFlags(cmd, &options.Out)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.Range, err = rangeArgument(args); err != nil {
			return err
		}
		putOffFirstCollection()
		status := newProgress()
		options.Progress, options.OnWait = status.show, status.waiting
		result, err := orchestrator.Review(cmd.Context(), options)
		status.show("")
		return verdict.print(result, err)
	}
	return cmd
}

// addChangeFlags adds the flags that review and submit share.
func addChangeFlags(cmd *cobra.Command, options *orchestrator.ReviewOptions) {
	addDaemonFlags(cmd, &options.DaemonOptions)
	addDirFlag(cmd, &options.Dir)
	addReviewerFlags(cmd, &options.Choices)
	addTestFlag(cmd, &options.Choices)
	addAdmissionFlags(cmd, options)
	flags := cmd.Flags()
	flags.StringVar(&options.Lineage, "lineage", "", "`NAME` of the evolving change (default: its branch)")
	flags.BoolVar(&options.Again, "again", false, "spend an attempt instead of returning a stored verdict")
	flags.BoolVar(&options.Worktree, "worktree", false, "review a snapshot of the uncommitted changes; never authorizes")
}

// verdictFlags say how a command that waits for a verdict ends.
type verdictFlags struct{ authorizing, asJSON bool }

func addVerdictFlags(cmd *cobra.Command, out *string) *verdictFlags {
	v := new(verdictFlags)
	addOutFlag(cmd, out)
	cmd.Flags().BoolVar(&v.authorizing, "authorizing", false, "exit 0 only for an approve that authorizes")
	cmd.Flags().BoolVar(&v.asJSON, "json", false, "print JSON")
	return v
}

func addOutFlag(cmd *cobra.Command, out *string) {
	cmd.Flags().StringVar(out, "out", "", "write the receipt, evidence and reports to `DIR`")
}

func (v *verdictFlags) print(result *orchestrator.Result, err error) error {
	if err != nil {
		return err
	}
	if err := printResult(result, v.asJSON); err != nil {
		return err
	}
	return verdictCode(result, v.authorizing)
}

func printResult(result *orchestrator.Result, asJSON bool) error {
	if !asJSON {
		return printOut(result.Text(useColour()))
	}
	data, err := result.JSON()
	if err != nil {
		return err
	}
	return printOut(data)
}

func verdictCode(result *orchestrator.Result, authorizing bool) exitCode {
	switch {
	case result.Authorizes, result.Passes() && !authorizing:
		return exitOK
	case result.Verdict == receipt.Revise, result.Verdict == receipt.Reject:
		return exitNo
	}
	return exitUnfinished
}
