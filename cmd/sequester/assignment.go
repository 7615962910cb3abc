package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func assignmentCommand() *cobra.Command {
	return group("assignment", "Bind a review in advance, as its owner", assignmentDraftCommand(), assignmentAddCommand())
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
	addLineageFlag(cmd, &options.Lineage)
	flags := cmd.Flags()
	flags.StringArrayVar(&options.Paths, "path", nil, "a `PATTERN` of what the author may change; may be repeated (default: the changed paths)")
	flags.StringVar(&options.Submitter, "submitter", "", "the only `CALLER` who may use it, such as token:ci")
	flags.StringVar(&options.ReceiptFolder, "receipt-folder", "", "the absolute `DIR` that gets the verdict's files, where the review runs")
	addDurationFlag(cmd, &options.Lifetime, "expires", "it ends after this `DURATION` (default 1d)")
	flags.BoolVar(&options.NewOwner, "new-owner", false, "raise the generation, so that the lineage's other assignments become stale")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Range = optional(args, 0)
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
	addConfigFlag(cmd, &options.Config)
	addDaemonFlags(cmd, &options.DaemonOptions)
	return answers(cmd, func(ctx context.Context, args []string) (*digested, error) {
		status := newProgress()
		options.File, options.OnWait = args[0], status.waiting
		digest, err := orchestrator.Assign(ctx, options)
		if status.show(""); digest == "" {
			return nil, err
		}
		return &digested{digest}, err
	}, printDigest)
}
