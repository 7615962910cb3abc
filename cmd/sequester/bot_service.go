package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

// serviceOutput prints lines for as long as anybody reads them. A reader that leaves must
// not kill the process, which has services to stop.
func serviceOutput() func(line string) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return func(line string) { fmt.Fprintln(os.Stdout, safetext.Line(line)) }
}

func botServiceCommand() *cobra.Command {
	return &cobra.Command{
		Use: "service NAME SERVICE", Short: "Run one service of a bot; this is what its units start", Args: cobra.ExactArgs(2),
		Long: `SERVICE is "gateway", which the daemon runs for as long as this command does, or an
MCP server that runs outside the sandbox. It tells systemd when it is ready.

Exit status:
  0     it was asked to stop, and did
  1     it crashed, or the daemon is away: start it again
  2, 3  it was refused, which no restart cures`,
		Example: "  sequester bot service helper gateway",
		RunE: func(cmd *cobra.Command, args []string) error {
			return noIf(orchestrator.RunBotService(cmd.Context(), args[0], args[1], serviceOutput()), orchestrator.ErrServiceCrashed)
		},
	}
}

func botUpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "up NAME...", Short: "Run bots in the foreground, as in a container", Args: cobra.MinimumNArgs(1),
		Long: `Up starts a daemon if none runs, then each bot's MCP servers, then its gateway. What
crashes is started again, after a pause that grows. SIGTERM or Ctrl-C stops them all.`,
		Example: "  sequester bot up helper scout",
		RunE: func(cmd *cobra.Command, names []string) error {
			switch acted, code, err := orchestrator.ActAsInit(cmd.Context()); {
			case err != nil:
				return err
			case acted:
				return exitCode(code)
			}
			return orchestrator.BotsUp(cmd.Context(), names, serviceOutput())
		},
	}
}
