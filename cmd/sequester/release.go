package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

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
	asJSON := addJSONFlag(cmd)
	refuseRepeatedFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Receipt = args[0]
		released, err := orchestrator.Release(cmd.Context(), options)
		if err != nil {
			return err
		}
		s := released.Statement
		if *asJSON {
			return printJSON(struct {
				Receipt  string `json:"receipt"`
				Artifact string `json:"artifact"`
				Commit   string `json:"commit"`
				Index    uint64 `json:"index"`
			}{released.Path, s.Artifact, s.Commit, released.Index})
		}
		return printLines(
			fmt.Sprintf("Released as entry %d: sha256 %s, of commit %s", released.Index, s.Artifact, s.Commit),
			"Receipt: "+released.Path)
	}
	return cmd
}
