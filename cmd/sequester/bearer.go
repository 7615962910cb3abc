package main

import (
	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actorclient"
)

func bearerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "bearer --identity FILE", Short: "Print an actor's token, so that a wired host keeps no key", Args: cobra.NoArgs,
		Example: "  sequester bearer --identity ~/.config/sequester/wired/claude/identity.json",
	}
	path := cmd.Flags().String("identity", "", "the actor's identity `FILE`")
	require(cmd, "identity")
	cmd.RunE = func(*cobra.Command, []string) error {
		identity, err := actorclient.Load(*path)
		if err != nil {
			return err
		}
		return printLine(identity.Token())
	}
	return cmd
}
