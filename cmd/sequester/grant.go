package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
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
	flags.Int64Var(&terms.DailyTokens, "daily-tokens", 0, "a model scope's `NUMBER` of tokens for a day")
	flags.BoolVar(&terms.Hold, "hold", false, "every call waits for your approval")
	flags.Var((*tokenLifetime)(&lifetime), "expires", "it ends after this `TIME`, such as 12h or 30d")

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

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revoke ACTOR (SCOPE... | --capability ID)", Short: "Take scopes from an agent or a device, from its very next call", Args: cobra.MinimumNArgs(1),
		Long: `Take scopes from an actor and from its capabilities. A revocation ends the grants
within it, and outranks every wider one, past or future. '*' is everything.

A scope that the actor never held is barred all the same, but may be misspelt, so
the exit status is then 1.

` + scopeHelp,
		Example: "  sequester revoke claude spend:payments\n  sequester revoke claude '*'",
	}
	capability := cmd.Flags().String("capability", "", "end the capability with this `ID`, and those minted from it")
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.RevokeResult, error) {
		result, err := owner.Revoke(ctx, actor.Revoking{Name: args[0], Scopes: args[1:], Capability: *capability})
		if err == nil && slices.ContainsFunc(result.Scopes, actor.Revocation.NeverHeld) {
			err = exitNo
		}
		return result, err
	}, printRevoked)
}

func printRevoked(result *actor.RevokeResult) error {
	var lines []string
	for _, id := range result.Capabilities {
		lines = append(lines, fmt.Sprintf("Revoked the capability %s of %s.", id, result.Name))
	}
	for _, r := range result.Scopes {
		var effects []string
		if len(r.Ended) > 0 {
			effects = append(effects, "ended "+joinScopes(r.Ended))
		}
		if len(r.Narrowed) > 0 {
			effects = append(effects, "made it an exception to "+joinScopes(r.Narrowed))
		}
		switch {
		case r.Already:
			lines = append(lines, fmt.Sprintf("Nothing ended: %s was revoked from %s already.", r.Scope, result.Name))
		case r.NeverHeld():
			lines = append(lines, fmt.Sprintf("Nothing ended: %s did not hold %s. It is barred all the same; check its spelling with `sequester actors show %[1]s`.", result.Name, r.Scope))
		case len(r.Narrowed) == 0 && joinScopes(r.Ended) == r.Scope:
			lines = append(lines, fmt.Sprintf("Revoked %s from %s: that grant has ended.", r.Scope, result.Name))
		default:
			lines = append(lines, fmt.Sprintf("Revoked %s from %s: %s.", r.Scope, result.Name, strings.Join(effects, "; ")))
		}
	}
	return printLines(lines...)
}
