package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func botRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "render NAME", Short: "Write a bot's boundary, environment, entry points, units and plists", Args: cobra.ExactArgs(1),
		Long: `Render writes the files that follow from a declaration, into the state folder. It keeps
a copy of each one that was edited by hand.

With --check it writes nothing, and exits 1 if a file is missing, stale or edited.`,
		Example: "  sequester bot render helper --check",
	}
	check := cmd.Flags().Bool("check", false, "report what differs, and write nothing")
	return answers(cmd, func(_ context.Context, args []string) (*orchestrator.Rendering, error) {
		r, err := orchestrator.RenderBot(args[0], *check)
		if err != nil {
			return nil, err
		}
		return r, exitNo.unless(!*check || len(r.Differences) == 0)
	}, func(r *orchestrator.Rendering) error { return printRendering(r, *check) })
}

func printRendering(r *orchestrator.Rendering, check bool) error {
	var lines []string
	for _, d := range r.Differences {
		switch {
		case check:
			lines = append(lines, fmt.Sprintf("%-8s %s", d.How, d.Path))
		case d.Copy != "":
			lines = append(lines, fmt.Sprintf("replaced %s; the hand edit is kept as %s", d.Path, d.Copy))
		default:
			lines = append(lines, "updated  "+d.Path)
		}
	}
	if check && len(lines) > 0 {
		return printLines(append(lines, fmt.Sprintf("%s differs; `sequester bot render %s` mends it", r.Folder, r.Name))...)
	}
	return printLines(append(lines, r.Folder+" matches the declaration")...)
}
