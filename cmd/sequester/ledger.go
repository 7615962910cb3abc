package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

func ledgerCommand() *cobra.Command {
	return group("ledger", "Audit, read, publish and back up the ledger", ledgerAuditCommand(), ledgerKeyCommand(), ledgerLogCommand(),
		ledgerExportCommand(), ledgerServeCommand(), ledgerWitnessCommand(), ledgerProveCommand(), ledgerConsistencyCommand(),
		ledgerBackupCommand(), ledgerRestoreCommand(), ledgerCatchUpCommand(), ledgerSucceedCommand())
}

func ledgerKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "key", Short: "Print the public key that verifies receipts", Args: cobra.NoArgs,
		Example: "  sequester ledger key > ledger.vkey",
	}
	var options orchestrator.LedgerOptions
	addLedgerFlags(cmd, &options)
	asPEM := cmd.Flags().Bool("pem", false, "print it as a PEM public key, for tools that check attestations")
	return answers(cmd, func(ctx context.Context, _ []string) (*publicKey, error) {
		if *asPEM {
			key, err := orchestrator.LedgerKeyPEM(ctx, options)
			return ifSound(publicKey{string(key)}, err)
		}
		key, err := orchestrator.LedgerKey(ctx, options)
		return ifSound(publicKey{key}, err)
	}, func(k *publicKey) error {
		if *asPEM {
			return printOut([]byte(k.Key))
		}
		return printLine(k.Key)
	})
}

// logLine is an entry as the ledger has it, and what the evidence tells of it.
type logLine struct {
	Entry uint64 `json:"entry"`
	Text  string `json:"text"`
	Told  string `json:"told,omitempty"`
}

func ledgerLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "log", Short: "Print the entries, or the story of one job", Args: cobra.NoArgs,
		Long:    "Print the entries as auditors see them. `sequester actors log` tells those of agents and\ndevices in words.",
		Example: "  sequester ledger log --job 5f2c9e0b7a41d386",
	}
	var options orchestrator.LogOptions
	addLedgerFlags(cmd, &options.LedgerOptions)
	cmd.Flags().StringVar(&options.Job, "job", "", "tell the story of this `JOB`, decision by decision")
	raw := cmd.Flags().Bool("raw", false, "print a job's entries as they are, without what its evidence tells")
	format := addFormatFlag[logLine](cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out := bufio.NewWriter(os.Stdout)
		err := orchestrator.ReadLog(cmd.Context(), options, func(entry orchestrator.LogEntry) error {
			if *raw {
				entry.Told = ""
			}
			if format.json {
				return writeJSONLine(out, &logLine{entry.Index, string(entry.Data), entry.Told})
			}
			text := safetext.Line(entry.Told)
			if text == "" {
				text = strings.Join(safetext.Lines(string(entry.Data)), " | ")
			}
			_, err := fmt.Fprintln(out, entry.Index, text)
			return err
		})
		return cmp.Or(err, out.Flush())
	}
	return cmd
}
