package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

func ledgerBackupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup DIR", Short: "Copy the ledger and its private key into a new folder", Args: folderArgument,
		Example: "  sequester ledger backup /mnt/backup/ledger-$(date +%F)",
		RunE: func(cmd *cobra.Command, args []string) error {
			size, err := orchestrator.Backup(cmd.Context(), orchestrator.BackupOptions{LedgerOptions: waitAloud, Dir: args[0]})
			if err != nil {
				return err
			}
			return printLines(fmt.Sprintf("Backed up %d entries to %s.", size, args[0]), "It holds the private signing key: keep it secret.")
		},
	}
}

func ledgerRestoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore DIR", Short: "Bring a backup into a state folder that has no ledger", Args: folderArgument,
		Example: "  sequester ledger restore /mnt/backup/ledger-2026-12-01 && sequester ledger catch-up /srv/www/log",
		RunE: func(cmd *cobra.Command, args []string) error {
			size, err := orchestrator.Restore(cmd.Context(), orchestrator.BackupOptions{LedgerOptions: waitAloud, Dir: args[0]})
			if err != nil {
				return err
			}
			return printLines(
				fmt.Sprintf("Restored %d entries. Someone may hold a later checkpoint, so the ledger signs nothing until you run one of:", size),
				"  sequester ledger catch-up EXPORT    with a complete export of the log",
				"  sequester ledger succeed            without one; it begins a new ledger and key")
		},
	}
}

func ledgerCatchUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "catch-up DIR|URL", Short: "Complete a restored ledger from an export, so that it signs again", Args: folderArgument,
		Long: `Append the entries that a restored ledger lacks, and work out its counts from them.
The export must hold everything that the ledger ever signed, or the key will sign a
fork. It is held against the checkpoints in the state folder, each --checkpoint, and
the configured witnesses. If in doubt, use "sequester ledger succeed".`,
		Example: "  sequester ledger catch-up https://example.com/log --checkpoint latest.tlog-proof",
	}
	options := orchestrator.CatchUpOptions{LedgerOptions: waitAloud}
	var choices orchestrator.Choices
	addConfigFlag(cmd, &choices)
	addLogTokenFlag(cmd, &options.Export.TokenFile)
	addCheckpointFlag(cmd, &options.Checkpoints)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Export.Location, options.Config = args[0], choices.Config
		done, err := orchestrator.CatchUp(cmd.Context(), options)
		if err != nil {
			return err
		}
		if done.Unchecked {
			printNote("nothing but the export itself says that it is complete: no receipt, checkpoint or witness was at hand")
			printNote("if anyone may hold a later checkpoint, run `sequester ledger succeed --retire` before any review")
		}
		return printLine(fmt.Sprintf("Caught up from %d entries to %d. The ledger signs again.", done.From, done.To))
	}
	return cmd
}

func ledgerSucceedCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "succeed", Short: "Begin a new ledger and key in the place of this one", Args: cobra.NoArgs,
		Long: `Retire this ledger for good, and begin a new one whose first entry names its last
known checkpoint. Attempts that were made before are then unknown, and each later
receipt says so. It prints the lines for the verifiers' trust files.`,
		Example: "  sequester ledger succeed --checkpoint latest.tlog-proof > ledger.trust",
	}
	options := orchestrator.SucceedOptions{LedgerOptions: waitAloud}
	addCheckpointFlag(cmd, &options.Checkpoints)
	cmd.Flags().StringVar(&options.Key, "key", "", "the old ledger's public key `VKEY`, if its files are lost")
	cmd.Flags().BoolVar(&options.Retire, "retire", false, "end the ledger even though it is sound")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		done, err := orchestrator.Succeed(cmd.Context(), options)
		if err != nil {
			return err
		}
		printNote("a new ledger has begun; what was left of the old one is in " + done.RetiredDir)
		printNote(`give verifiers these lines; if the old key may have been stolen, make the first "distrusted KEY"`)
		return printLines(fmt.Sprintf("retired %s %d", done.OldKey, done.OldSize), "log "+done.NewKey)
	}
	return cmd
}

func addCheckpointFlag(cmd *cobra.Command, paths *[]string) {
	cmd.Flags().StringArrayVar(paths, "checkpoint", nil, "a receipt or checkpoint `FILE` that someone holds; may be repeated")
}

// folderArgument demands one argument, which an unset shell variable cannot be.
func folderArgument(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && args[0] == "" {
		return fmt.Errorf("the argument of %s is empty", cmd.Name())
	}
	return cobra.ExactArgs(1)(cmd, args)
}
