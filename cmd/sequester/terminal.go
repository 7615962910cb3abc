package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
	"github.com/sequester/sequester/terminal"
)

const (
	terminalAddressVariable = "SEQUESTER_TERMINAL"
	terminalKeyVariable     = "SEQUESTER_TERMINAL_KEY"
)

func terminalCommand() *cobra.Command {
	cmd := group("terminal", "Open a shell in a running sandbox, once, if its owner approves",
		terminalRequestCommand(), terminalApproveCommand(), terminalDenyCommand(), terminalAttachCommand(),
		terminalRevokeCommand(), terminalListCommand(), terminalMembersCommand(), terminalKeyCommand(), terminalStatusCommand())
	cmd.Long = `A member asks, the owner signs a grant for one terminal, and the member attaches.
Both need only a key file and the address of the daemon's relay.`
	cmd.Example = `  sequester terminal request helper --key my.key
  sequester terminal approve SESSION --key owner.key
  sequester terminal attach SESSION --key my.key`
	return cmd
}

// relayFlags say how to reach the relay.
type relayFlags struct {
	terminal.ClientOptions
	daemon orchestrator.DaemonOptions
}

func (f *relayFlags) address() string { return cmp.Or(f.Address, os.Getenv(terminalAddressVariable)) }

func (f *relayFlags) connect(ctx context.Context) (*terminal.Client, error) {
	options := terminal.ClientOptions{Address: f.address(), KeyFile: cmp.Or(f.KeyFile, os.Getenv(terminalKeyVariable)), CAFile: os.Getenv("SEQUESTER_TERMINAL_CA")}
	if options.KeyFile == "" {
		return nil, problem.Input("no key file is named").Hint("give --key or set %s; `sequester terminal key new FILE` makes one", terminalKeyVariable)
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

// withRelayFlags makes cmd show an answer or print it as JSON. Call it after the command's own flags are defined.
func withRelayFlags[T any](cmd *cobra.Command, ask func(context.Context, *relayFlags, []string) (*T, error), show func(*T) error) *cobra.Command {
	var f relayFlags
	cmd.Flags().StringVar(&f.Address, "address", "", "the relay's `URL#AGENT` (default: "+terminalAddressVariable+", else ask the daemon)")
	cmd.Flags().StringVar(&f.KeyFile, "key", "", "sign with the key in this `FILE` (default: "+terminalKeyVariable+")")
	addDaemonFlags(cmd, &f.daemon)
	asJSON := addJSONFlag(cmd)
	refuseRepeatedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		answer, err := ask(cmd.Context(), &f, args)
		return printAnswer(answer, err, *asJSON, show)
	}
	return cmd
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

func terminalKeyCommand() *cobra.Command {
	command := func(verb, short string, get func(string) (*terminal.Identity, error)) *cobra.Command {
		cmd := &cobra.Command{Use: verb + " FILE", Short: short, Args: cobra.ExactArgs(1), Example: "  sequester terminal key " + verb + " owner.key"}
		asJSON := addJSONFlag(cmd)
		cmd.RunE = func(_ *cobra.Command, args []string) error {
			identity, err := get(args[0])
			return printAnswer(identity, err, *asJSON, func(i *terminal.Identity) error { return printLine(i.Key) })
		}
		return cmd
	}
	return group("key", "Make an owner's or a requester's key",
		command("new", "Make a key in a new file, and print its public key", terminal.NewIdentity),
		command("show", "Print the public key of a key file", terminal.ReadIdentity))
}

func terminalStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Ask the daemon for its address, sandboxes, requests and open terminals",
		Args: cobra.NoArgs, Example: "  sequester terminal status",
	}
	var daemon orchestrator.DaemonOptions
	addDaemonFlags(cmd, &daemon)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := orchestrator.TerminalStatus(cmd.Context(), daemon)
		return printAnswer(status, err, *asJSON, printTerminalStatus)
	}
	return cmd
}

func printTerminalStatus(s *orchestrator.Terminals) error {
	rows := [][]string{{"Address", s.Address}, {"Owner", s.Owner}, {"Sandboxes", cmp.Or(strings.Join(s.Sandboxes, " "), "none")}}
	if s.Fault != "" {
		rows = append(rows, []string{"Fault", s.Fault})
	}
	for _, r := range s.Pending {
		state := "Pending"
		if r.Approved {
			state = "Approved"
		}
		rows = append(rows, []string{state, fmt.Sprintf("%s into %s for %s until %s", r.Session, r.Sandbox, r.Requester, localTime(r.Expires))})
	}
	for _, t := range s.Live {
		rows = append(rows, []string{"Attached", fmt.Sprintf("%s into %s for %s until %s", t.Session, t.Sandbox, t.Requester, localTime(t.Expires))})
	}
	for _, reason := range slices.Sorted(maps.Keys(s.Drops)) {
		if n := s.Drops[reason]; n > 0 {
			rows = append(rows, []string{"Dropped", fmt.Sprint(n, " ", reason)})
		}
	}
	return printRows(rows)
}
