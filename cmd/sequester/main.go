// Command sequester reviews a change in a proven sandbox and gives a receipt
// that anyone can verify.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
)

// exitCode ends a command that has already printed its answer.
type exitCode int

const (
	exitOK         exitCode = 0
	exitNo         exitCode = 1 // revise, reject, or not verified
	exitBadInput   exitCode = 2
	exitUnfinished exitCode = 3 // incomplete, refused, or an approve that does not authorize
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func main() {
	orchestrator.ServeSandbox()
	os.Exit(int(run(untilSignal())))
}

// untilSignal turns the signals that ask a program to end into a cancellation,
// which goes on the record. They kill again once that has had ample time.
func untilSignal() context.Context {
	const grace = 5 * time.Second
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() { time.AfterFunc(grace, stop) })
	return ctx
}

func run(ctx context.Context) exitCode {
	started := false
	root := rootCommand()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), refuseEmptyFlags(cmd)); err != nil {
			return err
		}
		started = true
		dir := "."
		if flag := cmd.Flags().Lookup(dirFlag); flag != nil {
			dir = flag.Value.String()
		}
		return orchestrator.DistrustCheckout(dir)
	}

	cmd, err := root.ExecuteContextC(ctx)
	var code exitCode
	switch {
	case err == nil || errors.As(err, &code):
		return code
	case !started:
		err = usageError(cmd, err)
	case ctx.Err() != nil && !errors.Is(err, orchestrator.ErrLeftRunning):
		err = problem.Refused("cancelled")
	}
	printError(err)
	if problem.IsInput(err) {
		return exitBadInput
	}
	return exitUnfinished
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sequester",
		Short: "Review a change in a proven sandbox, and get a receipt that verifies",
		Long: `Sequester gives a reviewer only a filtered, read-only packet of one commit, in a
sandbox that is probed on every run, and records the verdict in a Merkle ledger.

Exit status:
  0  an approve that authorizes, checked, or verified
  1  revise, reject, or not verified
  2  bad usage or input
  3  incomplete, refused, or an approve that does not authorize`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addSection(root, "Reviews:", reviewCommand(), runCommand(), decideCommand(), attemptsCommand(), packetCommand(), assignmentCommand(), qualifyCommand())
	addSection(root, "Receipts and the ledger:", verifyCommand(), receiptCommand(), releaseCommand(), ledgerCommand(), deviceCommand())
	addSection(root, "Agents and devices:", demoCommand(), wireCommand(), unwireCommand(), actorsCommand(), grantCommand(), revokeCommand(), memoryCommand(), approvalsCommand(), keyCommand(), pairCommand(), mcpCommand(), hookCommand(), bearerCommand())
	addSection(root, "Bots:", botCommand(), secretCommand(), terminalCommand())
	addSection(root, "The daemon:", serveCommand(), workerCommand(), submitCommand(), jobsCommand(), showCommand(), watchCommand(), cancelCommand(), tokenCommand(), consoleCommand())
	addSection(root, "Set-up:", doctorCommand(), probeCommand(), policyCommand(), runtimeCommand(), versionCommand())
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
