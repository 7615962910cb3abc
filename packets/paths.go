package packets

import (
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/packets/internal/pattern"
)

// MatchPaths returns a test of whether a path, as a manifest spells it, is among
// those that the patterns allow. They are written as for Filter.Excuse, but each
// starts at the root, so that "README.md" allows one file.
func MatchPaths(patterns []string) (func(path string) bool, error) {
	var list pattern.List
	for _, p := range patterns {
		sign, scope := "", pattern.Narrow
		body, negated := strings.CutPrefix(p, "!")
		if negated { // An exception reaches into a folder of its name, so that a slip allows less.
			sign, scope = "!", pattern.Broad
		}
		if body != "**" && !strings.HasPrefix(body, "/") {
			body = "/" + body
		}
		compiled, err := pattern.Compile([]string{sign + body}, scope)
		if err != nil {
			return nil, problem.Input("%.200q is not a valid pattern", p).Hint("write paths from the root: go.mod, src/, docs/**/*.md, !src/keys/")
		}
		list = append(list, compiled...)
	}
	return list.Match, nil
}
