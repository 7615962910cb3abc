package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func receiptRefreshCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "refresh RECEIPT", Short: "Prove a receipt's statement under a checkpoint that the witnesses cosigned", Args: cobra.ExactArgs(1),
		Long: `Refresh uses your own ledger and asks its witnesses, or reads a published log.
It never replaces a receipt with a worse one.`,
		Example: `  sequester receipt refresh receipt.tlog-proof
  sequester receipt refresh receipt.tlog-proof --log https://ledger.example.com --key trust.txt`,
	}
	options := orchestrator.RefreshOptions{OnRound: printRoundNotes}
	addPublishFlags(cmd, &options.PublishOptions)
	flags := cmd.Flags()
	flags.StringVar(&options.Out, "out", "", "write to this `FILE` and leave RECEIPT alone")
	flags.StringVar(&options.Log.Location, "log", "", "read the published log at this `DIR|URL`")
	flags.StringVar(&options.Key, "key", "", "the trust `FILE` with that log's key and witnesses")
	addLogTokenFlag(cmd, &options.Log.TokenFile)
	addDaemonFlags(cmd, &options.DaemonOptions)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Receipt = args[0]
		refreshed, err := orchestrator.RefreshReceipt(cmd.Context(), options)
		if err != nil {
			return noIfTampered(err)
		}
		format := "Wrote %s, under %s."
		if refreshed.Kept {
			format = "Kept %s, under %s; the log has nothing better."
		}
		return printLine(fmt.Sprintf(format, refreshed.Path, describeCheckpoint(refreshed.Checkpoint)))
	}
	return cmd
}
