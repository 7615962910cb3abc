package main

import "github.com/spf13/cobra"

func botCommand() *cobra.Command {
	cmd := group("bot", "Keep an agent online in a sandbox, from one declaration",
		botScaffoldCommand(), botProvisionCommand(), botVerifyCommand(), botUpCommand(), botRenderCommand(), botInstallCommand(),
		botUninstallCommand(), botStatusCommand(), botRestartCommand(), botFleetCommand(), botSnapshotCommand(), botRestoreCommand(),
		botServiceCommand())
	cmd.Long = `A bot is declared in bots/NAME.yaml, in the config folder. It runs in a proven
sandbox, behind the gate and the broker, and its keys and tokens stay outside.`
	cmd.Example = `  sequester bot scaffold helper --telegram-user 123456789
  sequester bot provision helper
  sequester bot up helper`
	return cmd
}
