package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator"
)

func actorsReceiptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "receipt ENTRY --out DIR", Short: "Save the receipt of a decision or a change, and the story behind it", Args: cobra.ExactArgs(1),
		Long: `Save entry-ENTRY.tlog-proof, which proves that the entry is in the ledger and shows no
name or amount, and entry-ENTRY.story.json, which shows those of that one entry.`,
		Example: "  sequester actors receipt 41 --out receipts",
	}
	dir := cmd.Flags().String("out", "", "write into this `DIR`")
	require(cmd, "out")
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.SavedReceipt, error) {
		index, err := decimal("ENTRY", args[0])
		if err != nil {
			return nil, err
		}
		return owner.SaveReceipt(ctx, index, *dir)
	}, func(saved *actor.SavedReceipt) error {
		if !saved.Witnessed {
			noteUnwitnessed()
		}
		if saved.Story == "" {
			printNote("the entry has no story, or that is no longer kept")
			return printLine(saved.Receipt)
		}
		return printLines(saved.Receipt, saved.Story)
	})
}

// entryVerification is what `actors verify --json` prints.
type entryVerification struct {
	verified
	*actor.Proven
}

func actorsVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify RECEIPT --key VKEY", Short: "Check such a receipt offline, and that it commits to its story", Args: cobra.ExactArgs(1),
		Long: `Check that one of the authority's entries is in the ledger of a public key. The genuine
receipt of a denial verifies too. It tells what was decided then, and permits nothing now.`,
		Example: "  sequester actors verify receipts/entry-41.tlog-proof --key ledger.vkey --story receipts/entry-41.story.json",
	}
	var options orchestrator.VerifyEntryOptions
	addKeyFlag(cmd, &options.Key)
	cmd.Flags().StringVar(&options.Story, "story", "", "demand that the entry commits to the story in this `FILE`")
	format := addFormatFlag[entryVerification](cmd)

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		options.Receipt = args[0]
		proven, err := orchestrator.VerifyEntry(options)
		switch {
		case errors.Is(err, receipt.ErrNotVerified) && format.json:
			return cmp.Or(printJSON(&entryVerification{verified: notVerified(err)}), error(exitNo))
		case err != nil:
			return noIfTampered(err)
		}
		return format.print(&entryVerification{verified{Verified: true}, proven}, printProven)
	}
	return cmd
}

func printProven(p *entryVerification) error {
	lines := []string{fmt.Sprintf("Verified: entry %d in a log of %d, made at %s", p.Entry, p.TreeSize, p.Time.Format(time.RFC3339))}
	if len(p.Cosigned) > 0 {
		lines = append(lines, "  cosigned by "+describeCosigned(p.Cosigned))
	}
	switch story := p.Story; {
	case story == nil:
		for line := range strings.Lines(p.Text) {
			lines = append(lines, "  "+strings.TrimSuffix(line, "\n"))
		}
	case story.Actor == "":
		lines = append(lines, "  "+tellStory(*story))
	default:
		lines = append(lines, "  "+story.Actor+": "+tellStory(*story))
	}
	return printLines(lines...)
}
