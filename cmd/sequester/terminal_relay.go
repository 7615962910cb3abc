package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
	"github.com/sequester/sequester/terminal"
)

const (
	terminalAddressVariable = "SEQUESTER_TERMINAL"
	terminalKeyVariable     = "SEQUESTER_TERMINAL_KEY"
)

// relayFlags say how to reach the relay.
type relayFlags struct {
	terminal.ClientOptions
	daemon orchestrator.DaemonOptions
}

func (f *relayFlags) address() string { return cmp.Or(f.Address, os.Getenv(terminalAddressVariable)) }

func (f *relayFlags) connect(ctx context.Context) (*terminal.Client, error) {
	options := terminal.ClientOptions{Address: f.address(), KeyFile: cmp.Or(f.KeyFile, os.Getenv(terminalKeyVariable)), CAFile: os.Getenv("SEQUESTER_TERMINAL_CA")}
	if options.KeyFile == "" {
		return nil, problem.Input("no key file is named").Hint("give --identity or set %s; `sequester terminal key create FILE` makes one", terminalKeyVariable)
	}
	if options.Address == "" {
		status, err := orchestrator.TerminalStatus(ctx, f.daemon)
		if err != nil {
			return nil, problem.Refused("find the relay: %w", err).Hint("away from the daemon, give --address or set %s", terminalAddressVariable)
		}
		options.Address = status.Address
	}
	return terminal.Connect(ctx, options)
}

// withRelayFlags is answers for a question to the relay.
func withRelayFlags[T any](cmd *cobra.Command, ask func(context.Context, *relayFlags, []string) (*T, error), show func(*T) error) *cobra.Command {
	var f relayFlags
	cmd.Flags().StringVar(&f.Address, "address", "", "the relay's `URL#AGENT` (default: "+terminalAddressVariable+", else ask the daemon)")
	cmd.Flags().StringVar(&f.KeyFile, "identity", "", "sign with the key in this `FILE` (default: "+terminalKeyVariable+")")
	addDaemonFlags(cmd, &f.daemon)
	return answers(cmd, func(ctx context.Context, args []string) (*T, error) { return ask(ctx, &f, args) }, show)
}

// overRelay is withRelayFlags for a command that needs the relay and nothing else.
func overRelay[T any](cmd *cobra.Command, ask func(context.Context, *terminal.Client, []string) (*T, error), show func(*T) error) *cobra.Command {
	return withRelayFlags(cmd, func(ctx context.Context, f *relayFlags, args []string) (*T, error) {
		c, err := f.connect(ctx)
		if err != nil {
			return nil, err
		}
		defer c.Close()
		return ask(ctx, c, args)
	}, show)
}
