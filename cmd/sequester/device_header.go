package main

import (
	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func deviceHeaderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "header --key VKEY [--repository NAME --policy DIGEST] [--permits]", Args: cobra.NoArgs,
		Short: "Write the C header of what a device demands of a receipt",
		Example: `  sequester device header --key ledger.vkey --repository example.com/acme/lamp \
    --policy "$(sequester policy digest --host builtin)" --out sequester_pins.h
  sequester device header --key ledger.vkey --permits --out sequester_pins.h`,
	}
	var options orchestrator.DeviceHeaderOptions
	addKeyFlag(cmd, &options.Key)
	flags := cmd.Flags()
	flags.StringVar(&options.Repo, "repository", "", "the repository's `NAME`, or its SHA-256")
	flags.StringArrayVar(&options.Policies, "policy", nil, "accept reviews under the policy with this `DIGEST`; may be repeated")
	flags.BoolVar(&options.Follow, "follow", false, "follow the log by consistency proofs")
	flags.BoolVar(&options.Permits, "permits", false, "take permits; without a repository and a policy, take nothing else")
	flags.BoolVar(&options.UnwitnessedPermits, "unwitnessed-permits", false, "exempt permits from the trust file's quorum")
	flags.StringVar(&options.Out, "out", "", "write this `FILE` instead of standard output")
	flags.StringVarP(&options.Dir, dirFlag, "C", "", "instead of --repository, a folder `DIR` of the repository")
	addConfigFlag(cmd, &options.Config)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		header, repository, err := orchestrator.DeviceHeader(cmd.Context(), options)
		if err != nil {
			return err
		}
		if options.Dir != "" {
			printNote("pinned the repository " + repository)
		}
		if options.Out != "" {
			return nil
		}
		return printOut(header)
	}
	return cmd
}
