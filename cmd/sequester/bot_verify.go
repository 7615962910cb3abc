package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
	"github.com/sequester/sequester/probes"
)

func botVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify NAME", Short: "Probe a bot's boundary from inside, and record the results", Args: cobra.ExactArgs(1),
		Long: `Verify starts a fresh sandbox with the bot's boundary and door, and probes in it what the
declaration claims. The same probes run at each start. The bot may be running.

PASS and FAIL are proven. VACUOUS proved nothing, and GAP is a known hole.
It exits 1 unless the bot would be admitted.`,
		Example: "  sequester bot verify helper",
	}
	format := addFormatFlag[orchestrator.BotProof](cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		proof, err := orchestrator.VerifyBot(cmd.Context(), args[0], printWaiting)
		if err != nil {
			return err
		}
		if err := format.print(proof, printBotProof); err != nil || proof.Admitted {
			return err
		}
		printError(proof.Err())
		return exitNo
	}
	return cmd
}

func printBotProof(p *orchestrator.BotProof) error {
	fate := "refused"
	if p.Admitted {
		fate = "admitted"
	}
	return printLines(append(probeLines(p.Probes), "", fmt.Sprintf("%s is %s: %d PASS, %d FAIL, %d VACUOUS, %d GAP (ledger entry %d)",
		p.Bot, fate, p.Count(probes.Pass), p.Count(probes.Fail), p.Count(probes.Vacuous), p.Count(probes.Gap), p.Entry))...)
}
