package tiles

import "context"

// A Source holds the files of a log. It must be safe for concurrent use.
type Source interface {
	// ReadFile returns "checkpoint", "witnessed" or the file at a [Tile.Path].
	// The error for a file that is absent wraps [fs.ErrNotExist].
	ReadFile(ctx context.Context, path string) ([]byte, error)
}
