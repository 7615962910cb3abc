package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
	"github.com/sequester/sequester/terminal"
)

func terminalCommand() *cobra.Command {
	cmd := group("terminal", "Open a shell in a running sandbox, once, if its owner approves",
		terminalRequestCommand(), terminalApproveCommand(), terminalDenyCommand(), terminalAttachCommand(),
		terminalRevokeCommand(), terminalListCommand(), terminalMembersCommand(), terminalKeyCommand(), terminalStatusCommand())
	cmd.Long = `A member asks, the owner signs a grant for one terminal, and the member attaches.
Both need only a key file and the address of the daemon's relay.`
	cmd.Example = `  sequester terminal request helper --identity my.key
  sequester terminal approve SESSION --identity owner.key
  sequester terminal attach SESSION --identity my.key`
	return cmd
}

func terminalKeyCommand() *cobra.Command {
	command := func(verb, short string, get func(string) (*terminal.Identity, error)) *cobra.Command {
		cmd := &cobra.Command{Use: verb + " FILE", Short: short, Args: cobra.ExactArgs(1), Example: "  sequester terminal key " + verb + " owner.key"}
		return answers(cmd, func(_ context.Context, args []string) (*terminal.Identity, error) {
			return get(args[0])
		}, func(i *terminal.Identity) error { return printLine(i.Key) })
	}
	return group("key", "Make an owner's or a requester's key",
		command("create", "Make a key in a new file, and print its public key", terminal.NewIdentity),
		command("show", "Print the public key of a key file", terminal.ReadIdentity))
}

func terminalStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Ask the daemon for its address, sandboxes, requests and open terminals",
		Args: cobra.NoArgs, Example: "  sequester terminal status",
	}
	var daemon orchestrator.DaemonOptions
	addDaemonFlags(cmd, &daemon)
	return answers(cmd, func(ctx context.Context, _ []string) (*orchestrator.Terminals, error) {
		return orchestrator.TerminalStatus(ctx, daemon)
	}, printTerminalStatus)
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
