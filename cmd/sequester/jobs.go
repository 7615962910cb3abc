package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

func jobsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "jobs", Short: "List a daemon's jobs, newest first", Args: cobra.NoArgs,
		Example: "  sequester jobs --state running\n  sequester jobs --repository shop --limit 200 --json",
	}
	var options orchestrator.JobsOptions
	addDaemonFlags(cmd, &options.DaemonOptions)
	flags := cmd.Flags()
	flags.StringVar(&options.State, "state", "", "only those in this `STATE`: queued, running, done, failed or cancelled")
	flags.StringVar(&options.Submitter, "submitter", "", "only those of this `NAME`: owner, user:NAME or token:NAME")
	flags.StringVar(&options.Repository, "repository", "", "only those of the repository with this `NAME`")
	flags.StringVar(&options.Lineage, "lineage", "", "only those of the lineage with this `NAME`")
	flags.StringVar(&options.Commit, "commit", "", "only those of the commit with this full `ID`")
	flags.IntVar(&options.Limit, "limit", 50, "list at most this `NUMBER`")
	flags.StringVar(&options.After, "after", "", "go on from the `PLACE` that the page before ended with")
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.Limit < 1 {
			return usageError(cmd, errors.New("--limit must be at least 1"))
		}
		page, err := orchestrator.Jobs(cmd.Context(), options)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(page)
		case len(page.Jobs) == 0 && page.Next == "":
			printNote("no job matches")
			return nil
		case page.Next != "":
			defer printNote("there are more; add --after " + safetext.ShellWord(page.Next))
		}
		return printOut(jobTable(page.Jobs))
	}
	return cmd
}

func showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show JOB", Short: "Print a daemon's job, with its report if it has a verdict", Args: cobra.ExactArgs(1),
		Example: "  sequester show 5f2c9e0b7a41d386 --out /tmp/review",
	}
	var options orchestrator.JobOptions
	addDaemonFlags(cmd, &options.DaemonOptions)
	addOutFlag(cmd, &options.Out)
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.ID = args[0]
		job, result, err := orchestrator.ShowJob(cmd.Context(), options)
		switch {
		case job == nil, err != nil && *asJSON:
			return err
		case *asJSON:
			return printShown(*job, result)
		case result != nil:
			return printOut(append(append(jobFacts(*job), '\n'), result.Text(useColour())...))
		}
		return errors.Join(err, printOut(jobFacts(*job)))
	}
	return cmd
}

func printShown(job orchestrator.Job, result *orchestrator.Result) (err error) {
	shown := struct {
		orchestrator.Job
		Report json.RawMessage `json:"report"`
	}{Job: job}
	if result != nil {
		if shown.Report, err = result.JSON(); err != nil {
			return err
		}
	}
	return printJSON(shown)
}

func watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch [JOB]", Short: "Follow one job to its verdict, or all jobs as they change", Args: cobra.MaximumNArgs(1),
		Long: `With a JOB, wait for its verdict, then print it and exit as review does. Without
one, print a line for each change of any job until interrupted. Neither cancels a job.`,
		Example: "  sequester watch \"$job\" --authorizing --out /tmp/review\n  sequester watch --json",
	}
	var options orchestrator.JobOptions
	addDaemonFlags(cmd, &options.DaemonOptions)
	verdict := addVerdictFlags(cmd, &options.Out)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 1:
			options.ID = args[0]
			status := newProgress()
			result, err := orchestrator.WatchJob(cmd.Context(), options, status.showJob())
			status.show("")
			return verdict.print(result, leftRunning(cmd, options.ID, err))
		case verdict.authorizing || options.Out != "":
			return usageError(cmd, errors.New("--out and --authorizing need a JOB"))
		case verdict.asJSON:
			return orchestrator.WatchJobs(cmd.Context(), options.DaemonOptions, printJobLine)
		}
		return orchestrator.WatchJobs(cmd.Context(), options.DaemonOptions, printJobChange)
	}
	return cmd
}

// leftRunning says that an interrupt has ended only the waiting.
func leftRunning(cmd *cobra.Command, id string, err error) error {
	if err == nil || cmd.Context().Err() == nil {
		return err
	}
	return problem.Refused("job %s %w", id, orchestrator.ErrLeftRunning).Hint("`sequester watch %s` follows it, and `sequester cancel %s` ends it", id, id)
}

func cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cancel JOB", Short: "End a daemon's job; if it has begun, that goes on the record", Args: cobra.ExactArgs(1),
		Example: "  sequester cancel 5f2c9e0b7a41d386",
	}
	var options orchestrator.JobOptions
	addDaemonFlags(cmd, &options.DaemonOptions)
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.ID = args[0]
		job, err := orchestrator.CancelJob(cmd.Context(), options)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(job)
		case job.Result != nil:
			return printLine(fmt.Sprintf("Job %s is cancelled. It had begun, so the ledger has its verdict: %s.", job.ID, job.Result.Verdict))
		}
		return printLine(fmt.Sprintf("Job %s is cancelled.", job.ID))
	}
	return cmd
}
