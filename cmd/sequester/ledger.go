package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

var waitAloud = orchestrator.LedgerOptions{OnWait: printWaiting}

// addLedgerFlags is for a command that a daemon answers if one holds the ledger.
func addLedgerFlags(cmd *cobra.Command, options *orchestrator.LedgerOptions) {
	*options = waitAloud
	addDaemonFlags(cmd, &options.DaemonOptions)
}

func ledgerCommand() *cobra.Command {
	return group("ledger", "Read, publish, audit and back up the ledger", ledgerKeyCommand(), ledgerLogCommand(),
		ledgerExportCommand(), ledgerServeCommand(), ledgerWitnessCommand(), ledgerProveCommand(), ledgerConsistencyCommand(),
		ledgerAuditCommand(), ledgerBackupCommand(), ledgerRestoreCommand(), ledgerCatchUpCommand(), ledgerSucceedCommand())
}

func ledgerKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "key", Short: "Print the public key that verifies receipts", Args: cobra.NoArgs,
		Example: "  sequester ledger key > ledger.vkey",
	}
	var options orchestrator.LedgerOptions
	addLedgerFlags(cmd, &options)
	asPEM := cmd.Flags().Bool("pem", false, "print it as a PEM public key, for tools that check attestations")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *asPEM {
			key, err := orchestrator.LedgerKeyPEM(cmd.Context(), options)
			if err != nil {
				return err
			}
			return printOut(key)
		}
		key, err := orchestrator.LedgerKey(cmd.Context(), options)
		if err != nil {
			return err
		}
		return printLine(key)
	}
	return cmd
}

func ledgerLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "log", Short: "Print the entries, or the story of one job", Args: cobra.NoArgs,
		Long:    "Print the entries as auditors see them. `sequester actors log` tells those of agents and\ndevices in words.",
		Example: "  sequester ledger log --job 5f2c9e0b7a41d386",
	}
	var options orchestrator.LogOptions
	addLedgerFlags(cmd, &options.LedgerOptions)
	cmd.Flags().StringVar(&options.Job, "job", "", "tell the story of the job with this `ID`, decision by decision")
	raw := cmd.Flags().Bool("raw", false, "print a job's entries as they are, without what its evidence tells")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out := bufio.NewWriter(os.Stdout)
		err := orchestrator.ReadLog(cmd.Context(), options, func(entry orchestrator.LogEntry) error {
			text := safetext.Line(entry.Told)
			if *raw || text == "" {
				text = strings.Join(safetext.Lines(string(entry.Data)), " | ")
			}
			_, err := fmt.Fprintln(out, entry.Index, text)
			return err
		})
		return cmp.Or(err, out.Flush())
	}
	return cmd
}

func attemptsCommand() *cobra.Command {
	var options orchestrator.GrantOptions
	grant := &cobra.Command{
		Use: "grant JOB", Short: "Allow a job's content and lineage more attempts, on the record", Args: cobra.ExactArgs(1),
		Example: "  sequester attempts grant 5f2c9e0b7a41d386 --count 2",
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Job = args[0]
			if err := orchestrator.GrantAttempts(cmd.Context(), options); err != nil {
				return err
			}
			return printLine(fmt.Sprintf("Recorded: the caps of job %s's content and lineage are raised by %d.", options.Job, options.Attempts))
		},
	}
	addLedgerFlags(grant, &options.LedgerOptions)
	grant.Flags().IntVar(&options.Attempts, "count", 1, "the `NUMBER` of further attempts")
	return group("attempts", "Manage the caps on attempts", grant)
}
