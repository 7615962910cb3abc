package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sequester/sequester/internal/heap"
	"github.com/sequester/sequester/orchestrator"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve", Short: "Run reviews for a team and its CI, from a durable queue", Args: cobra.NoArgs,
		Long: `Serve holds the state folder, and other commands talk to it. It listens on a socket
in that folder; the section "serve" of config.yaml has the rest. With --queue,
workers on other machines run its reviews.

SIGTERM or Ctrl-C drains it: running jobs may finish, and queued ones wait for the
next start. A second signal interrupts the running jobs, on the record.`,
		Example: "  sequester serve",
	}
	options := orchestrator.ServiceOptions{Version: version()}
	addConfigFlag(cmd, &options.Config)
	cmd.Flags().BoolVar(&options.ActorsOnly, "actors-only", false, "serve agents and devices and take no reviews, which needs no sandbox")

	addQueueFlag(cmd, &options.Queue)
	cmd.MarkFlagsMutuallyExclusive("actors-only", "queue")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		serving, hurry := untilTwoSignals(cmd.Context())
		options.Logger, options.Hurry = serviceLogger(), hurry
		heap.Tighten()
		return orchestrator.Serve(serving, options)
	}
	return cmd
}

func addQueueFlag(cmd *cobra.Command, queue *string) {
	cmd.Flags().StringVar(queue, "queue", "", "the `URLS` of the NATS servers between a daemon and its workers, with commas")
}

func serviceLogger() *slog.Logger {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return slog.New(slog.NewTextHandler(os.Stderr, nil))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, nil))
}

// untilTwoSignals ends serving with first, but only once a second signal would be heard.
// That one closes hurry.
func untilTwoSignals(first context.Context) (serving context.Context, hurry <-chan struct{}) {
	serving, drain := context.WithCancel(context.WithoutCancel(first))
	second := make(chan struct{})
	context.AfterFunc(first, func() {
		again := untilSignal()
		drain()
		<-again.Done()
		close(second)
	})
	return serving, second
}
