package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

type qualifications struct {
	All []orchestrator.Qualification `json:"qualifications"`
}

func qualifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "qualify",
		Short: "Prove a host, its runtime and an account with one small call",
		Long: `Make one small call to the provider, from a probed sandbox with an empty packet, and
record it. It gives no verdict and authorizes nothing. A panel gets one for each member.
The exit status is 0 if every call was answered, and otherwise 3.`,
		Example: "  sequester qualify --host claude --provider anthropic",
		Args:    cobra.NoArgs,
	}
	var options orchestrator.QualifyOptions
	addReviewerFlags(cmd, &options.Choices)
	addBackendFlag(cmd, &options.Choices)
	addDaemonFlags(cmd, &options.DaemonOptions)
	return answers(cmd, func(ctx context.Context, _ []string) (*qualifications, error) {
		status := newProgress()
		options.Progress, options.OnWait = status.show, status.waiting
		done, err := orchestrator.Qualify(ctx, options)
		if status.show(""); err != nil {
			return nil, err
		}
		failed := slices.ContainsFunc(done, func(q orchestrator.Qualification) bool { return !q.Qualified })
		return &qualifications{done}, exitUnfinished.unless(!failed)
	}, func(done *qualifications) error {
		var lines []string
		for _, q := range done.All {
			lines = append(lines, describeQualification(q)...)
		}
		return printLines(lines...)
	})
}

func describeQualification(q orchestrator.Qualification) []string {
	what := fmt.Sprintf("%s with %s at %s", q.Host, q.Model, q.Provider)
	if q.Qualified {
		return []string{fmt.Sprintf("Qualified: %s, by job %s, for %d tokens", what, q.Job, q.Tokens)}
	}
	return slices.Concat([]string{"Not qualified: " + what}, prefixed("  ", q.Reasons), prefixed("  hint: ", q.Hints))
}
