package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func policyCommand() *cobra.Command {
	return group("policy", "Show the settings that a receipt binds, and try the gate's rules",
		policyDigestCommand(), policyShowCommand(), policyRulesCommand(), policyCheckCommand())
}

func addPolicyFlags(cmd *cobra.Command) *orchestrator.Choices {
	choices := new(orchestrator.Choices)
	addReviewerFlags(cmd, choices)
	addTestFlag(cmd, choices)
	return choices
}

func policyDigestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "digest", Short: "Print the digest of the effective policy", Args: cobra.NoArgs,
		Example: "  sequester policy digest --host builtin --provider openai",
	}
	choices := addPolicyFlags(cmd)
	return answers(cmd, func(ctx context.Context, _ []string) (*digested, error) {
		_, digest, err := orchestrator.Policy(ctx, *choices)
		return ifSound(digested{digest}, err)
	}, printDigest)
}

func policyShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show", Short: "Print the effective policy, in the form that is hashed", Args: cobra.NoArgs,
		Example: "  sequester policy show --host builtin --provider openai",
	}
	choices := addPolicyFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		canonical, _, err := orchestrator.Policy(cmd.Context(), *choices)
		if err != nil {
			return err
		}
		return printOut(canonical)
	}
	return cmd
}

func policyRulesCommand() *cobra.Command {
	var choices orchestrator.Choices
	cmd := &cobra.Command{
		Use: "rules", Short: "Print the Cedar rules of the gate", Args: cobra.NoArgs,
		Example: "  sequester policy rules > gate.cedar",
		RunE: func(*cobra.Command, []string) error {
			rules, err := orchestrator.GateRules(choices)
			if err != nil {
				return err
			}
			return printOut([]byte(rules + "\n"))
		},
	}
	addConfigFlag(cmd, &choices.Config)
	return cmd
}

func policyCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check TOOL [INPUT]", Short: "Explain the gate's decision on a tool call, without running anything",
		Long:    "Explain the gate's decision on a tool call. INPUT is the call's JSON.\nThe exit status is 0 if it is allowed and 1 if it is denied.",
		Example: `  sequester policy check read_file '{"path": "../../etc/passwd"}'`,
		Args:    cobra.RangeArgs(1, 2),
	}
	var choices orchestrator.Choices
	addConfigFlag(cmd, &choices.Config)
	return answers(cmd, func(_ context.Context, args []string) (*orchestrator.Ruling, error) {
		ruling, err := orchestrator.CheckCall(choices, args[0], optional(args, 1))
		if err != nil {
			return nil, err
		}
		return &ruling, exitNo.unless(ruling.Allowed)
	}, func(r *orchestrator.Ruling) error { return printLine(describeRuling(*r)) })
}

func describeRuling(r orchestrator.Ruling) string {
	text := r.Tool
	if r.Path != "" {
		text += " on " + r.Path
	}
	if r.Rule != "" {
		text += ", by rule " + r.Rule
	}
	if r.Allowed {
		return "allowed: " + text
	}
	return "denied: " + text + ": " + r.Reason
}
