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

func approvalsCommand() *cobra.Command {
	return listingGroup("approvals", "See and answer the calls that are held for you", approvalsListCommand,
		answerCommand("approve", "Let a held call go on, if it still fits its grants and its cap", true),
		answerCommand("deny", "Deny a held call", false))
}

func approvalsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "Show the held calls, each with its whole input", Args: cobra.NoArgs,
		Example: "  sequester approvals list\n  sequester approvals approve 5f2c9e0b",
	}
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, _ []string) (*actor.Waiting, error) {
		return owner.Held(ctx)
	}, printHeld)
}

// printHeld puts a bar before each line of an input, so that none can pass for one of ours,
// and the facts after it, so that a long one cannot push them off the screen.
func printHeld(waiting *actor.Waiting) error {
	if len(waiting.Calls) == 0 {
		printNote("no call waits for you")
		return nil
	}
	var lines []string
	for _, call := range waiting.Calls {
		lines = append(lines, "", fmt.Sprintf("%s  %s asks, in its own words:", call.ID, call.Actor))
		for line := range strings.SplitSeq(call.Input, "\n") {
			lines = append(lines, "  | "+line)
		}
		lines = append(lines, "  for:   "+describeHeld(&call), "  held:  "+call.Why,
			fmt.Sprintf("  until: %s; answer with `sequester approvals approve %s`, or deny", call.Expires.Local().Format(time.TimeOnly), call.ID))
	}
	return printLines(lines[1:]...)
}

func describeHeld(call *actor.Held) string {
	if call.Amount.IsZero() {
		return string(call.Scope)
	}
	return fmt.Sprintf("%s, %v", call.Scope, call.Amount)
}

func answerCommand(verb, short string, approve bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ID", Short: short, Args: cobra.ExactArgs(1), Example: "  sequester approvals " + verb + " 5f2c9e0b"}
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.Held, error) {
		return owner.Answer(ctx, actor.Answer{ID: args[0], Approve: approve})
	}, func(call *actor.Held) error {
		done := "Denied"
		if approve {
			done = "Approved"
		}
		return printLine(fmt.Sprintf("%s the call of %s: %s.", done, call.Actor, describeHeld(call)))
	})
}
