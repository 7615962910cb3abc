package openclaw

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/internal/problem"
)

const (
	includeKey = "$include"
	// maxIncludes is OpenClaw's own limit on their depth.
	maxIncludes = 10
)

// userConfig is openclaw.json with the files that it includes. OpenClaw lays those over
// one another in order, and the including table's own keys over them all.
type userConfig struct {
	editor *wiring.Editor
	root   *wiring.File
	// err is the first include that could not be followed.
	err error
}

// place is where one file has a setting, or would have it.
type place struct {
	*wiring.File
	at document.Path
}

func (p place) value() any { return p.Get(p.at...) }

// places returns all that have a say in a setting. The last prevails, and is the one to edit.
func (c *userConfig) places(at ...string) []place { return c.follow(place{c.root, nil}, at, 0) }

func (c *userConfig) follow(from place, rest document.Path, depth int) (places []place) {
	table, _ := from.value().(document.Table)
	names, several := table[includeKey].(document.List)
	if name, one := table[includeKey].(string); one {
		names = document.List{name}
	}
	for _, name := range names {
		path, _ := name.(string)
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(from.Path), path)
		}
		if _, err := os.Stat(path); err != nil || depth == maxIncludes {
			c.err = problem.Input("%s includes %s, which is missing or nested too deeply", from.Path, path).
				Hint("correct it and run this again; no file was changed")
		}
		if c.err != nil {
			break
		}
		places = append(places, c.follow(place{c.editor.Open(path, splice.JSON5), nil}, rest, depth+1)...)
	}
	// A section with a file of its own is edited there, as OpenClaw does. It could no
	// longer save a section that had keys beside its include.
	delegated := len(places) > 0 && len(table) == 1 && !several && len(from.at) > 0
	switch {
	case delegated && c.owns(places[len(places)-1].Path):
		return places
	case len(rest) == 0:
		return append(places, from)
	}
	return append(places, c.follow(place{from.File, from.at.Child(rest[0])}, rest[1:], depth)...)
}

// owns is false for a file outside the config's folder, which other configs may share.
func (c *userConfig) owns(path string) bool {
	relative, err := filepath.Rel(filepath.Dir(c.root.Path), path)
	return err == nil && filepath.IsLocal(relative)
}

func (c *userConfig) last(at ...string) place {
	places := c.places(at...)
	return places[len(places)-1]
}

// get returns the value that prevails, or nil.
func (c *userConfig) get(at ...string) any {
	for _, p := range slices.Backward(c.places(at...)) {
		if value := p.value(); value != nil {
			return value
		}
	}
	return nil
}

func (c *userConfig) text(at ...string) string {
	text, _ := c.get(at...).(string)
	return text
}

// list joins a list's parts, as OpenClaw does.
func (c *userConfig) list(at ...string) (items document.List) {
	for _, p := range c.places(at...) {
		part, _ := p.value().(document.List)
		items = append(items, part...)
	}
	return items
}

func (c *userConfig) set(value any, at ...string) {
	p := c.last(at...)
	p.Set(value, p.at...)
}

func (c *userConfig) include(item string, at ...string) {
	p := c.last(at...)
	p.Include(wiring.Item{Value: item}, p.at...)
}
