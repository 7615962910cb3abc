package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func submitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit [RANGE]",
		Short: "Queue a review on a daemon, and print the job's id",
		Long:  "Send a change to a daemon, and print the id of the job that will review it.\n\n" + rangeHelp,
		Example: `  job=$(sequester submit)
  sequester submit main..feature --repository shop --idempotency-key run-4711 --wait`,
		Args: cobra.MaximumNArgs(1),
	}
	var options orchestrator.SubmitOptions
	addChangeFlags(cmd, &options.ReviewOptions)
	flags := cmd.Flags()
	flags.Lookup("config").Hidden = true // It is there to be refused with its cure.
	flags.StringVar(&options.Repository, "repository", "", "review the daemon's own repository of this `NAME`, and send nothing")
	flags.StringVar(&options.IdempotencyKey, "idempotency-key", "", "a repeat with the same `KEY` gives the same job")
	wait := flags.Bool("wait", false, "wait for the verdict, then print it and exit as review does")
	verdict := addVerdictFlags[orchestrator.Job](cmd, &options.Out)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch options.Range = optional(args, 0); {
		case !*wait && (verdict.authorizing || options.Out != ""):
			return usageError(cmd, errors.New("--out and --authorizing need --wait"))
		case options.Repository != "" && flags.Changed(dirFlag):
			return usageError(cmd, errors.New("-C and --repository each name a repository"))
		}
		status := newProgress()
		options.Progress = status.show
		submitted, err := orchestrator.Submit(cmd.Context(), options)
		switch status.show(""); {
		case err != nil:
			return err
		case !*wait && verdict.json:
			return printJSON(&submitted.Job)
		case !*wait:
			return printLine(submitted.Job.ID)
		}
		printNote("waiting for job " + submitted.Job.ID)
		result, err := submitted.Wait(cmd.Context())
		status.show("")
		return verdict.conclude(result, leftRunning(cmd, submitted.Job.ID, err))
	}
	return cmd
}
