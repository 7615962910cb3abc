package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator"
)

const rangeHelp = `RANGE is A..B or A...B, which both diff from the merge base, or one commit. The
default is the branch against the default branch, or the last commit when that
is empty.`

func addConfigFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "config", "", "read this `FILE` instead of the usual config.yaml")
}

func addBackendFlag(cmd *cobra.Command, choices *orchestrator.Choices) {
	cmd.Flags().StringVar(&choices.Backend, "backend", "", "sandbox `BACKEND`: "+strings.Join(isolation.Backends(), ", "))
}

func addReviewerFlags(cmd *cobra.Command, choices *orchestrator.Choices) {
	addConfigFlag(cmd, &choices.Config)
	flags := cmd.Flags()
	flags.StringVar(&choices.Reviewer, "reviewer", "", "the reviewer or panel that the config gives this `NAME`")
	flags.StringVar(&choices.Host, "host", "", "Task `HOST`: "+strings.Join(adapters.Hosts(), ", ")+" (default "+adapters.Checks+")")
	flags.StringVar(&choices.Provider, "provider", "", "`PROVIDER`: anthropic, openai, openai-chat or a name in the config")
	flags.StringVar(&choices.Model, "model", "", "the provider's `MODEL`")
}

func addTestFlag(cmd *cobra.Command, choices *orchestrator.Choices) {
	cmd.Flags().StringVar(&choices.Test, "test", "", "run the candidate's tests by this `COMMAND`, or by the test of this name in the config")
}

const dirFlag = "directory"

func addDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVarP(dir, dirFlag, "C", ".", "a folder `DIR` of the repository")
}

func addLogTokenFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "token-file", "", "send the log, or the daemon that holds it, the token in this `FILE`")
}

func require(cmd *cobra.Command, flag string) {
	if err := cmd.MarkFlagRequired(flag); err != nil {
		panic(err)
	}
}

// addDaemonFlags leaves --token-file alone if the command already has it for a log.
func addDaemonFlags(cmd *cobra.Command, options *orchestrator.DaemonOptions) {
	flags := cmd.Flags()
	flags.StringVar(&options.Address, "daemon", "", "the daemon's `ADDRESS`, a URL or a socket (default: SEQUESTER_DAEMON, else the one running here)")
	if flags.Lookup("token-file") == nil {
		flags.StringVar(&options.TokenFile, "token-file", "", "send the daemon the token in this `FILE` (default: the value of SEQUESTER_TOKEN)")
	}
	options.OnOutage = func(err error) { printNote(err.Error() + "; trying again") }
}

var waitAloud = orchestrator.LedgerOptions{OnWait: printWaiting}

// addLedgerFlags is for a command that a daemon answers if one holds the ledger.
func addLedgerFlags(cmd *cobra.Command, options *orchestrator.LedgerOptions) {
	*options = waitAloud
	addDaemonFlags(cmd, &options.DaemonOptions)
}

func addLineageFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "lineage", "", "`NAME` of the evolving change (default: its branch)")
}

func addKeyFlag(cmd *cobra.Command, key *string) {
	cmd.Flags().StringVar(key, "key", "", "the ledger's public key `VKEY`, or a trust file")
}

// addDoorFlags says how to reach the actors' door. allowHTTP may be nil.
func addDoorFlags(cmd *cobra.Command, authority, caFile *string, allowHTTP *bool) {
	flags := cmd.Flags()
	flags.StringVar(authority, "authority", "", "the `ADDRESS` of the actors' door, a URL or a socket (default: your own daemon's)")
	flags.StringVar(caFile, "ca", "", "trust only the certificates in this `FILE` for the door's URL (default: SEQUESTER_CA)")
	if allowHTTP != nil {
		flags.BoolVar(allowHTTP, "allow-http", false, "allow plain http beyond loopback, as to a container's host")
	}
}

// aimToken is for a command that reads either a log or a daemon. It gives --token-file to the
// daemon if only that is named.
func aimToken(location string, logToken *string, daemon *orchestrator.DaemonOptions) {
	if location == "" && daemon.Address != "" {
		daemon.TokenFile, *logToken = *logToken, ""
	}
}
