package tiles

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sequester/sequester/ledger/internal/remote"
)

// maxCached bounds the full tiles that a tree remembers, at 8 KiB each.
const maxCached = 64

// tree authenticates the tiles of one root. The partial tiles, at most one on
// each level, are the tree's edge: together they give the root. Every other tile
// is full, and its own root is a hash in the tile above it.
type tree struct {
	source Source
	size   uint64
	root   tlog.Hash

	edgeMu sync.Mutex
	edge   map[Tile][]byte // nil until it is checked

	cacheMu sync.Mutex
	cache   map[Tile][]byte
}

// readOrCut reads a tile. A log may drop a partial one once it has the full one.
func readOrCut(ctx context.Context, source Source, tile Tile) ([]byte, error) {
	data, err := source.ReadFile(ctx, tile.Path())
	if errors.Is(err, fs.ErrNotExist) && tile.Width < fullWidth {
		data, err = source.ReadFile(ctx, Tile{tile.Level, tile.Index, fullWidth}.Path())
		data = narrow(data, tile)
	}
	return data, err
}

// fetch returns a tile or bundle as the source has it, unchecked.
func (t *tree) fetch(ctx context.Context, tile Tile) ([]byte, error) {
	data, err := readOrCut(ctx, t.source, tile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, corrupt(tile.entryAt(0), "%s is missing", tile.Path())
	case errors.Is(err, remote.ErrTooLarge):
		return nil, corrupt(tile.entryAt(0), "%s is too long", tile.Path())
	case err != nil:
		return nil, err
	case tile.Level != entriesLevel && len(data) != tile.Width*hashSize:
		return nil, corrupt(tile.entryAt(0), "%s has %d bytes, not %d", tile.Path(), len(data), tile.Width*hashSize)
	}
	return data, nil
}

// hashes returns the authenticated content of a tile that tileAt gave for this size.
func (t *tree) hashes(ctx context.Context, tile Tile) ([]byte, error) {
	if tile.Width < fullWidth {
		edge, err := t.checkedEdge(ctx)
		return edge[tile], err
	}
	t.cacheMu.Lock()
	data, ok := t.cache[tile]
	t.cacheMu.Unlock()
	if ok {
		return data, nil
	}

	parent, err := t.hashes(ctx, tileAt(t.size, tile.Level+1, tile.Index/fullWidth))
	if err != nil {
		return nil, err
	}
	if data, err = t.fetch(ctx, tile); err != nil {
		return nil, err
	}
	if !hasRoot(data, hashAt(parent, int(tile.Index%fullWidth))) {
		return nil, corrupt(tile.entryAt(0), "%s was changed", tile.Path())
	}

	t.cacheMu.Lock()
	defer t.cacheMu.Unlock()
	if t.cache == nil || len(t.cache) >= maxCached {
		t.cache = map[Tile][]byte{}
	}
	t.cache[tile] = data
	return data, nil
}

// edgeOf returns the partial tiles of hashes in a tree, lowest first.
func edgeOf(size uint64) []Tile {
	var edge []Tile
	for level, hashes := 0, size; hashes > 0; level, hashes = level+1, hashes/fullWidth {
		if tile := tileAt(size, level, hashes/fullWidth); tile.Width > 0 {
			edge = append(edge, tile)
		}
	}
	return edge
}

func (t *tree) checkedEdge(ctx context.Context) (map[Tile][]byte, error) {
	t.edgeMu.Lock()
	defer t.edgeMu.Unlock()
	if t.edge != nil {
		return t.edge, nil
	}
	edge := map[Tile][]byte{}
	for _, tile := range edgeOf(t.size) {
		data, err := t.fetch(ctx, tile)
		if err != nil {
			return nil, err
		}
		edge[tile] = data
	}
	root, err := tlog.TreeHash(int64(t.size), t.hashesFrom(func(tile Tile) ([]byte, error) { return edge[tile], nil }))
	if err != nil {
		return nil, err
	}
	if root != t.root {
		return nil, t.blame(ctx, edge)
	}
	t.edge = edge
	return edge, nil
}

// blame explains an edge that does not give the root, by finding a hash in it
// that disagrees with what lies under it.
func (t *tree) blame(ctx context.Context, edge map[Tile][]byte) error {
	for _, tile := range edgeOf(t.size) {
		if i, found := t.firstStray(ctx, tile, edge[tile]); found {
			return corrupt(tile.entryAt(i), "%s was changed", tile.Path())
		}
	}
	return corrupt(0, "its tiles do not give the signed root")
}

func (t *tree) firstStray(ctx context.Context, tile Tile, hashes []byte) (i int, found bool) {
	if tile.Level == 0 {
		bundle, err := t.fetch(ctx, Tile{entriesLevel, tile.Index, tile.Width})
		entries, _ := matchEntries(bundle, hashes)
		return len(entries), err == nil && len(entries) < tile.Width
	}
	for i := range tile.Width {
		child, err := t.fetch(ctx, Tile{tile.Level - 1, tile.Index*fullWidth + uint64(i), fullWidth})
		if err != nil || !hasRoot(child, hashAt(hashes, i)) {
			return i, err == nil
		}
	}
	return 0, false
}

// hashReader gives package tlog the authenticated hashes of the tree.
func (t *tree) hashReader(ctx context.Context) tlog.HashReader {
	return t.hashesFrom(func(tile Tile) ([]byte, error) { return t.hashes(ctx, tile) })
}

func (t *tree) hashesFrom(read func(Tile) ([]byte, error)) tlog.HashReader {
	return tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		hashes := make([]tlog.Hash, len(indexes))
		for i, index := range indexes {
			at := tlog.TileForIndex(height, index)
			data, err := read(tileAt(t.size, at.L, uint64(at.N)))
			if err != nil {
				return nil, err
			}
			if hashes[i], err = tlog.HashFromTile(at, data, index); err != nil {
				return nil, err
			}
		}
		return hashes, nil
	})
}

func hashAt(tile []byte, i int) tlog.Hash { return tlog.Hash(tile[i*hashSize:]) }

// hasRoot reports whether the hashes of a full tile give root.
func hasRoot(tile []byte, root tlog.Hash) bool {
	// Package tlog yields only hashes below a tile's top, so this is posed as the
	// left half of a tile that is one level taller.
	got, err := tlog.HashFromTile(tlog.Tile{H: height + 1, W: fullWidth}, tile, tlog.StoredHashIndex(height, 0))
	return err == nil && got == root
}
