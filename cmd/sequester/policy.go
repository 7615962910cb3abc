package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func policyCommand() *cobra.Command {
	return group("policy", "Show the settings that a receipt binds, and try the gate's rules",
		policyPrinter("digest", "Print the digest of the effective policy",
			func(_ []byte, digest string) error { return printLine(digest) }),
		policyPrinter("show", "Print the effective policy, in the form that is hashed",
			func(canonical []byte, _ string) error { return printOut(canonical) }),
		policyRulesCommand(), policyCheckCommand(),
	)
}

func policyPrinter(name, short string, show func(canonical []byte, digest string) error) *cobra.Command {
	var choices orchestrator.Choices
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		Example: "  sequester policy " + name + " --host builtin --provider openai",
		RunE: func(cmd *cobra.Command, _ []string) error {
			canonical, digest, err := orchestrator.Policy(cmd.Context(), choices)
			if err != nil {
				return err
			}
			return show(canonical, digest)
		},
	}
	addReviewerFlags(cmd, &choices)
	addTestFlag(cmd, &choices)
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
	addConfigFlag(cmd, &choices)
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
	addConfigFlag(cmd, &choices)
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		args = append(args, "")
		ruling, err := orchestrator.CheckCall(choices, args[0], args[1])
		if err != nil {
			return err
		}
		var code error = exitNo
		if ruling.Allowed {
			code = exitOK
		}
		if *asJSON {
			return cmp.Or(printJSON(ruling), code)
		}
		return cmp.Or(printLine(describeRuling(ruling)), code)
	}
	return cmd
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
