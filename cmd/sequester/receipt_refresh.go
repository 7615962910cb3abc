package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

type refreshedReceipt struct {
	Receipt string `json:"receipt"`
	// Changed is false if the log has nothing better.
	Changed bool `json:"changed"`
	checkpointJSON
}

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
	addKeyFlag(cmd, &options.Key)
	addLogTokenFlag(cmd, &options.Log.TokenFile)
	addDaemonFlags(cmd, &options.DaemonOptions)
	return answers(cmd, func(ctx context.Context, args []string) (*refreshedReceipt, error) {
		options.Receipt = args[0]
		aimToken(options.Log.Location, &options.Log.TokenFile, &options.DaemonOptions)
		done, err := orchestrator.RefreshReceipt(ctx, options)
		if err != nil {
			return nil, noIfTampered(err)
		}
		return &refreshedReceipt{done.Path, !done.Kept, checkpointOf(done.Checkpoint)}, nil
	}, func(r *refreshedReceipt) error {
		if r.Changed {
			return printLine(fmt.Sprintf("Wrote %s, under %s.", r.Receipt, r.describe()))
		}
		return printLine(fmt.Sprintf("Kept %s, under %s; the log has nothing better.", r.Receipt, r.describe()))
	})
}
