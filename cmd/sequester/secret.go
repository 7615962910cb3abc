package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator"
)

func secretCommand() *cobra.Command {
	return listingGroup("secret", "Keep the credentials of services and MCP servers, encrypted", secretListCommand, secretAddCommand(), secretRemoveCommand())
}

func secretListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the secrets that are stored or declared, and where each goes", Args: cobra.NoArgs, Example: "  sequester secret list"}
	bot := cmd.Flags().String("bot", "", "list only those of the bot with this `NAME`")
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, _ []string) (*actor.Secrets, error) {
		return owner.Secrets(ctx, *bot)
	}, func(list *actor.Secrets) error {
		if len(list.Secrets) == 0 {
			printNote("no secret is stored or declared")
			return nil
		}
		rows := [][]string{{"SECRET", "BOT", "GOES TO", "STATE"}}
		for _, s := range list.Secrets {
			rows = append(rows, []string{s.Name, cmp.Or(s.Bot, "-"), cmp.Or(strings.Join(s.Destinations, " "), "-"), cmp.Or(s.Problem, "ready")})
		}
		return printRows(rows)
	})
}

const secretBotUsage = "the secret is for the bot with this `NAME`, and not for sequester run"

func secretAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Store a secret, from a hidden prompt, standard input or a file",
		Long: "Store a secret, from a hidden prompt, standard input or a file. It opens only for the\nservices and MCP servers that are now declared to use it, and no command shows it again.",
		Example: `  sequester secret add telegram-token --bot ada
  pass show forge | sequester secret add forge-token`,
		Args: nameAlone("secret"),
	}
	bot, path := cmd.Flags().String("bot", "", secretBotUsage), cmd.Flags().String("file", "", "take the value from this `FILE`")
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.Secret, error) {
		value, err := openCredential(ctx, *path, "Value")
		if err != nil {
			return nil, err
		}
		defer value.Close()
		return owner.AddSecret(ctx, args[0], *bot, value)
	}, func(s *actor.Secret) error {
		return printLine(fmt.Sprintf("Stored: %s goes only to %s.", s.Name, strings.Join(s.Destinations, " and ")))
	})
}

func secretRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Delete a secret", Args: cobra.ExactArgs(1), Example: "  sequester secret remove telegram-token --bot ada"}
	bot := cmd.Flags().String("bot", "", secretBotUsage)
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.SecretName, error) {
		return owner.RemoveSecret(ctx, args[0], *bot)
	}, func(s *actor.SecretName) error { return printLine("Removed the secret " + s.Name + ".") })
}
