package tiles

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/internal/remote"
	"github.com/sequester/sequester/ledger/receipt"
)

var (
	// ErrCorrupt means that a tile or bundle is missing, or is not what the log's
	// own checkpoint commits to. The error's text names the first entry affected.
	ErrCorrupt = errors.New("the log does not match its signed checkpoint")
	// ErrConflict means that the log does not continue another checkpoint: it is a
	// fork of that tree, or shorter.
	ErrConflict = errors.New("the log conflicts with another checkpoint")
)

// maxSize keeps the arithmetic of package tlog, which is in int64, from overflowing.
const maxSize = 1 << 60

// A Reader is a log as of one signed checkpoint. It is safe for concurrent use.
type Reader struct {
	trust      *receipt.Trust
	checkpoint *receipt.Checkpoint
	tree       *tree

	witnessed    []byte
	witnessedErr error
}

// NewReader reads the checkpoint of a log and checks its signatures, but does not
// demand the quorum. The error for a bad one wraps [receipt.ErrNotVerified].
func NewReader(ctx context.Context, source Source, trust *receipt.Trust) (*Reader, error) {
	r := &Reader{trust: trust, witnessedErr: fs.ErrNotExist}
	if len(trust.Witnesses()) > 0 {
		// Read later, it could be ahead of the checkpoint of a log that grows.
		r.witnessed, r.witnessedErr = source.ReadFile(ctx, witnessedFile)
	}
	signed, err := source.ReadFile(ctx, checkpointFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, problem.Input("there is no log here: %w", err).
			Hint(`name the folder or URL that holds the file "checkpoint"; "sequester ledger export" writes one`)
	case errors.Is(err, remote.ErrTooLarge):
		return nil, fmt.Errorf("%w: %w", receipt.ErrNotVerified, err)
	case err != nil:
		return nil, err
	}
	if r.checkpoint, err = trust.OpenCheckpoint(signed); err != nil {
		return nil, err
	}
	if r.checkpoint.Size > maxSize {
		return nil, corrupt(0, "no log has %d entries", r.checkpoint.Size)
	}
	r.tree = &tree{source: source, size: r.checkpoint.Size, root: r.checkpoint.Root}
	return r, nil
}

// Checkpoint returns the checkpoint that everything read is checked against.
func (r *Reader) Checkpoint() *receipt.Checkpoint { return r.checkpoint }

// Witnessed returns the checkpoint if it meets the quorum, else the file
// "witnessed" if that does and the log extends it, else nil. If that file is a
// signed fork of the log, the error wraps [ErrConflict].
func (r *Reader) Witnessed(ctx context.Context) (*receipt.Checkpoint, error) {
	if r.checkpoint.Witnessed {
		return r.checkpoint, nil
	}
	if errors.Is(r.witnessedErr, fs.ErrNotExist) {
		return nil, nil
	}
	if r.witnessedErr != nil {
		return nil, r.witnessedErr
	}
	older, err := r.trust.OpenCheckpoint(r.witnessed)
	// A cache may serve the two files at different ages, so a longer one proves nothing.
	if err != nil || !older.Witnessed || older.Origin != r.checkpoint.Origin || older.Size > r.checkpoint.Size {
		return nil, nil //nolint:nilerr // A file that does not verify is as good as none.
	}
	if err := r.Extends(ctx, older); err != nil {
		return nil, fmt.Errorf("the file %q: %w", witnessedFile, err)
	}
	return older, nil
}

// Extends checks that the log begins with the tree of old, which the caller has
// verified. If it is shorter or a fork, the error wraps [ErrConflict].
func (r *Reader) Extends(ctx context.Context, old *receipt.Checkpoint) error {
	now := r.checkpoint
	switch {
	case old.Origin != now.Origin:
		return fmt.Errorf("the log is %q, and the other checkpoint is of %q", now.Origin, old.Origin)
	case old.Size > now.Size:
		return fmt.Errorf("%w: it has %d entries, and that checkpoint has %d", ErrConflict, now.Size, old.Size)
	}
	root := tlog.Hash(now.Root)
	if old.Size < now.Size {
		var err error
		if root, err = tlog.TreeHash(int64(old.Size), r.tree.hashReader(ctx)); err != nil {
			return err
		}
	}
	if root != old.Root {
		return fmt.Errorf("%w: its first %d entries are not the ones that were signed", ErrConflict, old.Size)
	}
	return nil
}

// Inclusion proves that an entry is in the tree of the log's first size entries.
func (r *Reader) Inclusion(ctx context.Context, index, size uint64) ([][32]byte, error) {
	if index >= size || size > r.checkpoint.Size {
		return nil, fmt.Errorf("a log of %d entries has no entry %d at size %d", r.checkpoint.Size, index, size)
	}
	return plain(tlog.ProveRecord(int64(size), int64(index), r.tree.hashReader(ctx)))
}

// Consistency proves that the log extends the tree of its first old entries.
func (r *Reader) Consistency(ctx context.Context, old uint64) ([][32]byte, error) {
	switch size := r.checkpoint.Size; {
	case old > size:
		return nil, fmt.Errorf("a log of %d entries does not extend one of %d", size, old)
	case old == 0 || old == size:
		return nil, nil
	default:
		return plain(tlog.ProveTree(int64(size), int64(old), r.tree.hashReader(ctx)))
	}
}

func plain(proof []tlog.Hash, err error) ([][32]byte, error) {
	var hashes [][32]byte
	for _, hash := range proof {
		hashes = append(hashes, hash)
	}
	return hashes, err
}

func corrupt(firstEntry uint64, format string, args ...any) error {
	return fmt.Errorf("%w at entry %d: %s", ErrCorrupt, firstEntry, fmt.Sprintf(format, args...))
}
