package main

import (
	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

// addDaemonFlags leaves --token-file alone if the command already has it for a log.
func addDaemonFlags(cmd *cobra.Command, options *orchestrator.DaemonOptions) {
	flags := cmd.Flags()
	flags.StringVar(&options.Address, "daemon", "", "the daemon's `ADDRESS`, a URL or a socket (default: SEQUESTER_DAEMON, else the one running here)")
	if flags.Lookup("token-file") == nil {
		flags.StringVar(&options.TokenFile, "token-file", "", "send the daemon the token in this `FILE` (default: the value of SEQUESTER_TOKEN)")
	}
	options.OnOutage = func(err error) { printNote(err.Error() + "; trying again") }
}
