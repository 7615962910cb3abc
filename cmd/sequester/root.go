package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func init() { cobra.EnableCommandSorting = false } // The help lists commands in the order of their use.

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sequester",
		Short: "Review a change in a proven sandbox, and get a receipt that verifies",
		Long: `Sequester gives a reviewer only a filtered, read-only packet of one commit, in a
sandbox that is probed on every run, and records the verdict in a Merkle ledger.

Exit status:
  0  done; of a review, an approve that authorizes, or checked
  1  the answer is no: revise, reject, not verified, or another check failed
  2  bad usage or input
  3  incomplete, refused, or an approve that does not authorize`,
		Example: `  sequester review                                           # a developer
  sequester serve                                            # an operator
  sequester wire claude                                      # an agent's owner
  sequester verify receipt.tlog-proof --key ledger.vkey      # an auditor
  sequester device status --port /dev/ttyACM0                # a device's maker`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Flags().Bool("version", false, "print this program's version") // Cobra's own would take -v.
	addSection(root, "For developers:",
		reviewCommand(), runCommand(), submitCommand(), watchCommand(), showCommand(), jobsCommand(), cancelCommand(),
		packetCommand(), receiptCommand())
	addSection(root, "For operators:",
		serveCommand(), workerCommand(), tokenCommand(), consoleCommand(), policyCommand(), runtimeCommand(), probeCommand(),
		qualifyCommand(), assignmentCommand(), decideCommand(), attemptsCommand())
	addSection(root, "For owners of agents:",
		demoCommand(), wireCommand(), unwireCommand(), pairCommand(), actorsCommand(), grantCommand(), revokeCommand(),
		approvalsCommand(), memoryCommand(), keyCommand(), secretCommand(), botCommand(), terminalCommand())
	addSection(root, "For auditors:", verifyCommand(), ledgerCommand())
	addSection(root, "For devices:", releaseCommand(), deviceCommand())
	addSection(root, "For programs, which call these themselves:", hookCommand(), mcpCommand(), bearerCommand())
	addSection(root, "For everyone:", doctorCommand(), versionCommand(), completionCommand(), helpCommand(root))
	return root
}

// addSection lists commands under one title in the help.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// group returns a command that only holds others. Its example is that of the first.
func group(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Example: members[0].Example, Args: noSubcommand,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usageError(cmd, fmt.Errorf("%s needs a subcommand", name))
		},
	}
	cmd.AddCommand(members...)
	return cmd
}

// listingGroup is a group that, given no subcommand, does what its subcommand list does.
func listingGroup(name, short string, list func() *cobra.Command, others ...*cobra.Command) *cobra.Command {
	cmd := list()
	cmd.Use, cmd.Short, cmd.Args = name, short, noSubcommand
	cmd.AddCommand(list())
	cmd.AddCommand(others...)
	return cmd
}
