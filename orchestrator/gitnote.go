package orchestrator

import (
	"bytes"
	"cmp"
	"context"

	"github.com/transparency-dev/formats/proof"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/packets"
)

// NotesRef holds receipts as git notes.
const NotesRef = "refs/notes/sequester"

// NoteOptions say which receipt to attach to which commit.
type NoteOptions struct {
	// Receipt is the path of the receipt.
	Receipt string
	// Dir is any folder of the repository; "" is the current one.
	Dir string
	// Commit is a revision; "" is the statement's commit.
	Commit string
}

// AttachedNote is what AttachNote did.
type AttachedNote struct {
	Commit string
	// Replaced is the blob id of another note that the commit had, if any. It stays
	// in the history of NotesRef.
	Replaced string
	// OtherTree means that the commit does not have the reviewed files, so the
	// receipt will not verify for it.
	OtherTree bool
}

// AttachNote makes a receipt, byte for byte, a commit's note under NotesRef. It
// checks the receipt's form and not its signature: a note is trusted by nobody.
func AttachNote(ctx context.Context, options NoteOptions) (AttachedNote, error) {
	data, err := readReceipt(options.Receipt)
	if err != nil {
		return AttachedNote{}, err
	}
	var p proof.TLogProof
	if p.Unmarshal(data) != nil || !bytes.Equal(p.Marshal(), data) || bytes.ContainsRune(data, '\r') {
		return AttachedNote{}, problem.Input("%s is not a receipt, or its line endings or white space were changed", options.Receipt).
			Hint("name the receipt.tlog-proof that `sequester review --out DIR` wrote, copied byte for byte")
	}
	s, err := receipt.ParseStatement(p.ExtraData)
	if err != nil {
		return AttachedNote{}, problem.Input("%s is not a receipt: %w", options.Receipt, err).Hint("copy the original again, byte for byte")
	}
	note, err := packets.WriteNote(ctx, packets.NoteOptions{Dir: options.Dir, Ref: NotesRef, Revision: cmp.Or(options.Commit, s.Commit)}, data)
	if err != nil {
		return AttachedNote{}, err
	}
	return AttachedNote{Commit: note.Commit, Replaced: note.Replaced, OtherTree: note.Tree != s.Tree}, nil
}

// readNotedReceipt returns the note on a revision, unverified, and the commit that it is on.
func readNotedReceipt(ctx context.Context, dir, revision string) (data []byte, commit string, err error) {
	note, err := packets.ReadNote(ctx, packets.NoteOptions{Dir: dir, Ref: NotesRef, Revision: revision}, receipt.MaxSize)
	switch {
	case err != nil:
		return nil, "", err
	case !note.Found:
		return nil, "", notVerified("commit %s has no note under %s", note.Commit, NotesRef).
			Hint("git fetches no notes by itself; run: git fetch origin %s:%[1]s", NotesRef).
			Hint("after a squash or merge, name the reviewed commit with --note REV")
	case note.TooLarge:
		return nil, "", notVerified("the note on commit %s is over %d bytes, which no receipt is", note.Commit, receipt.MaxSize).
			Hint("attach the receipt again: sequester receipt note RECEIPT")
	}
	return note.Data, note.Commit, nil
}
