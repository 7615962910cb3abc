package main

import (
	"github.com/spf13/cobra"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator"
)

// verdictFlags say how a command that waits for a verdict ends. T is what else it may print.
type verdictFlags[T any] struct {
	*formatFlag[T]
	authorizing bool
}

func addVerdictFlags[T any](cmd *cobra.Command, out *string) *verdictFlags[T] {
	v := &verdictFlags[T]{formatFlag: addFormatFlag[T](cmd)}
	addOutFlag(cmd, out)
	cmd.Flags().BoolVar(&v.authorizing, "authorizing", false, "exit 0 only for an approve that authorizes")
	return v
}

func addOutFlag(cmd *cobra.Command, out *string) {
	cmd.Flags().StringVar(out, "out", "", "write the receipt, evidence and reports to `DIR`")
}

func (v *verdictFlags[T]) conclude(result *orchestrator.Result, err error) error {
	if err != nil {
		return err
	}
	if err := v.printRendered(result); err != nil {
		return err
	}
	return verdictCode(result, v.authorizing)
}

func verdictCode(result *orchestrator.Result, authorizing bool) exitCode {
	switch {
	case result.Authorizes, result.Passes() && !authorizing:
		return exitOK
	case result.Verdict == receipt.Revise, result.Verdict == receipt.Reject:
		return exitNo
	}
	return exitUnfinished
}
