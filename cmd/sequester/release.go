package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

type releasedArtifact struct {
	Receipt  string `json:"receipt"`
	Artifact string `json:"artifact"`
	Commit   string `json:"commit"`
	Entry    uint64 `json:"entry"`
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release RECEIPT --artifact FILE",
		Short: "Bind a build's digest to an authorizing verdict",
		Long: `Record that FILE was built from the commit of an authorizing receipt, and write a
new receipt that names its SHA-256. This records your claim. It does not prove
the build.`,
		Example: "  sequester release /tmp/review/receipt.tlog-proof --artifact build/app.bin",
		Args:    cobra.ExactArgs(1),
	}
	var options orchestrator.ReleaseOptions
	addLedgerFlags(cmd, &options.LedgerOptions)
	cmd.Flags().StringVar(&options.Artifact, "artifact", "", "the `FILE` that was built")
	cmd.Flags().StringVar(&options.Out, "out", "", "write the new receipt to this `FILE` (default: the artifact's name plus .tlog-proof)")
	require(cmd, "artifact")
	return answers(cmd, func(ctx context.Context, args []string) (*releasedArtifact, error) {
		options.Receipt = args[0]
		done, err := orchestrator.Release(ctx, options)
		if err != nil {
			return nil, err
		}
		return &releasedArtifact{done.Path, done.Statement.Artifact, done.Statement.Commit, done.Index}, nil
	}, func(r *releasedArtifact) error {
		return printLines(fmt.Sprintf("Released as entry %d: sha256 %s, of commit %s", r.Entry, r.Artifact, r.Commit), "Receipt: "+r.Receipt)
	})
}
