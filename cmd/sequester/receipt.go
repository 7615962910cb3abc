package main

import "github.com/spf13/cobra"

func receiptCommand() *cobra.Command {
	return group("receipt", "Attach, export and refresh receipts", receiptNoteCommand(), receiptAttestCommand(), receiptRefreshCommand())
}
