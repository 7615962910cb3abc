package main

import (
	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func botInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "install NAME", Short: "Load a bot's services into your systemd, and start them", Args: cobra.ExactArgs(1),
		Long: `Install probes the bot's sandbox, and then starts the daemon, the MCP servers and the
gateway as user units. It refuses where the boundary cannot be enforced, or where the
services would stop at logout.`,
	}
	asJSON := addJSONFlag(cmd)
	stageOnly := cmd.Flags().Bool("stage-only", false, "write the units, but neither enable nor start them")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		done, err := orchestrator.InstallBot(cmd.Context(), args[0], *stageOnly)
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(done)
		case *stageOnly:
			err = printUnits("wrote ", done, "Nothing was started; `sequester bot install "+done.Name+"` does that.")
		default:
			if err = printUnits("wrote ", done, ""); err == nil {
				err = printBotStatus(done.Status, false)
			}
		}
		if err == nil && !*stageOnly && !done.Status.Healthy() {
			return exitNo
		}
		return err
	}
	return cmd
}

func botUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "uninstall NAME", Short: "Stop a bot's services and remove its units; its work folder stays", Args: cobra.ExactArgs(1)}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		done, err := orchestrator.UninstallBot(cmd.Context(), args[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(done)
		case len(done.Units) == 0:
			return printLine(done.Name + " is not installed.")
		}
		return printUnits("removed ", done, "The work folder "+done.WorkFolder+" stays, and so does the daemon's unit.")
	}
	return cmd
}

func printUnits(verb string, done *orchestrator.BotInstallation, last string) error {
	var lines []string
	for _, path := range done.Units {
		lines = append(lines, verb+path)
	}
	return printLines(append(lines, last)...)
}
