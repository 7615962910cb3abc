package splice

import (
	"errors"
	"slices"
	"strings"
)

// node is where a value is in the text. An absent value has no length.
type node struct {
	start, end int
	shape      shape
	items      []item
}

type shape int

const (
	whole  shape = iota // a scalar or an alias: it can only be replaced
	flow                // in brackets, with commas
	block               // by indentation
	absent              // the root of a text with nothing but comments
)

// item is a member of a map or a list.
type item struct {
	key   string
	start int // of the key, the dash or else the value
	mark  int // after the colon or the dash
	value *node
	comma int // after the comma that follows, or 0
}

var errBorrowed = errors.New("it is defined elsewhere, through an alias or a merge")

// index returns the place of a key or an index among the items, or -1.
func (n *node) index(step any) int {
	if i, isIndex := step.(int); isIndex {
		if i < len(n.items) {
			return i
		}
		return -1
	}
	return slices.IndexFunc(n.items, func(it item) bool { return it.key == step })
}

// descend returns the nodes from n along p, as far as the text spells them out.
func (n *node) descend(p path) []*node {
	nodes := []*node{n}
	for _, step := range p {
		i := n.index(step)
		if i < 0 {
			break
		}
		n = n.items[i].value
		nodes = append(nodes, n)
	}
	return nodes
}

func replace(text string, start, end int, with string) string {
	return text[:start] + with + text[end:]
}

func insert(text string, at int, what string) string { return replace(text, at, at, what) }

// newline is the text's own line ending.
func newline(text string) string {
	switch at := strings.IndexAny(text, "\r\n"); {
	case at < 0:
		return "\n"
	case strings.HasPrefix(text[at:], "\r\n"):
		return "\r\n"
	default:
		return text[at : at+1]
	}
}

func lineStart(text string, at int) int { return strings.LastIndexAny(text[:at], "\r\n") + 1 }

// lineEnd is before the line's ending.
func lineEnd(text string, at int) int {
	if n := strings.IndexAny(text[at:], "\r\n"); n >= 0 {
		return at + n
	}
	return len(text)
}

// endOfLineBefore is the lineEnd of the line above, or 0 on the first.
func endOfLineBefore(text string, at int) int {
	return len(strings.TrimSuffix(strings.TrimSuffix(text[:lineStart(text, at)], "\n"), "\r"))
}

// indentation is the blank start of the line that holds at.
func indentation(text string, at int) string {
	line := text[lineStart(text, at):at]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func beginsLine(text string, at int) bool {
	return lineStart(text, at)+len(indentation(text, at)) == at
}

// indented continues each line of lines after the first at indent.
func indented(text, lines, indent string) string {
	return strings.ReplaceAll(lines, "\n", newline(text)+indent)
}

// dropLines removes the lines from the one with start to the one with end.
func dropLines(text string, start, end int) string {
	if lineStart(text, start) > 0 {
		return replace(text, endOfLineBefore(text, start), lineEnd(text, end), "")
	}
	return strings.TrimPrefix(strings.TrimPrefix(text[lineEnd(text, end):], "\r"), "\n")
}

// appendLines adds lines to a text, which may lack its last line ending.
func appendLines(text, lines string) string {
	if lineStart(text, len(text)) < len(text) {
		return text + indented(text, "\n"+lines, "")
	}
	return text + indented(text, lines+"\n", "")
}
