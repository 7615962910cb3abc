package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
)

const scopeHelp = `Scopes:
  tool:NAME                 a tool, by the name that its host gives it
  memory:read:NAMESPACE     reading memory; memory:write:NAMESPACE for writing
  memory:NAMESPACE          both
  spend:NAME                money, up to a daily cap
  model:PROVIDER            calls to a model, through the broker

A * stands for any text. Quote it, as in 'tool:git_*'.`

func grantCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "grant ACTOR SCOPE...", Short: "Give an agent or a device scopes", Args: cobra.MinimumNArgs(2),
		Long: "Give an actor scopes. Each replaces its earlier grant, terms and all; today's spend stays.\n\n" + scopeHelp,
		Example: `  sequester grant claude 'tool:*' memory:read:travel
  sequester grant claude spend:payments --daily-cap "500 USD" --hold-above "100 USD"`,
	}
	var terms actor.Terms
	var lifetime time.Duration
	flags := cmd.Flags()
	dailyCap := flags.String("daily-cap", "", "a spend scope's `AMOUNT` for a day, such as \"500 USD\"")
	holdAbove := flags.String("hold-above", "", "a payment above this `AMOUNT` waits for your approval")
	addNumberFlag(cmd, &terms.DailyTokens, 0, "daily-tokens", "a model scope's `NUMBER` of tokens for a day")
	flags.BoolVar(&terms.Hold, "hold", false, "every call waits for your approval")
	addDurationFlag(cmd, &lifetime, "expires", "it ends after this `DURATION`, such as 12h or 30d")

	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (_ *actor.GrantResult, err error) {
		if terms.DailyCap, err = moneyFlag("daily-cap", *dailyCap); err != nil {
			return nil, err
		}
		if terms.HoldAbove, err = moneyFlag("hold-above", *holdAbove); err != nil {
			return nil, err
		}
		if flags.Changed("daily-tokens") && terms.DailyTokens == 0 { // The terms would take it for no cap.
			return nil, problem.Input("--daily-tokens is 0").Hint("to allow none, revoke the scope")
		}
		if lifetime > 0 {
			terms.Expires = time.Now().Add(lifetime).UTC()
		}
		return owner.Grant(ctx, actor.Granting{Name: args[0], Scopes: args[1:], Terms: terms})
	}, printGranted)
}

func moneyFlag(name, text string) (actor.Money, error) {
	if text == "" {
		return actor.Money{}, nil
	}
	money, err := actor.ParseMoney(text)
	if err != nil {
		return actor.Money{}, fmt.Errorf("--%s: %w", name, err)
	}
	return money, nil
}

func printGranted(result *actor.GrantResult) error {
	for _, grant := range result.Grants {
		line := fmt.Sprintf("Granted %s to %s", grant.Scope, result.Name)
		if terms := describeTerms(grant); terms != "" {
			line += ": " + terms
		}
		if err := printLine(line + "."); err != nil {
			return err
		}
	}
	for _, warning := range result.Warnings {
		printNote("warning: " + warning)
	}
	return nil
}
