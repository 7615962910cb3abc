package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
)

func botScaffoldCommand() *cobra.Command {
	var options orchestrator.ScaffoldOptions
	cmd := &cobra.Command{
		Use: "scaffold NAME", Short: "Write a first declaration, with safe defaults", Args: cobra.ExactArgs(1),
		Example: "  sequester bot scaffold helper --telegram-user 123456789",
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Provider, "provider", "", "the model's `PROVIDER` (default: the config's, or openai-chat)")
	flags.StringVar(&options.Model, "model", "", "the provider's `MODEL` (default: its usual one)")
	flags.Int64SliceVar(&options.TelegramUsers, "telegram-user", nil, "hear the Telegram user of this numeric `ID`; may be repeated")
	flags.Lookup("telegram-user").DefValue = ""
	flags.BoolVar(&options.Force, "force", false, "replace the declaration, and keep the old one beside it")
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Name = args[0]
		made, err := orchestrator.ScaffoldBot(cmd.Context(), options)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(made)
		}
		lines := []string{"wrote " + made.Path}
		if made.Kept != "" {
			lines = append(lines, "kept the old one as "+made.Kept)
		}
		for _, note := range made.Notes {
			lines = append(lines, "note: "+note)
		}
		lines = append(lines, "", "Next:")
		for _, command := range made.Next {
			lines = append(lines, "  "+command)
		}
		return printLines(lines...)
	}
	return cmd
}

func botRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "render NAME", Short: "Write a bot's boundary, environment, entry points, units and plists", Args: cobra.ExactArgs(1),
		Long: `Render writes the files that follow from a declaration, into the state folder. It keeps
a copy of each one that was edited by hand.

With --check it writes nothing, and exits 1 if a file is missing, stale or edited.`,
	}
	check := cmd.Flags().Bool("check", false, "report what differs, and write nothing")
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		r, err := orchestrator.RenderBot(args[0], *check)
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(r)
		default:
			err = printRendering(r, *check)
		}
		if err == nil && *check && len(r.Differences) > 0 {
			return exitNo
		}
		return err
	}
	return cmd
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

func botProvisionCommand() *cobra.Command {
	var options orchestrator.ProvisionOptions
	cmd := &cobra.Command{
		Use: "provision NAME", Short: "Make a bot's work folder, runtime and actor", Args: cobra.ExactArgs(1),
		Long: `Provision makes what a declared bot needs in order to start, and tells which keys and
secrets are missing. Run it after each edit of the declaration. It never overwrites
what the bot owns, and never gives back what its owner has revoked.

With --check it writes nothing, and exits 1 if anything is left to do.`,
		Example: `  sequester bot provision helper
  sequester bot provision scout --cache-from helper`,
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.Check, "check", false, "report what is left to do, and write nothing")
	flags.StringVar(&options.CacheFrom, "cache-from", "", "copy the downloads of this `BOT`, so that this one needs no egress for them")
	flags.BoolVar(&options.NewActor, "new-actor", false, "enrol the bot again, if its actor was removed")
	asJSON := addJSONFlag(cmd)
	options.OnWait = printWaiting

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var report struct {
			Name  string                  `json:"name"`
			OK    bool                    `json:"ok"`
			Steps []orchestrator.WireStep `json:"steps"`
		}
		var unprinted error
		options.Name, options.OnStep = args[0], func(step orchestrator.WireStep) {
			if report.Steps = append(report.Steps, step); *asJSON {
				return
			}
			details := strings.Split(step.Detail, "\n") // A declaration's faults have a line each.
			for _, detail := range details[:len(details)-1] {
				unprinted = errors.Join(unprinted, printWireStep(orchestrator.WireStep{Name: step.Name, Status: step.Status, Detail: detail}))
			}
			step.Detail = details[len(details)-1]
			unprinted = errors.Join(unprinted, printWireStep(step))
		}
		err := orchestrator.ProvisionBot(cmd.Context(), options)
		if report.Name, report.OK = options.Name, err == nil; *asJSON {
			unprinted = printJSON(report)
		}
		switch {
		case unprinted != nil || err == nil:
			return unprinted
		case problem.IsInput(err):
			return exitBadInput
		case options.Check && cmd.Context().Err() == nil:
			return exitNo
		}
		return exitUnfinished
	}
	return cmd
}
