package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func botScaffoldCommand() *cobra.Command {
	var options orchestrator.ScaffoldOptions
	cmd := &cobra.Command{
		Use: "scaffold NAME", Short: "Write a first declaration, with safe defaults", Args: cobra.ExactArgs(1),
		Example: "  sequester bot scaffold helper --telegram-user 123456789",
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Provider, "provider", "", "the model's `PROVIDER` (default: the config's, or openai-chat)")
	flags.StringVar(&options.Model, "model", "", "the provider's `MODEL` (default: its usual one)")
	flags.Int64SliceVar(&options.TelegramUsers, "telegram-user", nil, "hear the Telegram user of this numeric `ID`; may be repeated")
	flags.Lookup("telegram-user").DefValue = ""
	flags.BoolVar(&options.Force, "force", false, "replace the declaration, and keep the old one beside it")
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.Scaffolded, error) {
		options.Name = args[0]
		return orchestrator.ScaffoldBot(ctx, options)
	}, func(made *orchestrator.Scaffolded) error {
		lines := []string{"wrote " + made.Path}
		if made.Kept != "" {
			lines = append(lines, "kept the old one as "+made.Kept)
		}
		return printLines(slices.Concat(lines, prefixed("note: ", made.Notes), []string{"", "Next:"}, prefixed("  ", made.Next))...)
	})
}
