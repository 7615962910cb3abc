package main

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/ledger/witness"
	"github.com/sequester/sequester/orchestrator"
)

func addPublishFlags(cmd *cobra.Command, options *orchestrator.PublishOptions) {
	options.LedgerOptions = waitAloud
	addConfigFlag(cmd, &options.Config)
}

func ledgerExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export DIR", Short: "Write the ledger as static files for auditors", Args: cobra.ExactArgs(1),
		Long: `Export writes a C2SP tiled log that any web server can serve, or brings an earlier
export up to date. It first asks the witnesses to cosign, and goes on without
those that do not answer.`,
		Example: "  sequester ledger export /var/www/ledger",
	}
	var options orchestrator.ExportOptions
	addPublishFlags(cmd, &options.PublishOptions)
	addDaemonFlags(cmd, &options.DaemonOptions)
	cmd.Flags().StringVar(&options.From, "from", "", "export the backup or retired ledger in this `DIR`")
	return answers(cmd, func(ctx context.Context, args []string) (*checkpointJSON, error) {
		conflict := false
		options.Dir = args[0]
		options.OnRound = func(report *witness.Report) {
			printRoundNotes(report)
			conflict = conflict || report.Conflict()
		}
		checkpoint, err := orchestrator.ExportLedger(ctx, options)
		if err != nil {
			return nil, err
		}
		return new(checkpointOf(checkpoint)), exitUnfinished.unless(!conflict)
	}, func(c *checkpointJSON) error {
		return printLine(fmt.Sprintf("Exported to %s: %s.", options.Dir, c.describe()))
	})
}

func ledgerServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve (--token-file FILE | --public)", Short: "Serve the ledger to auditors, read-only, over HTTP", Args: cobra.NoArgs,
		Long: `Serve follows the ledger and has its checkpoints cosigned until it is stopped.
Reviews go on meanwhile.`,
		Example: "  sequester ledger serve --token-file auditors.token",
	}
	var options orchestrator.ServeOptions
	addPublishFlags(cmd, &options.PublishOptions)
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:8477", "listen on this `ADDRESS`")
	flags.StringVar(&options.TokenFile, "token-file", "", "answer only those who bear the token in this `FILE`")
	flags.BoolVar(&options.Public, "public", false, "answer anyone")
	flags.StringVar(&options.TLSCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&options.TLSKey, "tls-key", "", "the certificate's private key, a PEM `FILE`")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var mu sync.Mutex
		var lastNotes []string
		options.OnListen = func(url string) { _ = printLine("Serving the ledger at " + url) } // It serves on without a reader.
		options.OnRound = func(report *witness.Report) {
			mu.Lock()
			defer mu.Unlock()
			notes := roundNotes(report)
			if len(notes) == 0 && len(lastNotes) > 0 {
				printNote("every witness has cosigned again")
			}
			if !slices.Equal(notes, lastNotes) {
				printRoundNotes(report)
			}
			lastNotes = notes
		}
		options.OnFault = func(err error) {
			mu.Lock()
			defer mu.Unlock()
			printError(fmt.Errorf("what is served is not up to date: %w", err))
		}
		return orchestrator.ServeLedger(cmd.Context(), options)
	}
	return cmd
}
