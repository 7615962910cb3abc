package main

import (
	"os"

	"github.com/spf13/cobra"
)

// helpCommand takes the place of cobra's, which exits 0 for a command that does not exist.
func helpCommand(root *cobra.Command) *cobra.Command {
	help := &cobra.Command{
		Use: "help [COMMAND...]", Short: "Describe a command, with its flags and an example", Args: cobra.ArbitraryArgs,
		Example: "  sequester help ledger audit",
		RunE: func(_ *cobra.Command, path []string) error {
			cmd, rest, _ := root.Find(path) // What it does not find is left in rest.
			if err := noSubcommand(cmd, rest); err != nil {
				return usageError(cmd, err)
			}
			cmd.InitDefaultHelpFlag()
			return cmd.Help()
		},
	}
	root.SetHelpCommand(help)
	return help
}

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "completion bash|zsh|fish", Short: "Print a shell's script for completing commands and flags",
		Example:   "  source <(sequester completion bash)\n  sequester completion fish > ~/.config/fish/completions/sequester.fish",
		ValidArgs: []string{"bash", "zsh", "fish"}, Args: oneValidArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "zsh":
				return cmd.Root().GenZshCompletion(os.Stdout)
			case "fish":
				return cmd.Root().GenFishCompletion(os.Stdout, true)
			}
			return cmd.Root().GenBashCompletionV2(os.Stdout, true)
		},
	}
}
