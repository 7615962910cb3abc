package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func botFleetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "fleet", Short: "Show all bots, their boundaries side by side, and what was proven when", Args: cobra.NoArgs,
		Example: "  sequester bot fleet",
	}
	return answers(cmd, func(ctx context.Context, _ []string) (*orchestrator.Fleet, error) {
		return orchestrator.SurveyFleet(ctx)
	}, func(fleet *orchestrator.Fleet) error {
		if len(fleet.Bots) == 0 {
			printNote("there are no bots; `sequester bot scaffold NAME` declares one")
			return nil
		}
		return printRows(fleetRows(fleet.Bots))
	})
}

func fleetRows(bots []orchestrator.FleetBot) [][]string {
	rows := [][]string{{"BOT", "STATE", "HOST", "MODEL", "PROOF"}}
	var faults [][]string
	boundaries, claims := comparison{{"BOUNDARY", ""}}, comparison{{"CLAIM", ""}}
	for _, b := range bots {
		rows = append(rows, []string{b.Name, string(b.State), cmp.Or(b.Host, "?"), cmp.Or(b.Model, "?"), describeProof(b)})
		if b.Fault != nil {
			faults = append(faults, []string{b.Name + " is not ready: " + b.Fault.Detail})
			for _, hint := range b.Fault.Hints {
				faults = append(faults, []string{"  hint: " + hint})
			}
		}
		if len(b.Boundary) > 0 {
			boundaries.addColumn(b.Name)
			for _, a := range b.Boundary {
				boundaries.set(a.Kind, a.What, a.How)
			}
		}
		if b.Proof != nil {
			claims.addColumn(b.Name)
			for _, c := range b.Proof.Claims {
				claims.set(c.Name, "", c.Outcome)
			}
		}
	}
	for _, more := range [][][]string{faults, boundaries.filled(), claims.filled()} {
		if len(more) > 0 {
			rows = append(append(rows, nil), more...)
		}
	}
	return rows
}

func describeProof(b orchestrator.FleetBot) string {
	if b.Proof == nil {
		return "never"
	}
	text := fmt.Sprintf("%s %s, entry %d", map[bool]string{true: "proven", false: "REFUSED"}[b.Proof.Admitted], localTime(b.Proof.Time), b.Proof.Entry)
	if b.Proof.Outdated {
		text += "; the declaration has CHANGED since"
	}
	return text
}

// comparison is a table whose rows are named by two cells, with a column for each bot.
type comparison [][]string

const absentCell = "-"

func (c comparison) addColumn(heading string) {
	for i := range c {
		c[i] = append(c[i], absentCell)
	}
	c[0][len(c[0])-1] = heading
}

// set fills a cell of the last column. A new row goes after the others of its kind, or else
// after those of the kind that this column had last.
func (c *comparison) set(kind, what, value string) {
	last := len((*c)[0]) - 1
	end, previous := map[string]int{}, ""
	for i, row := range *c {
		if row[0] == kind && row[1] == what && row[last] == absentCell {
			row[last] = value
			return
		}
		if end[row[0]] = i + 1; row[last] != absentCell {
			previous = row[0]
		}
	}
	row := slices.Concat([]string{kind, what}, slices.Repeat([]string{absentCell}, last-2), []string{value})
	*c = slices.Insert(*c, cmp.Or(end[kind], end[previous]), row)
}

func (c comparison) filled() [][]string {
	if len(c) == 1 {
		return nil
	}
	return c
}
