package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/orchestrator"
)

type attachedNote struct {
	Commit string `json:"commit"`
	// Replaced is the blob of the note that was there.
	Replaced  string `json:"replaced,omitempty"`
	OtherTree bool   `json:"other_tree"`
}

func receiptNoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "note RECEIPT", Short: "Attach a receipt to its commit as a git note", Args: cobra.ExactArgs(1),
		Long: `Attach a receipt to a commit as a git note under ` + orchestrator.NotesRef + `, where
"sequester verify --commit SHA" finds it. A note that it replaces stays in that
ref's history.`,
		Example: "  sequester receipt note /tmp/review/receipt.tlog-proof",
	}
	var options orchestrator.NoteOptions
	cmd.Flags().StringVar(&options.Commit, "commit", "", "attach it to `REV` instead of the reviewed commit, as after a squash")
	addDirFlag(cmd, &options.Dir)
	return answers(cmd, func(ctx context.Context, args []string) (*attachedNote, error) {
		options.Receipt = args[0]
		note, err := orchestrator.AttachNote(ctx, options)
		return ifSound(attachedNote{note.Commit, note.Replaced, note.OtherTree}, err)
	}, func(note *attachedNote) error {
		if note.OtherTree {
			printNote("this commit has other files than were reviewed, so the receipt will not verify for it")
		}
		text := fmt.Appendf(nil, "Attached to commit %s. Git moves notes only when told to:\n\n", note.Commit)
		text = fmt.Appendf(text, "  git push origin %s\n  git fetch origin %[1]s:%[1]s\n", orchestrator.NotesRef)
		if note.Replaced != "" {
			text = fmt.Appendf(text, "\nThe note that was there stays in the ref's history: git cat-file blob %s\n", note.Replaced)
		}
		return printOut(text)
	})
}
