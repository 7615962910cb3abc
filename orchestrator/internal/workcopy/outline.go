package workcopy

import (
	"crypto/sha256"
	"iter"
	"strings"

	"github.com/sequester/sequester/internal/edit"
)

// folder is the mode of a path that has others below it. No commit lists it.
const folder edit.Mode = "40000"

// An outline holds each path of a tree, folders too.
type outline map[string]*node

type node struct {
	path     string
	mode     edit.Mode
	target   string // of a link
	withheld bool
	edited   bool              // the change put it there
	sum      [sha256.Size]byte // of what the agent got
	masks    masks
}

func (o outline) add(s edit.Source) *node {
	n := &node{path: s.Path, mode: s.Mode, withheld: s.Withheld != ""}
	if s.Mode == edit.Link {
		n.target = string(s.Data)
	}
	o.put(s.Path, n)
	return n
}

// put leaves a file where it finds one above the path.
func (o outline) put(path string, n *node) {
	o[path] = n
	for parent := range above(path) {
		if o[parent] != nil {
			return
		}
		o[parent] = &node{path: parent, mode: folder}
	}
}

func (o outline) mode(path string) edit.Mode {
	if n := o[path]; n != nil {
		return n.mode
	}
	return edit.Absent
}

// above yields the folders that hold a path, nearest first, without the root.
func above(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := strings.LastIndexByte(path, '/'); end > 0 && yield(path[:end]); {
			end = strings.LastIndexByte(path[:end], '/')
		}
	}
}

// covered reports whether a set has the path, or a folder that holds it.
func covered[V any](set map[string]V, path string) bool {
	for parent := range above(path) {
		if _, ok := set[parent]; ok {
			return true
		}
	}
	_, ok := set[path]
	return ok
}
