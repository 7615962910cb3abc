package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator"
)

type diagnosis struct {
	OK     bool              `json:"ok"`
	Checks []isolation.Check `json:"checks"`
}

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
	var options orchestrator.LedgerOptions
	addLedgerFlags(cmd, &options)
	profile := cmd.Flags().Bool("apparmor-profile", false, "print an AppArmor profile that lets this one program make sandboxes")
	format := addFormatFlag[diagnosis](cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case *profile && format.json:
			return usageError(cmd, errors.New("--apparmor-profile prints no JSON"))
		case *profile:
			text, err := isolation.AppArmorProfile()
			if err != nil {
				return err
			}
			return printOut([]byte(text))
		}
		checks := orchestrator.Doctor(cmd.Context(), choices, options)
		sound := !slices.ContainsFunc(checks, func(c isolation.Check) bool { return c.Status == isolation.Fail })
		return cmp.Or(format.print(&diagnosis{sound, checks}, printDiagnosis), exitUnfinished.unless(sound))
	}
	return cmd
}

func printDiagnosis(d *diagnosis) error {
	var lines []string
	for _, c := range d.Checks {
		lines = append(lines, fmt.Sprintf("%-4s  %-16s %s", c.Status, c.Name, c.Detail))
		lines = append(lines, prefixed(strings.Repeat(" ", 23), c.Cure)...)
	}
	return printLines(lines...)
}
