// Command sequester reviews a change in a proven sandbox and gives a receipt
// that anyone can verify.
package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator"
)

func main() {
	orchestrator.ServeSandbox()
	os.Exit(int(run(untilSignal(), os.Args[1:])))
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

func run(ctx context.Context, args []string) exitCode {
	started := false
	root := rootCommand()
	root.SetArgs(args)
	if cmd, _, err := root.Find(args); err == nil {
		refuseRepeatedFlags(cmd)
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), refuseEmpty(cmd, args)); err != nil {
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
