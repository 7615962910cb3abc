package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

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
	asJSON := addJSONFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status := newProgress()
		options.Progress, options.OnWait = status.show, status.waiting
		done, err := orchestrator.Qualify(cmd.Context(), options)
		if status.show(""); err != nil {
			return err
		}
		var code error = exitOK
		if slices.ContainsFunc(done, func(q orchestrator.Qualification) bool { return !q.Qualified }) {
			code = exitUnfinished
		}
		if *asJSON {
			return cmp.Or(printJSON(struct {
				Qualifications []orchestrator.Qualification `json:"qualifications"`
			}{done}), code)
		}
		for _, q := range done {
			if err := printLines(describeQualification(q)...); err != nil {
				return err
			}
		}
		return code
	}
	return cmd
}

func describeQualification(q orchestrator.Qualification) []string {
	what := fmt.Sprintf("%s with %s at %s", q.Host, q.Model, q.Provider)
	if q.Qualified {
		return []string{fmt.Sprintf("Qualified: %s, by job %s, for %d tokens", what, q.Job, q.Tokens)}
	}
	lines := []string{"Not qualified: " + what}
	for _, reason := range q.Reasons {
		lines = append(lines, "  "+reason)
	}
	for _, hint := range q.Hints {
		lines = append(lines, "  hint: "+hint)
	}
	return lines
}
