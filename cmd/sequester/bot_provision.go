package main

import (
	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
)

type provisionReport struct {
	Bot string `json:"bot"`
	steps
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
	flags.StringVar(&options.CacheFrom, "cache-from", "", "copy the downloads of the bot with this `NAME`, so that this one needs no egress for them")
	flags.BoolVar(&options.NewActor, "new-actor", false, "enrol the bot again, if its actor was removed")
	format := addFormatFlag[provisionReport](cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report := provisionReport{args[0], steps{quiet: format.json}}
		options.Name, options.OnStep, options.OnWait = args[0], report.add, printWaiting
		err := orchestrator.ProvisionBot(cmd.Context(), options)
		if report.OK = err == nil; format.json {
			report.unprinted = printJSON(&report)
		}
		return report.end(cmd.Context(), err, problem.IsInput(err), options.Check)
	}
	return cmd
}
