package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/ledger/receipt"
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
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := orchestrator.WitnessLedger(cmd.Context(), options)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(report)
		} else {
			err = printOut(witnessTable(report))
		}
		for _, alarm := range alarms(report) {
			printNote(alarm)
		}
		if err == nil && (!report.Witnessed || report.Conflict()) {
			return exitUnfinished
		}
		return err
	}
	return cmd
}

func witnessTable(report *witness.Report) []byte {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WITNESS\tSIZE\tCOSIGNED\tFAULT")
	for _, w := range report.Witnesses {
		size, at := "-", "never"
		if !w.Time.IsZero() {
			size, at = fmt.Sprint(w.Size), w.Time.Format(time.RFC3339)
		}
		fault := cmp.Or(w.Fault, "none")
		if w.Conflict != "" {
			fault = "CONFLICT: " + w.Conflict
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", safetext.Line(w.Name), size, at, safetext.Line(fault))
	}
	_ = table.Flush() // A strings.Builder does not fail.
	if report.Witnessed {
		return fmt.Appendf(nil, "%sThe quorum is met for all %d entries.\n", &text, report.Size)
	}
	return fmt.Appendf(nil, "%sThe quorum is NOT met for all %d entries; it was last met for %d.\n", &text, report.Size, report.WitnessedSize)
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

func describeCheckpoint(c *receipt.Checkpoint) string {
	text := fmt.Sprintf("%d entries of %s", c.Size, c.Origin)
	var names []string
	for _, cosignature := range c.Cosignatures {
		names = append(names, cosignature.Witness)
	}
	if names != nil {
		text += ", cosigned by " + strings.Join(names, ", ")
	}
	return text
}
