package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator"
)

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
