package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

func botSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "snapshot NAME", Short: "Save a stopped bot's declaration, files and memory, without secrets", Args: cobra.ExactArgs(1),
		Example: "  sequester bot snapshot helper --out helper.tar.gz",
	}
	file := cmd.Flags().String("out", "", "write this new `FILE` (default: NAME-DATE-TIME.tar.gz)")
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.BotSnapshot, error) {
		return orchestrator.SnapshotBot(ctx, args[0], *file, printWaiting)
	}, printSnapshot)
}

func printSnapshot(s *orchestrator.BotSnapshot) error {
	lines := []string{fmt.Sprintf("Saved %s to %s: its declaration, %d paths of %.1f MB, and %d bytes of memory.", s.Bot, s.File, s.Entries, float64(s.Bytes)/1e6, s.Memory)}
	if s.Rebuildable.Count > 0 {
		lines = append(lines, fmt.Sprintf("The host makes %d more paths again by itself.", s.Rebuildable.Count))
	}
	return printLines(appendNotes(lines, "Left out, and missing after a restore:", s.LeftOut)...)
}

func botRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Restore a snapshot, and overwrite nothing", Args: cobra.ExactArgs(1),
		Long: `Restore a bot's files and memory. If the bot has anything that differs, nothing is
restored. The snapshot's declaration has no effect until you have read and renamed it.`,
		Example: "  sequester bot restore helper.tar.gz\n  sequester bot restore helper.tar.gz --name helper2",
	}
	name := cmd.Flags().String("name", "", "restore it under this `NAME`")
	return answers(cmd, func(ctx context.Context, args []string) (*orchestrator.BotRestore, error) {
		return orchestrator.RestoreBot(ctx, args[0], *name, printWaiting)
	}, printRestore)
}

func printRestore(r *orchestrator.BotRestore) error {
	if r.Conflicts.Count > 0 {
		return printLines(appendNotes(nil, "Conflicts in "+r.Folder+":", r.Conflicts)...)
	}
	lines := []string{fmt.Sprintf("Restored %s as of %s: %d paths in %s, and %d bytes in the memory %[1]s.",
		r.Bot, localTime(r.Taken), r.Entries, r.Folder, r.Memory)}
	lines = appendNotes(lines, "Old paths were rewritten in:", r.Rewritten)
	lines = appendNotes(lines, "Old paths are left in:", r.OldPaths)
	return printLines(append(lines, stepsAfterRestore(r)...)...)
}

func stepsAfterRestore(r *orchestrator.BotRestore) (lines []string) {
	if p := r.Proposal; p != nil {
		heading := "Its declaration has no effect yet."
		if r.Declared {
			heading = "Your declaration stays. The snapshot's differs, and is in " + p.File + "."
		}
		if p.Problem != "" {
			lines = append(lines, "", heading+" It must be mended:", "  "+p.Problem)
		} else {
			lines = append(append(lines, "", heading+" It gives the bot:"), p.Gives...)
		}
	}
	lines = append(lines, "", "Next:")
	if !r.Declared {
		proposed := safetext.ShellWord(r.Proposal.File)
		lines = append(lines, "  read "+proposed+", and if you trust it:", "  mv "+proposed+" "+safetext.ShellWord(r.Declaration))
	}
	for _, name := range r.Secrets {
		lines = append(lines, fmt.Sprintf("  sequester secret add %s --bot %s", name, r.Bot))
	}
	return append(lines, "  sequester bot provision "+r.Bot)
}

func appendNotes(lines []string, heading string, notes orchestrator.BotNotes) []string {
	if notes.Count == 0 {
		return lines
	}
	lines = append(lines, heading)
	for _, note := range notes.First {
		lines = append(lines, "  "+note.Path+": "+note.Why)
	}
	if more := notes.Count - len(notes.First); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return lines
}
