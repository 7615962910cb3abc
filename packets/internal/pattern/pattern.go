// Package pattern matches paths against lists of globs in the style of .gitignore.
package pattern

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sequester/sequester/internal/spell"
)

// Scope says what a pattern means when it matches a folder.
type Scope int

const (
	// Broad patterns also match all that lies in a folder that they match.
	Broad Scope = iota
	// Narrow patterns do so only when they end in "/" or "/**". Otherwise "*.png"
	// would cover whatever a candidate puts in a folder that it names "x.png".
	Narrow
)

// List is a compiled list of patterns. The last one that matches a path decides.
type List []glob

type glob struct {
	forms   []string // for doublestar, each matching whole paths
	negated bool
}

// Compile checks and compiles patterns.
func Compile(patterns []string, scope Scope) (List, error) {
	var list List
	for _, pattern := range patterns {
		body, negated := strings.CutPrefix(pattern, "!")
		body, onlyFolders := strings.CutSuffix(body, "/")
		body, onlyContents := strings.CutSuffix(body, "/**")
		if !onlyContents && !strings.Contains(body, "/") {
			body = "**/" + body
		}
		body = strings.TrimPrefix(body, "/")
		if !wellFormed(body) {
			return nil, fmt.Errorf("%q is not a valid pattern", pattern)
		}
		g := glob{negated: negated}
		if !onlyFolders && !onlyContents {
			g.forms = append(g.forms, body)
		}
		if onlyFolders || onlyContents || scope == Broad {
			g.forms = append(g.forms, body+"/**/*")
		}
		list = append(list, g)
	}
	return list, nil
}

// wellFormed also refuses what could never match, such as "./src".
func wellFormed(body string) bool {
	for name := range strings.SplitSeq(body, "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return doublestar.ValidatePattern(body) && spell.Printable(body)
}

// Match reports whether the list takes in the file at path.
func (l List) Match(path string) bool {
	for _, g := range slices.Backward(l) {
		if slices.ContainsFunc(g.forms, func(form string) bool { return doublestar.MatchUnvalidated(form, path) }) {
			return !g.negated
		}
	}
	return false
}

// Exactly returns the Narrow pattern that matches path and nothing else.
func Exactly(path string) string {
	var b strings.Builder
	b.WriteByte('/')
	for _, c := range []byte(path) {
		if strings.IndexByte(`\*?[]{}`, c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}
