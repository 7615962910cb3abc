package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

// auditPrinter is one form of an audit's output.
type auditPrinter interface {
	job(orchestrator.AuditedJob) error
	report(*orchestrator.AuditReport) error
	outage(error) error
}

func ledgerAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit [DIR|URL]", Short: "Check a whole log against the rules, and list every attempt", Args: cobra.MaximumNArgs(1),
		Long: `Audit checks every entry of a log against its signed checkpoint, replays the rules
of attempts and verdicts, and lists the jobs by commit. It remembers the
checkpoint, and fails if the log later forks or grows shorter.

DIR|URL is an export or a served log. The default is this machine's own ledger.

Exit status:
  0  every rule holds; with --follow, ended by a signal
  1  a rule is broken, or the log is not the key's
  2  bad usage or input
  3  the log is unreachable, not witnessed, or written by a newer sequester`,
		Example: `  sequester ledger audit
  sequester ledger audit https://log.example.com --key ledger.vkey --commit "$(git rev-parse HEAD)"
  sequester ledger audit https://log.example.com --key trust.txt --follow --json`,
	}
	options := orchestrator.FollowOptions{AuditOptions: orchestrator.AuditOptions{LedgerOptions: waitAloud}, Interval: 30 * time.Second}
	addKeyFlag(cmd, &options.Key)
	flags := cmd.Flags()
	flags.StringVar(&options.Commit, "commit", "", "list only the jobs on this commit `SHA`, its content and its lineage")
	follow := flags.Bool("follow", false, "keep auditing as the log grows")
	addDurationFlag(cmd, &options.Interval, "interval", "with --follow, the `DURATION` between two looks")
	addLogTokenFlag(cmd, &options.Log.TokenFile)
	addDaemonFlags(cmd, &options.DaemonOptions)
	format := addFormatFlag[auditEvent](cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Log.Location = optional(args, 0)
		aimToken(options.Log.Location, &options.Log.TokenFile, &options.DaemonOptions)
		if flags.Changed("interval") && !*follow {
			return usageError(cmd, errors.New("--interval needs --follow"))
		}
		out := bufio.NewWriter(os.Stdout)
		var printer auditPrinter = &auditText{out: out, commit: options.Commit}
		if format.json {
			printer = &auditJSON{out: out, lines: *follow}
		}
		options.OnJob, options.OnReport, options.OnOutage = printer.job, printer.report, printer.outage

		report, err := runAudit(cmd.Context(), options, *follow)
		switch err = cmp.Or(err, out.Flush()); {
		case err != nil || report == nil || report.Outcome == orchestrator.AuditPassed:
			return err
		case report.Outcome == orchestrator.AuditFailed:
			return exitNo
		}
		return exitUnfinished
	}
	return cmd
}

func runAudit(ctx context.Context, options orchestrator.FollowOptions, follow bool) (*orchestrator.AuditReport, error) {
	if follow {
		return orchestrator.FollowAudit(ctx, options)
	}
	report, err := orchestrator.Audit(ctx, options.AuditOptions)
	if err != nil {
		return nil, err
	}
	return report, options.OnReport(report)
}
