package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func attemptsCommand() *cobra.Command {
	return group("attempts", "Manage the caps on attempts", attemptsGrantCommand())
}

type grantedAttempts struct {
	Job   string `json:"job"`
	Count int    `json:"count"`
}

func attemptsGrantCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "grant JOB", Short: "Allow a job's content and lineage more attempts, on the record", Args: cobra.ExactArgs(1),
		Example: "  sequester attempts grant 5f2c9e0b7a41d386 --count 2",
	}
	options := orchestrator.GrantOptions{Attempts: 1}
	addLedgerFlags(cmd, &options.LedgerOptions)
	addNumberFlag(cmd, &options.Attempts, 1, "count", "the `NUMBER` of further attempts")
	return answers(cmd, func(ctx context.Context, args []string) (*grantedAttempts, error) {
		options.Job = args[0]
		return ifSound(grantedAttempts{options.Job, options.Attempts}, orchestrator.GrantAttempts(ctx, options))
	}, func(granted *grantedAttempts) error {
		return printLine(fmt.Sprintf("Recorded: the caps of job %s's content and lineage are raised by %d.", granted.Job, granted.Count))
	})
}
