package main

import (
	"github.com/spf13/cobra"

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
	verdict := addVerdictFlags[rendered](cmd, &options.Out)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Range = optional(args, 0)
		putOffFirstCollection()
		status := newProgress()
		options.Progress, options.OnWait = status.show, status.waiting
		result, err := orchestrator.Review(cmd.Context(), options)
		status.show("")
		return verdict.conclude(result, err)
	}
	return cmd
}

// addChangeFlags adds the flags that review and submit share.
func addChangeFlags(cmd *cobra.Command, options *orchestrator.ReviewOptions) {
	addDaemonFlags(cmd, &options.DaemonOptions)
	addDirFlag(cmd, &options.Dir)
	addReviewerFlags(cmd, &options.Choices)
	addTestFlag(cmd, &options.Choices)
	addLineageFlag(cmd, &options.Lineage)
	flags := cmd.Flags()
	flags.StringVar(&options.Assignment, "assignment", "", "use up the assignment with this `DIGEST`; the owner may give its file")
	flags.StringVar(&options.Packet, "packet", "", "review the finished packet in `DIR`, which authorizes only under an assignment")
	flags.BoolVar(&options.Again, "again", false, "spend an attempt instead of returning a stored verdict")
	flags.BoolVar(&options.Worktree, "worktree", false, "review a snapshot of the uncommitted changes; never authorizes")
}
