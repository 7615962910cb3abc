package tiles

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

const (
	height    = 8           // levels of the tree that one tile spans
	fullWidth = 1 << height // hashes in a full tile, and entries in a full bundle
	hashSize  = 32

	entriesLevel = -1
	// maxLevel is the highest level on which a tree of fewer than 2^63 entries has a hash.
	maxLevel = 7
)

// The two files of a log that change.
const (
	checkpointFile = "checkpoint"
	witnessedFile  = "witnessed"
)

// A Tile names a run of hashes or a bundle of entries.
type Tile struct {
	// Level is -1 for a bundle of entries, 0 for their hashes, and n+1 for the
	// hashes of the full tiles of level n.
	Level int
	// Index counts the tiles of a level from the left.
	Index uint64
	// Width is the number of hashes or entries: 256, or from 1 to 255 in a partial tile.
	Width int
}

// Path returns the tile's path under the prefix of its log.
func (t Tile) Path() string {
	level := "entries"
	if t.Level != entriesLevel {
		level = strconv.Itoa(t.Level)
	}
	index := fmt.Sprintf("%03d", t.Index%1000)
	for n := t.Index / 1000; n > 0; n /= 1000 {
		index = fmt.Sprintf("x%03d/%s", n%1000, index)
	}
	path := "tile/" + level + "/" + index
	if t.Width != fullWidth {
		path += ".p/" + strconv.Itoa(t.Width)
	}
	return path
}

// ParsePath is the inverse of [Tile.Path], and accepts no second spelling. It
// refuses a tile that lies beyond entry 2^63, so that positions computed from
// the result cannot overflow. Its error wraps [fs.ErrNotExist].
func ParsePath(path string) (Tile, error) {
	t, ok := parsePath(path)
	if !ok || !t.possible() || t.Path() != path {
		return Tile{}, fmt.Errorf("%.80q is not the path of a tile: %w", path, fs.ErrNotExist)
	}
	return t, nil
}

// parsePath is lenient: its caller compares the result's spelling with path.
func parsePath(path string) (t Tile, ok bool) {
	rest, ok := strings.CutPrefix(path, "tile/")
	if !ok || len(rest) > 64 {
		return Tile{}, false
	}
	level, rest, _ := strings.Cut(rest, "/")
	index, width, partial := strings.Cut(rest, ".p/")

	var err error
	t = Tile{Level: entriesLevel, Width: fullWidth}
	if level != "entries" {
		if t.Level, err = strconv.Atoi(level); err != nil {
			return Tile{}, false
		}
	}
	if partial {
		if t.Width, err = strconv.Atoi(width); err != nil {
			return Tile{}, false
		}
	}
	digits := strings.ReplaceAll(strings.ReplaceAll(index, "x", ""), "/", "")
	t.Index, err = strconv.ParseUint(digits, 10, 55)
	return t, err == nil
}

// possible reports whether a tree of fewer than 2^63 entries can hold t.
func (t Tile) possible() bool {
	if t.Level < entriesLevel || t.Level > maxLevel || t.Width < 1 || t.Width > fullWidth {
		return false
	}
	return t.Width <= tileAt(1<<63-1, t.Level, t.Index).Width
}

// tileAt returns a tile as wide as a tree of the given size has it. The width
// is 0 if the tree does not reach the tile.
func tileAt(size uint64, level int, index uint64) Tile {
	t := Tile{Level: level, Index: index}
	switch hashes := size >> t.shift(); {
	case index < hashes/fullWidth:
		t.Width = fullWidth
	case index == hashes/fullWidth:
		t.Width = int(hashes % fullWidth)
	}
	return t
}

// shift is the base 2 logarithm of the number of entries under one of t's items.
func (t Tile) shift() int { return height * max(t.Level, 0) }

// entryAt returns the index of the first entry under the i-th item of t.
func (t Tile) entryAt(i int) uint64 { return (t.Index*fullWidth + uint64(i)) << t.shift() }
