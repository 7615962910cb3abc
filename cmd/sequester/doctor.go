package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what stands in the way of a review, and the cure",
		Example: `  sequester doctor
  sequester doctor --apparmor-profile | sudo tee /etc/apparmor.d/sequester`,
		Args: cobra.NoArgs,
	}
	var choices orchestrator.Choices
	addReviewerFlags(cmd, &choices)
	addBackendFlag(cmd, &choices)
	options := waitAloud
	addDaemonFlags(cmd, &options.DaemonOptions)
	profile := cmd.Flags().Bool("apparmor-profile", false, "print an AppArmor profile that lets this one program make sandboxes")
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *profile {
			text, err := isolation.AppArmorProfile()
			if err != nil {
				return err
			}
			return printOut([]byte(text))
		}
		checks := orchestrator.Doctor(cmd.Context(), choices, options)
		if err := printChecks(checks, *asJSON); err != nil {
			return err
		}
		if slices.ContainsFunc(checks, func(c isolation.Check) bool { return c.Status == isolation.Fail }) {
			return exitUnfinished
		}
		return nil
	}
	return cmd
}

func printChecks(checks []isolation.Check, asJSON bool) error {
	if asJSON {
		return printJSON(struct {
			Checks []isolation.Check `json:"checks"`
		}{checks})
	}
	var text []byte
	for _, c := range checks {
		text = fmt.Appendf(text, "%-4s  %-16s %s\n", c.Status, c.Name, safetext.Line(c.Detail))
		for _, cure := range c.Cure {
			text = fmt.Appendf(text, "%23s%s\n", "", safetext.Line(cure))
		}
	}
	return printOut(text)
}
