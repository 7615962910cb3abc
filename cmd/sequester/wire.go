package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
)

func wireCommand() *cobra.Command {
	var options orchestrator.WireOptions
	cmd := wiringCommand("wire", &options, orchestrator.Wire)
	cmd.Short = "Put an agent program that you use every day under the authority"
	cmd.Long = `Wire pairs the host as an actor, and writes its hooks, their consent, the MCP server
and the broker's address into its settings. It starts the daemon if none runs, and
ends by proving the gate with a denied call. It is safe to run again. With
--authority it pairs with another daemon, and waits for the owner of that one.

With --check it changes nothing, and exits 1 if anything is not as it was wired.`
	cmd.Example = `  sequester wire claude
  sequester wire codex --no-broker
  sequester wire claude --check
  sequester wire hermes --authority https://gateway.example:8479 --ca ca.pem`
	flags := cmd.Flags()
	flags.BoolVar(&options.Check, "check", false, "report drift, and change nothing")
	flags.StringVar(&options.Provider, "provider", "", "send the host's model calls to this `PROVIDER`")
	flags.BoolVar(&options.NoBroker, "no-broker", false, "leave the model calls alone, as for a subscription login")
	addDoorFlags(cmd, &options.Authority, &options.CAFile, &options.AllowHTTP)
	options.OnCode = func(name, code string) {
		printNote(fmt.Sprintf("%s waits for the owner to run: sequester actors approve %s", name, code))
	}
	return cmd
}

func unwireCommand() *cobra.Command {
	cmd := wiringCommand("unwire", &orchestrator.WireOptions{}, orchestrator.Unwire)
	cmd.Short = "Undo wire, and remove the host's actor"
	cmd.Long = "Unwire restores each setting that wire replaced, and keeps whatever you have changed since."
	cmd.Example = "  sequester unwire claude"
	return cmd
}

type wiringReport struct {
	Host string `json:"host"`
	steps
}

func wiringCommand(verb string, options *orchestrator.WireOptions, do func(context.Context, orchestrator.WireOptions) error) *cobra.Command {
	hosts := adapters.WiredHosts()
	cmd := &cobra.Command{Use: verb + " " + strings.Join(hosts, "|"), ValidArgs: hosts, Args: oneValidArgument}
	cmd.Flags().StringVar(&options.Name, "name", "", "the actor's `NAME` (default: the one that it is wired as, or the host's)")
	format := addFormatFlag[wiringReport](cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.NoBroker && options.Provider != "" {
			return problem.Input("--provider and --no-broker contradict each other").Hint("pass one of them")
		}
		report := wiringReport{args[0], steps{quiet: format.json}}
		options.Host, options.OnStep = args[0], report.add
		err := do(cmd.Context(), *options)
		if report.OK = err == nil; format.json {
			report.unprinted = printJSON(&report)
		}
		drift := options.Check && len(report.Steps) > 1 // To a check, a broken file is drift.
		return report.end(cmd.Context(), err, problem.IsInput(err) && !drift, options.Check)
	}
	return cmd
}
