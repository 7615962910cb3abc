package main

import (
	"context"
	"errors"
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
ends by proving the gate with a denied call. It is safe to run again.

With --check it changes nothing, and exits 1 if anything is not as it was wired.`
	cmd.Example = `  sequester wire claude
  sequester wire codex --no-broker
  sequester wire claude --check
  sequester wire hermes --authority https://gateway.example:8479 --ca ca.pem`
	flags := cmd.Flags()
	flags.BoolVar(&options.Check, "check", false, "report drift, and change nothing")
	flags.StringVar(&options.Provider, "provider", "", "send the host's model calls to the provider of this `NAME`")
	flags.BoolVar(&options.NoBroker, "no-broker", false, "leave the model calls alone, as for a subscription login")
	flags.StringVar(&options.Authority, "authority", "", "pair with the actors' door at this `URL` or socket, and wait for its owner")
	flags.StringVar(&options.CAFile, "ca", "", caUsage)
	flags.BoolVar(&options.AllowHTTP, "allow-http", false, "allow plain http beyond loopback, as to a container's host")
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

func wiringCommand(verb string, options *orchestrator.WireOptions, do func(context.Context, orchestrator.WireOptions) error) *cobra.Command {
	hosts := adapters.WiredHosts()
	cmd := &cobra.Command{Use: verb + " " + strings.Join(hosts, "|"), ValidArgs: hosts, Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs)}
	cmd.Flags().StringVar(&options.Name, "name", "", "the actor's `NAME` (default: the one that it is wired as, or the host's)")
	asJSON := cmd.Flags().Bool("json", false, "print the steps as JSON")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.NoBroker && options.Provider != "" {
			return problem.Input("--provider and --no-broker contradict each other").Hint("pass one of them")
		}
		var report struct {
			Host  string                  `json:"host"`
			OK    bool                    `json:"ok"`
			Steps []orchestrator.WireStep `json:"steps"`
		}
		var unprinted error
		options.Host, options.OnStep = args[0], func(step orchestrator.WireStep) {
			if report.Steps = append(report.Steps, step); !*asJSON {
				unprinted = errors.Join(unprinted, printWireStep(step))
			}
		}
		err := do(cmd.Context(), *options)
		if report.Host, report.OK = options.Host, err == nil; *asJSON {
			unprinted = printJSON(report)
		}
		switch {
		case unprinted != nil || err == nil:
			return unprinted
		case problem.IsInput(err) && (!options.Check || len(report.Steps) == 1): // To a check, a broken file is drift.
			return exitBadInput
		case options.Check && cmd.Context().Err() == nil:
			return exitNo
		}
		return exitUnfinished
	}
	return cmd
}

func printWireStep(step orchestrator.WireStep) error {
	label := "note"
	if step.Status == orchestrator.WireFail {
		label = "hint"
	}
	lines := []string{fmt.Sprintf("%-5s %-9s %s", step.Status, step.Name, step.Detail)}
	for _, note := range step.Notes {
		lines = append(lines, fmt.Sprintf("%15s %s: %s", "", label, note))
	}
	return printLines(lines...)
}

const caUsage = "trust only the certificates in this `FILE` for the door's URL (default: $SEQUESTER_CA)"
