package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal"
)

func terminalMembersCommand() *cobra.Command {
	command := func(verb, short string) *cobra.Command {
		return &cobra.Command{Use: verb, Short: short, Args: cobra.NoArgs, Example: "  sequester terminal members " + verb + " --identity owner.key"}
	}
	ofMember := func(verb, short string) *cobra.Command {
		cmd := command(verb+" NPUB", short)
		cmd.Args = cobra.ExactArgs(1)
		return cmd
	}
	list := func() *cobra.Command {
		return overRelay(command("list", "List the members and their delegations"),
			func(ctx context.Context, c *terminal.Client, _ []string) (*terminal.Members, error) {
				return c.Members(ctx)
			}, printMembers)
	}
	delegate := ofMember("delegate", "Let a member ask for terminals, as a gateway; it can never approve one")
	lasts := 30 * 24 * time.Hour
	addDurationFlag(delegate, &lasts, "expires", "the delegation ends after this `DURATION`")
	return listingGroup("members", "Say who belongs to the channel, and who may ask", list,
		overRelay(command("init", "Begin a roster of the owner and the agent, or publish again the one there is"),
			func(ctx context.Context, c *terminal.Client, _ []string) (*terminal.Members, error) {
				return c.InitMembers(ctx)
			}, printMembers),
		overRelay(ofMember("add", "Add a member"),
			func(ctx context.Context, c *terminal.Client, args []string) (*terminal.Members, error) {
				return c.AddMember(ctx, args[0])
			}, printMembers),
		overRelay(ofMember("remove", "Remove a member and its delegation, which closes its terminals"),
			func(ctx context.Context, c *terminal.Client, args []string) (*terminal.Members, error) {
				return c.RemoveMember(ctx, args[0])
			}, printMembers),
		overRelay(delegate, func(ctx context.Context, c *terminal.Client, args []string) (*terminal.Members, error) {
			if lasts < time.Second {
				return nil, problem.Input("--expires must be a second or more").Hint("`members undelegate` withdraws a delegation")
			}
			return c.Delegate(ctx, args[0], time.Now().Add(lasts))
		}, printMembers),
		overRelay(ofMember("undelegate", "Withdraw a delegation, which closes that member's terminals"),
			func(ctx context.Context, c *terminal.Client, args []string) (*terminal.Members, error) {
				return c.Delegate(ctx, args[0], time.Time{})
			}, printMembers),
	)
}

func printMembers(list *terminal.Members) error {
	rows := [][]string{{"MEMBER", "ROLE", "DELEGATED UNTIL"}}
	for _, member := range list.Members {
		until := "-"
		if !member.DelegatedUntil.IsZero() {
			until = localTime(member.DelegatedUntil)
		}
		rows = append(rows, []string{member.Key, member.Role, until})
	}
	return printRows(rows)
}
