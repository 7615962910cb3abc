package orchestrator

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// heldCheckpoint is a checkpoint that has left the ledger, and where it was found.
type heldCheckpoint struct {
	*receipt.Checkpoint
	path string
}

// knownCheckpoints returns those of the named files, which must all be of the
// trusted log, and the largest one that is left in the state folder.
func knownCheckpoints(ctx context.Context, state home.State, trust *receipt.Trust, named []string) (known []heldCheckpoint, err error) {
	for _, path := range named {
		c, err := readCheckpoint(trust, path)
		if err != nil {
			return nil, problem.Input("--checkpoint %s: %w", path, err).Hint("name a receipt of this ledger, or the file `checkpoint` of an export")
		}
		known = append(known, heldCheckpoint{c, path})
	}

	var largest heldCheckpoint
	for _, path := range leftovers(state) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		// Files of an earlier ledger are here too.
		if c, err := readCheckpoint(trust, path); err == nil && (largest.Checkpoint == nil || c.Size > largest.Size) {
			largest = heldCheckpoint{c, path}
		}
	}
	if largest.Checkpoint != nil {
		known = append(known, largest)
	}
	return known, nil
}

// leftovers lists the files in the state folder that may hold a checkpoint.
func leftovers(state home.State) (paths []string) {
	for parent, name := range map[string]string{
		state.Job(""): journal.ReceiptName, state.Served(): "checkpoint", filepath.Join(string(state), auditsName): "checkpoint",
	} {
		folders, _ := os.ReadDir(parent)
		for _, folder := range folders {
			paths = append(paths, filepath.Join(parent, folder.Name(), name))
		}
	}
	return append(paths, state.Released()...)
}

// noteReleased has knownCheckpoints find c from now on.
func noteReleased(state home.State, c *receipt.Checkpoint) error {
	return state.NoteReleased(c.Origin, c.Size, c.Signed)
}

// readCheckpoint reads a checkpoint, or the one at the end of a receipt or a
// consistency file.
func readCheckpoint(trust *receipt.Trust, path string) (*receipt.Checkpoint, error) {
	data, err := home.ReadUserFile("checkpoint", path, receipt.MaxSize)
	if err != nil {
		return nil, err
	}
	if bytes.Count(data, []byte("\n\n")) > 1 {
		_, data, _ = bytes.Cut(data, []byte("\n\n"))
	}
	return trust.OpenCheckpoint(data)
}
