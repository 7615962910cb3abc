package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

// copied is the number of entries in a backup.
type copied struct {
	Size uint64 `json:"size"`
}

func ledgerBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup DIR", Short: "Copy the ledger and its private key into a new folder", Args: cobra.ExactArgs(1),
		Example: "  sequester ledger backup /mnt/backup/ledger-$(date +%F)",
	}
	options := orchestrator.BackupOptions{LedgerOptions: waitAloud}
	return answers(cmd, func(ctx context.Context, args []string) (*copied, error) {
		options.Dir = args[0]
		size, err := orchestrator.Backup(ctx, options)
		return ifSound(copied{size}, err)
	}, func(c *copied) error {
		return printLines(fmt.Sprintf("Backed up %d entries to %s.", c.Size, options.Dir), "It holds the private signing key: keep it secret.")
	})
}

func ledgerRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore DIR", Short: "Bring a backup into a state folder that has no ledger", Args: cobra.ExactArgs(1),
		Example: "  sequester ledger restore /mnt/backup/ledger-2026-12-01 && sequester ledger catch-up /srv/www/log",
	}
	return answers(cmd, func(ctx context.Context, args []string) (*copied, error) {
		size, err := orchestrator.Restore(ctx, orchestrator.BackupOptions{LedgerOptions: waitAloud, Dir: args[0]})
		return ifSound(copied{size}, err)
	}, func(c *copied) error {
		return printLines(
			fmt.Sprintf("Restored %d entries. Someone may hold a later checkpoint, so the ledger signs nothing until you run one of:", c.Size),
			"  sequester ledger catch-up EXPORT    with a complete export of the log",
			"  sequester ledger succeed            without one; it begins a new ledger and key")
	})
}

type caughtUp struct {
	OldSize uint64 `json:"old_size"`
	Size    uint64 `json:"size"`
	// Unchecked is true if nothing but the export itself says that it is complete.
	Unchecked bool `json:"unchecked"`
}

func ledgerCatchUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "catch-up DIR|URL", Short: "Complete a restored ledger from an export, so that it signs again", Args: cobra.ExactArgs(1),
		Long: `Append the entries that a restored ledger lacks, and work out its counts from them.
The export must hold everything that the ledger ever signed, or the key will sign a
fork. It is held against the checkpoints in the state folder, each --checkpoint, and
the configured witnesses. If in doubt, use "sequester ledger succeed".`,
		Example: "  sequester ledger catch-up https://example.com/log --checkpoint latest.tlog-proof",
	}
	options := orchestrator.CatchUpOptions{LedgerOptions: waitAloud}
	addConfigFlag(cmd, &options.Config)
	addLogTokenFlag(cmd, &options.Export.TokenFile)
	addCheckpointFlag(cmd, &options.Checkpoints)
	return answers(cmd, func(ctx context.Context, args []string) (*caughtUp, error) {
		options.Export.Location = args[0]
		done, err := orchestrator.CatchUp(ctx, options)
		if err != nil {
			return nil, err
		}
		if done.Unchecked {
			printNote("nothing but the export itself says that it is complete: no receipt, checkpoint or witness was at hand")
			printNote("if anyone may hold a later checkpoint, run `sequester ledger succeed --retire` before any review")
		}
		return &caughtUp{done.From, done.To, done.Unchecked}, nil
	}, func(done *caughtUp) error {
		return printLine(fmt.Sprintf("Caught up from %d entries to %d. The ledger signs again.", done.OldSize, done.Size))
	})
}

type succession struct {
	Key       string `json:"key"`
	OldKey    string `json:"old_key"`
	OldSize   uint64 `json:"old_size"`
	OldFolder string `json:"old_folder"`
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
	return answers(cmd, func(ctx context.Context, _ []string) (*succession, error) {
		done, err := orchestrator.Succeed(ctx, options)
		if err != nil {
			return nil, err
		}
		return &succession{done.NewKey, done.OldKey, done.OldSize, done.RetiredDir}, nil
	}, func(done *succession) error {
		printNote("a new ledger has begun; what was left of the old one is in " + done.OldFolder)
		printNote(`give verifiers these lines; if the old key may have been stolen, make the first "distrusted KEY"`)
		return printLines(fmt.Sprintf("retired %s %d", done.OldKey, done.OldSize), "log "+done.Key)
	})
}

func addCheckpointFlag(cmd *cobra.Command, paths *[]string) {
	cmd.Flags().StringArrayVar(paths, "checkpoint", nil, "a receipt or checkpoint `FILE` that someone holds; may be repeated")
}
