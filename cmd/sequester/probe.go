package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
	"github.com/sequester/sequester/probes"
)

func probeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Prove the sandbox on this machine",
		Long: `Run the probes of a review in two fresh sandboxes. The first must be admitted.
The second is given a planted leak and must be refused. Both must be torn down.`,
		Example: "  sequester probe --backend userns",
		Args:    cobra.NoArgs,
	}
	var choices orchestrator.Choices
	addConfigFlag(cmd, &choices.Config)
	addBackendFlag(cmd, &choices)
	return answers(cmd, func(ctx context.Context, _ []string) (*orchestrator.SelfTest, error) {
		test, err := orchestrator.Probe(ctx, choices)
		if problem.IsInput(err) {
			return nil, err
		}
		return &test, err
	}, printSelfTest)
}

func probeLines(results []probes.Result) (lines []string) {
	for _, probe := range results {
		lines = append(lines, fmt.Sprintf("  %-7s %-13s %s", probe.Outcome, probe.Name, probe.Detail))
	}
	return lines
}

func printSelfTest(test *orchestrator.SelfTest) error {
	var lines []string
	if len(test.Trials) > 0 {
		lines = []string{"Backend: " + test.Sandbox.Backend, ""}
	}
	lines = append(lines, probeLines(test.Probes)...)
	for _, trial := range test.Trials {
		kind, fate, teardown := "a reviewer's boundary", "admitted", "torn down"
		if trial.Planted {
			kind = "a planted leak"
		}
		if !trial.Admitted {
			fate = "refused: " + trial.Refusal
		}
		if !trial.Gone {
			teardown = "NOT torn down"
		}
		lines = append(lines, "", fmt.Sprintf("Sandbox %s, with %s", trial.Identity, kind), "  "+fate, "  "+teardown)
	}
	return printLines(lines...)
}
