package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Log returns the daemon's ledger.
func (c *Client) Log() tiles.Source { return servedLog{c} }

type servedLog struct{ *Client }

func (l servedLog) ReadFile(ctx context.Context, path string) ([]byte, error) {
	const hashBytes, maxEntryBytes = 32, 2 + math.MaxUint16
	limit := receipt.MaxSize
	if path != "checkpoint" && path != "witnessed" {
		tile, err := tiles.ParsePath(path)
		if err != nil {
			return nil, err
		}
		if limit = tile.Width * hashBytes; tile.Level < 0 {
			limit = tile.Width * maxEntryBytes
		}
	}
	data, err := l.Get(ctx, "/log/"+path, int64(limit))
	if errors.Is(err, wire.ErrNotFound) {
		return nil, fmt.Errorf("%s/log/%s: %w", l, path, fs.ErrNotExist)
	}
	return data, err
}
