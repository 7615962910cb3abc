package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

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
	options := orchestrator.JobsOptions{Limit: 50}
	addDaemonFlags(cmd, &options.DaemonOptions)
	flags := cmd.Flags()
	flags.StringVar(&options.State, "state", "", "only those in this `STATE`: queued, running, done, failed or cancelled")
	flags.StringVar(&options.Submitter, "submitter", "", "only those of this `CALLER`: owner, user:NAME or token:NAME")
	flags.StringVar(&options.Repository, "repository", "", "only those of the repository with this `NAME`")
	flags.StringVar(&options.Lineage, "lineage", "", "only those of the lineage with this `NAME`")
	flags.StringVar(&options.Commit, "commit", "", "only those of the commit with this full `SHA`")
	addNumberFlag(cmd, &options.Limit, 0, "limit", "only the latest `NUMBER`; 0 is all")
	flags.StringVar(&options.After, "after", "", "go on from the `CURSOR` that the page before ended with")
	return answers(cmd, func(ctx context.Context, _ []string) (*orchestrator.JobPage, error) {
		return orchestrator.Jobs(ctx, options)
	}, func(page *orchestrator.JobPage) error {
		switch {
		case page.Next != "":
			defer printNote("there are more; add --after " + safetext.ShellWord(page.Next))
		case len(page.Jobs) == 0:
			printNote("no job matches")
			return nil
		}
		return printRows(jobRows(page.Jobs))
	})
}

// shownJob has what `review --json` prints as its report, or null.
type shownJob struct {
	orchestrator.Job
	Report json.RawMessage `json:"report"`
}

func showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show JOB", Short: "Print a daemon's job, with its report if it has a verdict", Args: cobra.ExactArgs(1),
		Example: "  sequester show 5f2c9e0b7a41d386 --out /tmp/review",
	}
	var options orchestrator.JobOptions
	addDaemonFlags(cmd, &options.DaemonOptions)
	addOutFlag(cmd, &options.Out)
	format := addFormatFlag[shownJob](cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.ID = args[0]
		job, result, err := orchestrator.ShowJob(cmd.Context(), options)
		switch {
		case job == nil, err != nil && format.json:
			return err
		case format.json && result == nil:
			return printJSON(&shownJob{Job: *job})
		case format.json:
			report, err := result.JSON()
			if err != nil {
				return err
			}
			return printJSON(&shownJob{*job, report})
		case result != nil:
			return printOut(append(append(jobFacts(*job), '\n'), result.Text(useColour())...))
		}
		return errors.Join(err, printOut(jobFacts(*job)))
	}
	return cmd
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
	verdict := addVerdictFlags[orchestrator.Job](cmd, &options.Out)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 1:
			options.ID = args[0]
			status := newProgress()
			result, err := orchestrator.WatchJob(cmd.Context(), options, status.showJob())
			status.show("")
			return verdict.conclude(result, leftRunning(cmd, options.ID, err))
		case verdict.authorizing || options.Out != "":
			return usageError(cmd, errors.New("--out and --authorizing need a JOB"))
		case verdict.json:
			return orchestrator.WatchJobs(cmd.Context(), options.DaemonOptions, func(job orchestrator.Job) error { return writeJSONLine(os.Stdout, &job) })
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
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.Job, error) {
		options.ID = args[0]
		job, err := orchestrator.CancelJob(ctx, options)
		if err != nil {
			return nil, err
		}
		return job, nil
	}, func(job *orchestrator.Job) error {
		if job.Result != nil {
			return printLine(fmt.Sprintf("Job %s is cancelled. It had begun, so the ledger has its verdict: %s.", job.ID, job.Result.Verdict))
		}
		return printLine(fmt.Sprintf("Job %s is cancelled.", job.ID))
	})
}
