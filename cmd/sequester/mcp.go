package main

import (
	"os"

	"github.com/spf13/cobra"
)

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve the authority's tools to an MCP host, on standard input and output", Args: cobra.NoArgs,
		Long: `An MCP host starts this command. It passes each call to the daemon as one actor, and
lists its tools even while the daemon is down.

If SEQUESTER_CAPABILITY is set, it acts under that capability and needs no identity.`,
		Example: "  sequester mcp --identity notes.json",
	}
	agent := addAgentFlags(cmd, "act as the actor in this `FILE`, from \"sequester pair\"")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return agent.ServeMCP(cmd.Context(), os.Stdin, os.Stdout, version())
	}
	return cmd
}
