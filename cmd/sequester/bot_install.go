package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func botInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "install NAME", Short: "Load a bot's services into your systemd, and start them", Args: cobra.ExactArgs(1),
		Long: `Install probes the bot's sandbox, and then starts the daemon, the MCP servers and the
gateway as user units. It refuses where the boundary cannot be enforced, or where the
services would stop at logout.`,
		Example: "  sequester bot install helper",
	}
	stageOnly := cmd.Flags().Bool("stage-only", false, "write the units, but neither enable nor start them")
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.BotInstallation, error) {
		done, err := orchestrator.InstallBot(ctx, args[0], *stageOnly)
		if err != nil {
			return nil, err
		}
		return done, exitNo.unless(*stageOnly || done.Status.Healthy())
	}, func(done *orchestrator.BotInstallation) error {
		if *stageOnly {
			return printUnits("wrote ", done, "Nothing was started; `sequester bot install "+done.Name+"` does that.")
		}
		return cmp.Or(printUnits("wrote ", done, ""), printBotStatus(done.Status))
	})
}

func botUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "uninstall NAME", Short: "Stop a bot's services and remove its units; its work folder stays", Args: cobra.ExactArgs(1),
		Example: "  sequester bot uninstall helper",
	}
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.BotInstallation, error) {
		done, err := orchestrator.UninstallBot(ctx, args[0])
		if err != nil {
			return nil, err
		}
		return done, nil
	}, func(done *orchestrator.BotInstallation) error {
		if len(done.Units) == 0 {
			return printLine(done.Name + " is not installed.")
		}
		return printUnits("removed ", done, "The work folder "+done.WorkFolder+" stays, and so does the daemon's unit.")
	})
}

func printUnits(verb string, done *orchestrator.BotInstallation, last string) error {
	return printLines(append(prefixed(verb, done.Units), last)...)
}
