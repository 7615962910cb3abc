package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
)

func ledgerProveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "prove ENTRY", Short: "Print the proof that an entry is in the ledger", Args: cobra.ExactArgs(1),
		Long:    "Prove prints a C2SP tlog-proof that carries the entry. That of a verdict is a receipt.",
		Example: "  sequester ledger prove 41 > entry.tlog-proof",
	}
	var options orchestrator.ProofOptions
	addProofFlags(cmd, &options)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		index, err := decimal("ENTRY", args[0])
		if err != nil {
			return err
		}
		return printProof(orchestrator.ProveEntry(cmd.Context(), index, options))
	}
	return cmd
}

func ledgerConsistencyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "consistency SIZE", Short: "Print the proof that the ledger continues its first SIZE entries", Args: cobra.ExactArgs(1),
		Example: "  sequester ledger consistency 120 --to receipt.tlog-proof > update.consistency",
	}
	var options orchestrator.ConsistencyOptions
	addProofFlags(cmd, &options.ProofOptions)
	cmd.Flags().StringVar(&options.To, "to", "", "lead to the very checkpoint of this `RECEIPT`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		old, err := decimal("SIZE", args[0])
		if err != nil {
			return err
		}
		return printProof(orchestrator.ProveConsistency(cmd.Context(), old, options))
	}
	return cmd
}

func addProofFlags(cmd *cobra.Command, options *orchestrator.ProofOptions) {
	addPublishFlags(cmd, &options.PublishOptions)
	addDaemonFlags(cmd, &options.DaemonOptions)
	var size uint64
	addNumberFlag(cmd, &size, 0, "size", "lead to the checkpoint of this `NUMBER` of entries (default: all)")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		if cmd.Flags().Changed("size") {
			options.Size = &size
		}
	}
}

// decimal does not take 010 for eight, as a numeric flag would.
func decimal(name, text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, problem.Input("%s is %.40q, which is no number of entries", name, text).Hint("write it in digits; `sequester ledger log` shows each entry's number")
	}
	return n, nil
}

func printProof(proof *orchestrator.Proof, err error) error {
	if err != nil {
		return noIfTampered(err)
	}
	if !proof.Witnessed {
		noteUnwitnessed()
	}
	return printOut(proof.Data)
}

func noteUnwitnessed() {
	printNote("the checkpoint does not meet the quorum; `sequester ledger witness` has the latest one cosigned")
}
