package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator"
)

func keyCommand() *cobra.Command {
	return listingGroup("key", "Keep providers' API keys, encrypted, for the broker alone", keyListCommand, keyAddCommand(), keyRemoveCommand())
}

func keyListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the providers, and where each one's key comes from", Args: cobra.NoArgs, Example: "  sequester key list"}
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, _ []string) (*actor.Providers, error) {
		return owner.Providers(ctx)
	}, func(list *actor.Providers) error {
		rows := [][]string{{"PROVIDER", "API", "BASE URL", "KEY", "STATE"}}
		for _, p := range list.Providers {
			rows = append(rows, []string{p.Name, cmp.Or(p.API, "-"), cmp.Or(p.BaseURL, "-"), string(p.From), cmp.Or(p.Problem, "ready")})
		}
		return printRows(rows)
	})
}

func keyAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add PROVIDER", Short: "Store a provider's key, from a hidden prompt, standard input or a file",
		Long: "Store a provider's key, from a hidden prompt, standard input or a file. It opens only for\nthe base URL that the provider has now, and no command shows it again.",
		Example: `  sequester key add anthropic
  pass show openai | sequester key add openai`,
		Args: nameAlone("key"),
	}
	path := cmd.Flags().String("file", "", "take the key from this `FILE`")
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.Provider, error) {
		key, err := openCredential(ctx, *path, "API key")
		if err != nil {
			return nil, err
		}
		defer key.Close()
		return owner.AddKey(ctx, args[0], key)
	}, func(p *actor.Provider) error {
		return printLine(fmt.Sprintf("Stored: the key of %s goes only to %s.", p.Name, p.BaseURL))
	})
}

func keyRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove PROVIDER", Short: "Delete a provider's stored key", Args: cobra.ExactArgs(1), Example: "  sequester key remove anthropic"}
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.Provider, error) {
		return owner.RemoveKey(ctx, args[0])
	}, func(p *actor.Provider) error {
		if p.From != actor.FromNowhere {
			printNote(fmt.Sprintf("%s still has the key that the config names (%s)", p.Name, p.From))
		}
		return printLine(fmt.Sprintf("Removed the stored key of %s.", p.Name))
	})
}
