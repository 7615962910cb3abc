package ledger

import (
	"context"
	"encoding/binary"
	"io/fs"

	"github.com/sequester/sequester/ledger/internal/store"
	"github.com/sequester/sequester/ledger/tiles"
)

const tileHeight = 8

// ReadFile makes a Ledger a [tiles.Source]. It has "checkpoint", and each tile
// and bundle of every size so far. For any other path the error matches
// fs.ErrNotExist. It neither waits for an append nor holds one up.
func (l *Ledger) ReadFile(ctx context.Context, path string) ([]byte, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	state := l.state.Load()
	if path == "checkpoint" {
		return l.checkpointOf(state)
	}
	tile, err := tiles.ParsePath(path)
	if err != nil {
		return nil, err
	}
	level, first := tileHeight*max(tile.Level, 0), tile.Index<<tileHeight
	end := first + uint64(tile.Width)
	if end > state.Size>>level {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	}
	return read(l, func(s *store.Store) (bundle []byte, err error) {
		if tile.Level >= 0 {
			return s.Tree(state).Nodes(level, first, tile.Width)
		}
		err = s.Tree(state).Entries(first, end, func(_ uint64, data []byte) bool {
			bundle = append(binary.BigEndian.AppendUint16(bundle, uint16(len(data))), data...)
			return true
		})
		return bundle, err
	})
}
