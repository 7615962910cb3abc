package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func botStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status NAME", Short: "Show a bot's services, its ports, and whether the gateway is connected to them", Args: cobra.ExactArgs(1),
		Long:    "Status exits with 1 unless every service runs, every port answers, and the bot lacks nothing.",
		Example: "  sequester bot status helper",
	}
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.BotStatus, error) {
		status, err := orchestrator.InspectBot(ctx, args[0])
		if err != nil {
			return nil, err
		}
		return status, exitNo.unless(status.Healthy())
	}, printBotStatus)
}

func botRestartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restart NAME [SERVICE]", Short: "Restart a bot, or one of its services", Args: cobra.RangeArgs(1, 2),
		Long: `The gateway is restarted with any MCP server. Restart then waits until it has
connected to that server, and exits with 1 if it does not.`,
		Example: "  sequester bot restart helper calendar",
	}
	timeout := 2 * time.Minute
	addDurationFlag(cmd, &timeout, "timeout", "give the gateway this `DURATION` to connect")
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.BotStatus, error) {
		status, err := orchestrator.RestartBot(ctx, args[0], optional(args, 1), timeout)
		if err != nil {
			return nil, noIf(err, orchestrator.ErrNotConnected)
		}
		return status, nil
	}, printBotStatus)
}

func printBotStatus(status *orchestrator.BotStatus) error {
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
		gateway := "not connected"
		if p.Connections > 0 {
			gateway = fmt.Sprintf("connected (%d)", p.Connections)
		}
		rows = append(rows, []string{strconv.Itoa(int(p.Port)), cmp.Or(p.Service, "-"), yesOrNo(p.Answers), gateway})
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
