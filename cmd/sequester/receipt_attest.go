package main

import (
	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func receiptAttestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "attest RECEIPT", Short: "Export a receipt as a signed in-toto attestation", Args: cobra.ExactArgs(1),
		Long: `Export a receipt of this ledger as an in-toto statement in a DSSE envelope, signed
by the ledger's key. "sequester ledger key --pem" prints that key for other tools.`,
		Example: "  sequester receipt attest /tmp/review/receipt.tlog-proof --out review.intoto.jsonl",
	}
	var options orchestrator.AttestOptions
	addLedgerFlags(cmd, &options.LedgerOptions)
	cmd.Flags().StringVar(&options.Out, "out", "", "write the envelope to this `FILE` instead of printing it")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Receipt = args[0]
		envelope, err := orchestrator.Attest(cmd.Context(), options)
		if err != nil || options.Out != "" {
			return err
		}
		return printOut(envelope)
	}
	return cmd
}
