package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator"
)

func actorsCommand() *cobra.Command {
	return listingGroup("actors", "List, pair and remove agents and devices, and see what they did", actorsListCommand,
		actorsShowCommand(), actorsApproveCommand(), actorsRemoveCommand(), actorsLogCommand(), actorsReceiptCommand(), actorsVerifyCommand())
}

func actorsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the actors with their grants and today's spend, and the pairings that wait", Args: cobra.NoArgs,
		Example: "  sequester actors list",
	}
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, _ []string) (*actor.Roster, error) {
		return owner.Actors(ctx)
	}, printRoster)
}

func printRoster(roster *actor.Roster) error {
	if roster.PolicyError != "" {
		printNote("every call is denied, as the policy cannot be read: " + roster.PolicyError)
	}
	if roster.Held > 0 {
		printNote(fmt.Sprintf("calls that wait for you: %d; `sequester approvals` shows them", roster.Held))
	}
	if len(roster.Actors)+len(roster.Pairings) == 0 {
		printNote("there are no actors; `sequester wire HOST` or `sequester pair NAME` makes one")
		return nil
	}
	rows := [][]string{{"ACTOR", "KIND", "SCOPE", "TERMS"}}
	for _, info := range roster.Actors {
		name, kind := info.Name, string(info.Kind)
		for _, scope := range scopeRows(&info) {
			rows = append(rows, append([]string{name, kind}, scope...))
			name, kind = "", ""
		}
	}
	for _, p := range roster.Pairings {
		rows = append(rows, []string{p.Name, string(p.Kind), "(not paired)", "waits until " + p.Expires.Local().Format(time.TimeOnly) + " for `sequester actors approve CODE`"})
	}
	return printRows(rows)
}

func scopeRows(info *actor.Info) (rows [][]string) {
	for _, grant := range info.Grants {
		rows = append(rows, []string{string(grant.Scope), describeTerms(grant)})
	}
	for _, scope := range info.Revoked {
		rows = append(rows, []string{string(scope), "revoked"})
	}
	if rows == nil {
		return [][]string{{"(none)", ""}}
	}
	return rows
}

func describeTerms(g actor.Grant) string {
	var terms []string
	if !g.DailyCap.IsZero() {
		terms = append(terms, fmt.Sprintf("%s of %v spent today", g.SpentToday.Number(), g.DailyCap))
	}
	switch {
	case g.DailyTokens > 0:
		terms = append(terms, fmt.Sprintf("%d of %d tokens used today", g.TokensToday, g.DailyTokens))
	case g.TokensToday > 0:
		terms = append(terms, fmt.Sprintf("%d tokens used today", g.TokensToday))
	}
	return strings.Join(append(terms, describeConditions(g.Terms)...), ", ")
}

func describeConditions(t actor.Terms) (conditions []string) {
	switch {
	case t.Hold:
		conditions = append(conditions, "each call is held")
	case !t.HoldAbove.IsZero():
		conditions = append(conditions, "held above "+t.HoldAbove.String())
	}
	switch {
	case t.Expires.IsZero():
	case time.Now().Before(t.Expires):
		conditions = append(conditions, "until "+localTime(t.Expires))
	default:
		conditions = append(conditions, "expired "+localTime(t.Expires))
	}
	return conditions
}

func actorsShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show ACTOR", Short: "Describe one actor, with its key and its live capabilities", Args: cobra.ExactArgs(1),
		Example: "  sequester actors show claude",
	}
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.Info, error) {
		return owner.Actor(ctx, args[0])
	}, printActor)
}

func printActor(info *actor.Info) error {
	if err := printLines(fmt.Sprintf("%s, %s, paired %s", info.Name, info.Kind, localTime(info.Paired)), "key "+string(info.Key), ""); err != nil {
		return err
	}
	if err := printRows(append([][]string{{"SCOPE", "TERMS"}}, scopeRows(info)...)); err != nil || len(info.Capabilities) == 0 {
		return err
	}
	rows := [][]string{{}, {"CAPABILITY", "UNTIL", "SCOPES"}}
	for _, c := range info.Capabilities {
		rows = append(rows, []string{c.ID, localTime(c.Expires), joinScopes(c.Scopes)})
	}
	return printRows(rows)
}

func joinScopes(scopes []actor.Scope) string {
	texts := make([]string, len(scopes))
	for i, scope := range scopes {
		texts[i] = string(scope)
	}
	return strings.Join(texts, ", ")
}

func actorsApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "approve CODE", Short: "Pair the agent or device that shows this code", Args: cobra.ExactArgs(1),
		Long: `Pair the agent or device that shows this code. It begins with no scopes.

Take the code only from the thing that you mean to pair: anyone may ask under any name.`,
		Example: "  sequester actors approve K7QD-M2XA --name kitchen",
	}
	name := cmd.Flags().String("name", "", "give it this `NAME`, not the one that it asked for")
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.Info, error) {
		return owner.Approve(ctx, actor.Approval{Code: args[0], As: *name})
	}, func(info *actor.Info) error {
		return printLine(fmt.Sprintf("Paired the %s %s, with no scopes. Give it some with `sequester grant %[2]s SCOPE`.", info.Kind, info.Name))
	})
}

func actorsRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove ACTOR", Short: "End an actor now, with its scopes and capabilities", Args: cobra.ExactArgs(1),
		Example: "  sequester actors remove kitchen",
	}
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.Info, error) {
		return owner.Remove(ctx, args[0])
	}, func(info *actor.Info) error {
		return printLine("Removed " + info.Name + ". Its next call is denied.")
	})
}
