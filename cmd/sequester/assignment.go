package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
)

func assignmentCommand() *cobra.Command {
	return group("assignment", "Bind a review in advance, as its owner", assignmentDraftCommand(), assignmentAddCommand())
}

func addAdmissionFlags(cmd *cobra.Command, options *orchestrator.ReviewOptions) {
	flags := cmd.Flags()
	flags.StringVar(&options.Assignment, "assignment", "", "use up the assignment with this `DIGEST`; the owner may give its file")
	flags.StringVar(&options.Packet, "packet", "", "review the finished packet in `DIR`, which authorizes only under an assignment")
}

func assignmentDraftCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "draft [RANGE]",
		Short:   "Print an assignment for a change, to read and edit",
		Long:    "Print an assignment for the review that the same range and flags would ask for.\n\n" + rangeHelp,
		Example: "  sequester assignment draft main..feature --host builtin --path src/ > assignment.json",
		Args:    cobra.MaximumNArgs(1),
	}
	var options orchestrator.DraftOptions
	addDirFlag(cmd, &options.Dir)
	addReviewerFlags(cmd, &options.Choices)
	addTestFlag(cmd, &options.Choices)
	addDaemonFlags(cmd, &options.DaemonOptions)
	flags := cmd.Flags()
	flags.StringVar(&options.Lineage, "lineage", "", "`NAME` of the evolving change (default: its branch)")
	flags.StringArrayVar(&options.Paths, "path", nil, "a `PATTERN` of what the author may change; may be repeated (default: the changed paths)")
	flags.StringVar(&options.Submitter, "submitter", "", "the only `CALLER` who may use it, such as token:ci")
	flags.StringVar(&options.ReceiptFolder, "receipt-folder", "", "the absolute `DIR` that gets the verdict's files, where the review runs")
	flags.DurationVar(&options.Lifetime, "expires-in", 0, "the `TIME` until it expires (default 24h)")
	flags.BoolVar(&options.NewOwner, "new-owner", false, "raise the generation, so that the lineage's other assignments become stale")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.Range, err = rangeArgument(args); err != nil {
			return err
		}
		if flags.Changed("expires-in") && options.Lifetime == 0 { // The options would take it for the default.
			return problem.Input("--expires-in is 0").Hint("give a time such as 2h")
		}
		status := newProgress()
		options.OnWait = status.waiting
		text, err := orchestrator.DraftAssignment(cmd.Context(), options)
		if status.show(""); err != nil {
			return err
		}
		return printOut(text)
	}
	return cmd
}

func assignmentAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add FILE",
		Short:   "Hand over an assignment, on the record, and print its digest",
		Example: `  sequester review --host builtin --assignment "$(sequester assignment add assignment.json)"`,
		Args:    cobra.ExactArgs(1),
	}
	var options orchestrator.AssignOptions
	var choices orchestrator.Choices
	addConfigFlag(cmd, &choices)
	addDaemonFlags(cmd, &options.DaemonOptions)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status := newProgress()
		options.File, options.Config, options.OnWait = args[0], choices.Config, status.waiting
		digest, err := orchestrator.Assign(cmd.Context(), options)
		if status.show(""); digest == "" {
			return err
		}
		return cmp.Or(printLine(digest), err)
	}
	return cmd
}
