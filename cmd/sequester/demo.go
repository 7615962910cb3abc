package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/demo"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "demo", Short: "Watch an agent meet its memory, its spend cap and a revocation, with no key", Args: cobra.NoArgs,
		Long: `Play three acts through a real daemon, hook and ledger, with a scripted model: an agent
reads only its namespace, a payment over its cap is denied, and a revoked scope fails on
the next try. It then verifies the receipts, and exits 1 if anything was not as told.

It works in a scratch folder, and leaves your own daemon, config and hosts alone.`,
		Example: "  sequester demo",
	}
	options := demo.Options{Out: os.Stdout}
	cmd.Flags().BoolVar(&options.Keep, "keep", false, "keep the scratch folder, with the ledger and the receipts")
	cmd.Flags().StringVar(&options.Dir, "out", "", "work in this new `DIR`, and keep it")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.Program, err = os.Executable(); err != nil {
			return err
		}
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A reader that leaves must not skip the tidying up.
		return noIf(demo.Play(cmd.Context(), options), demo.ErrNotAsTold)
	}
	return cmd
}
