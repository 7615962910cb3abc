package tiles

import (
	"errors"
	"io/fs"
	"testing"
)

var goodPaths = map[string]Tile{
	"tile/0/000":                  {0, 0, 256},
	"tile/1/x001/x234/067.p/8":    {1, 1234067, 8},
	"tile/entries/x001/000.p/255": {-1, 1000, 255},
	"tile/7/000.p/127":            {7, 0, 127},
}

var badPaths = []string{
	"", "checkpoint", "tile", "tile/0", "tile/0/", "tile/0/0", "tile/00/000", "tile/-1/000", "tile/-2/000", "tile/+0/000", "tile/8/000.p/1",
	"tile/0/x000/001", "tile/0/001/002", "tile/0/x001", "tile/0/000.p/0", "tile/0/000.p/256", "tile/0/000.p/01", "tile/0/000.p/", "tile/0/000.p/-1",
	"/tile/0/000", "tile/0/000/", "tile/0/../../key", "tile/data/000", "tile/7/000", "tile/6/128", "tile/0/x999/x999/x999/x999/x999/x999/999",
}

func TestPaths(t *testing.T) {
	for path, want := range goodPaths {
		if got, err := ParsePath(path); got != want || err != nil || want.Path() != path {
			t.Errorf("%s: %v, %v", path, got, err)
		}
	}
	for _, path := range badPaths {
		if got, err := ParsePath(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q: %v, %v", path, got, err)
		}
	}
}

func FuzzParsePath(f *testing.F) {
	for path := range goodPaths {
		f.Add(path)
	}
	for _, path := range badPaths {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		tile, err := ParsePath(path)
		if err == nil && (!fs.ValidPath(path) || tile.entryAt(tile.Width) >= 1<<63 || tile.entryAt(0)>>tile.shift()/fullWidth != tile.Index) {
			t.Fatalf("%q gives %v", path, tile)
		}
	})
}
