package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/ledger/witness"
	"github.com/sequester/sequester/orchestrator"
)

func ledgerWitnessCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "witness", Short: "Have the witnesses cosign the ledger, and show where each stands", Args: cobra.NoArgs,
		Long: `Witness asks each witness that config.yaml names to cosign the latest checkpoint.
It exits 3 if the quorum is not met, or if a witness knows a longer or another tree.`,
		Example: "  sequester ledger witness --status",
	}
	var options orchestrator.WitnessOptions
	addPublishFlags(cmd, &options.PublishOptions)
	addDaemonFlags(cmd, &options.DaemonOptions)
	cmd.Flags().BoolVar(&options.Status, "status", false, "ask nobody; show what the last round left")
	return answers(cmd, func(ctx context.Context, _ []string) (*witness.Report, error) {
		report, err := orchestrator.WitnessLedger(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, alarm := range alarms(report) {
			printNote(alarm)
		}
		return report, exitUnfinished.unless(report.Witnessed && !report.Conflict())
	}, printWitnesses)
}

func printWitnesses(report *witness.Report) error {
	rows := [][]string{{"WITNESS", "SIZE", "COSIGNED", "FAULT"}}
	for _, w := range report.Witnesses {
		size, at := "-", "never"
		if !w.Time.IsZero() {
			size, at = fmt.Sprint(w.Size), w.Time.Format(time.RFC3339)
		}
		fault := cmp.Or(w.Fault, "none")
		if w.Conflict != "" {
			fault = "CONFLICT: " + w.Conflict
		}
		rows = append(rows, []string{w.Name, size, at, fault})
	}
	quorum := fmt.Sprintf("The quorum is met for all %d entries.", report.Size)
	if !report.Witnessed {
		quorum = fmt.Sprintf("The quorum is NOT met for all %d entries; it was last met for %d.", report.Size, report.WitnessedSize)
	}
	return printRows(append(rows, []string{quorum}))
}

func alarms(report *witness.Report) (lines []string) {
	for _, w := range report.Witnesses {
		if w.Conflict != "" {
			lines = append(lines, fmt.Sprintf("ALARM: the witness %s is in conflict with this ledger: %s", w.Name, w.Conflict))
		}
	}
	if lines != nil {
		lines = append(lines, "ALARM: THIS LEDGER WAS ROLLED BACK, or a copy of it is in use, unless that witness lies. "+
			"Stop reviewing with it; `sequester ledger succeed` begins a new log")
	}
	return lines
}

// roundNotes are for commands that go on after a round, whatever came of it.
func roundNotes(report *witness.Report) (notes []string) {
	for _, w := range report.Witnesses {
		if w.Fault != "" {
			notes = append(notes, fmt.Sprintf("going on without the witness %s: %s", w.Name, w.Fault))
		}
	}
	if !report.Witnessed {
		notes = append(notes, "the latest checkpoint does not meet the quorum")
	}
	return append(notes, alarms(report)...)
}

func printRoundNotes(report *witness.Report) {
	for _, note := range roundNotes(report) {
		printNote(note)
	}
}
