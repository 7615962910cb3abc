package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sequester/sequester/orchestrator"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve", Short: "Run reviews for a team and its CI, from a durable queue", Args: cobra.NoArgs,
		Long: `Serve holds the state folder, and other commands talk to it. It listens on a socket
in that folder; the section "serve" of config.yaml has the rest.

SIGTERM or Ctrl-C drains it: running jobs may finish, and queued ones wait for the
next start. A second signal interrupts the running jobs, on the record.`,
	}
	options := orchestrator.ServiceOptions{Version: version()}
	cmd.Flags().StringVar(&options.Config, "config", "", "read this `FILE` instead of the usual config.yaml")
	cmd.Flags().BoolVar(&options.ActorsOnly, "actors-only", false, "serve agents and devices and take no reviews, which needs no sandbox")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.Logger = slog.New(slog.NewJSONHandler(os.Stderr, nil))
		if term.IsTerminal(int(os.Stderr.Fd())) {
			options.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
		}
		// The drain begins only once the second signal would be heard.
		serving, drain := context.WithCancel(context.WithoutCancel(cmd.Context()))
		defer drain()
		hurry := make(chan struct{})
		options.Hurry = hurry
		context.AfterFunc(cmd.Context(), func() {
			again := untilSignal()
			drain()
			<-again.Done()
			close(hurry)
		})
		return orchestrator.Serve(serving, options)
	}
	return cmd
}
