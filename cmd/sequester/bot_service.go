package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

// serviceOutput prints lines for as long as anybody reads them. A reader that leaves must
// not kill the process, which has services to stop.
func serviceOutput() func(line string) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return func(line string) { fmt.Fprintln(os.Stdout, safetext.Line(line)) }
}

// failedCheck prints an error that is worth exit status 1.
func failedCheck(err, kind error) error {
	if !errors.Is(err, kind) {
		return err
	}
	printError(err)
	return exitNo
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
		RunE: func(cmd *cobra.Command, args []string) error {
			return failedCheck(orchestrator.RunBotService(cmd.Context(), args[0], args[1], serviceOutput()), orchestrator.ErrServiceCrashed)
		},
	}
}

func botUpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "up NAME...", Short: "Run bots in the foreground, as in a container", Args: cobra.MinimumNArgs(1),
		Long: `Up starts a daemon if none runs, then each bot's MCP servers, then its gateway. What
crashes is started again, after a pause that grows. SIGTERM or Ctrl-C stops them all.`,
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

func botStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status NAME", Short: "Show a bot's services, its ports, and whether the gateway is connected to them", Args: cobra.ExactArgs(1),
		Long: "Status exits with 1 unless every service runs, every port answers, and the bot lacks nothing.",
	}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status, err := orchestrator.InspectBot(cmd.Context(), args[0])
		if err == nil {
			err = printBotStatus(status, *asJSON)
		}
		if err == nil && !status.Healthy() {
			return exitNo
		}
		return err
	}
	return cmd
}

func botRestartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restart NAME [SERVICE]", Short: "Restart a bot, or one of its services", Args: cobra.RangeArgs(1, 2),
		Long: `The gateway is restarted with any MCP server. Restart then waits until it has
connected to that server, and exits with 1 if it does not.`,
	}
	asJSON := addJSONFlag(cmd)
	wait := cmd.Flags().Duration("wait", 2*time.Minute, "give the gateway this `TIME` to connect")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var service string
		if len(args) > 1 {
			if service = args[1]; service == "" {
				return problem.Input("the service's name is empty").Hint("leave it out to restart them all")
			}
		}
		if *wait <= 0 {
			return problem.Input("--wait is %v", *wait).Hint("give a time such as 30s")
		}
		status, err := orchestrator.RestartBot(cmd.Context(), args[0], service, *wait)
		if err != nil {
			return failedCheck(err, orchestrator.ErrNotConnected)
		}
		return printBotStatus(status, *asJSON)
	}
	return cmd
}

func printBotStatus(status *orchestrator.BotStatus, asJSON bool) error {
	if asJSON {
		return printJSON(status)
	}
	rows := [][]string{{"SERVICE", "STATE", "PID", ""}}
	for _, s := range status.Services {
		pid := "-"
		if s.PID != 0 {
			pid = strconv.Itoa(s.PID)
		}
		rows = append(rows, []string{s.Name, string(s.State), pid, s.Detail})
	}
	if len(status.Ports) > 0 {
		rows = append(rows, nil, []string{"PORT", "SERVICE", "ANSWERS", "GATEWAY"})
	}
	for _, p := range status.Ports {
		answers, gateway := "no", "not connected"
		if p.Answers {
			answers = "yes"
		}
		if p.Connections > 0 {
			gateway = fmt.Sprintf("connected (%d)", p.Connections)
		}
		rows = append(rows, []string{strconv.Itoa(int(p.Port)), cmp.Or(p.Service, "-"), answers, gateway})
	}
	rows = append(rows, nil, []string{"Run by: " + cmp.Or(status.Manager, "neither systemd nor `bot up`")})
	if live := status.Sandbox; live != nil && live.Entry != 0 {
		rows = append(rows, []string{fmt.Sprintf("Sandbox: process %d, since %s, proven in entry %d", live.PID, localTime(live.Since), live.Entry)})
	}
	if fault := status.Fault; fault != nil {
		rows = append(rows, []string{"Not ready: " + fault.Detail})
		for _, hint := range fault.Hints {
			rows = append(rows, []string{"  hint: " + hint})
		}
	}
	return printRows(rows)
}
