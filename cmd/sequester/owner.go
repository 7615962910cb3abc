package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

// askAsOwner makes cmd ask one thing of the authority, and show the answer or print it as
// JSON. Call it after the command's own flags are defined.
func askAsOwner[T any](cmd *cobra.Command, ask func(context.Context, orchestrator.Owner, []string) (*T, error), show func(*T) error) *cobra.Command {
	var owner orchestrator.Owner
	addOwnerFlags(cmd, &owner)
	asJSON := addJSONFlag(cmd)
	refuseRepeatedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		answer, err := ask(cmd.Context(), owner, args)
		return printAnswer(answer, err, *asJSON, show)
	}
	return cmd
}

// printAnswer prints one that comes with an error too.
func printAnswer[T any](answer *T, err error, asJSON bool, show func(*T) error) error {
	switch {
	case answer == nil:
		return err
	case asJSON:
		return cmp.Or(printJSON(answer), err)
	}
	return cmp.Or(show(answer), err)
}

func addOwnerFlags(cmd *cobra.Command, owner *orchestrator.Owner) {
	addLedgerFlags(cmd, &owner.LedgerOptions)
	cmd.Flags().StringVar(&owner.Config, "config", "", "with no daemon, read this `FILE` instead of the usual config.yaml")
}

// listingGroup is a group that, given no subcommand, does what its subcommand list does.
func listingGroup(name, short string, list func() *cobra.Command, others ...*cobra.Command) *cobra.Command {
	cmd := list()
	cmd.Use, cmd.Short = name, short
	cmd.AddCommand(append(others, list())...)
	return cmd
}

// printRows prints columns of untrusted text.
func printRows(rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = safetext.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	var trimmed strings.Builder
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return printOut([]byte(trimmed.String()))
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }
