package actor

import (
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// Scope is an area, a colon and a name, in lower case. In a grant or a revocation,
// a * in the name stands for any text.
type Scope string

// Area is the first part of a scope.
type Area string

// The areas.
const (
	Tool        Area = "tool"
	MemoryRead  Area = "memory:read"
	MemoryWrite Area = "memory:write"
	Spend       Area = "spend"
	Model       Area = "model"
)

var areas = []Area{Tool, MemoryRead, MemoryWrite, Spend, Model}

const (
	maxScopeName = 200
	scopeHint    = "a scope is tool:NAME, memory:read:NAMESPACE, memory:write:NAMESPACE, spend:NAME or model:PROVIDER"
)

// Of returns the scope of one name in the area. The name is no pattern.
func (a Area) Of(name string) (Scope, error) { return a.scope(name, "") }

// Matching returns the scope of a name that may hold *.
func (a Area) Matching(pattern string) (Scope, error) { return a.scope(pattern, "*") }

func (a Area) scope(name, wildcard string) (Scope, error) {
	alphabet, limit := wordAlphabet, maxWord
	if a == Tool {
		alphabet, limit = alphabet+":/", maxScopeName
	}
	if !isWord(lower(name), alphabet+wildcard, limit) {
		return "", problem.Input("%.80q cannot follow %s: in a scope", name, a).
			Hint("use up to %d letters, digits and %s", limit, strings.TrimLeft(alphabet+wildcard, "abcdefghijklmnopqrstuvwxyz0123456789"))
	}
	return Scope(string(a) + ":" + lower(name)), nil
}

// ParseScope reads the scope of one call. A name alone is a tool's.
func ParseScope(text string) (Scope, error) {
	text = lower(strings.TrimSpace(text))
	switch area, name := Scope(text).Split(); {
	case area != "":
		return area.Of(name)
	case !strings.Contains(text, ":"):
		return Tool.Of(text)
	}
	return "", problem.Input("%.80q is no scope", text).Hint(scopeHint)
}

// ParsePatterns reads scopes as an owner or a minter writes them. memory:NAMESPACE is
// both reading and writing, and * alone is everything.
func ParsePatterns(texts []string) ([]Scope, error) {
	if len(texts) == 0 {
		return nil, problem.Input("no scope is named").Hint(scopeHint)
	}
	var scopes []Scope
	seen := map[Scope]bool{}
	for _, text := range texts {
		in, name, err := expand(lower(strings.TrimSpace(text)))
		if err != nil {
			return nil, err
		}
		for _, area := range in {
			scope, err := area.Matching(name)
			if err != nil {
				return nil, err
			}
			if !seen[scope] {
				scopes, seen[scope] = append(scopes, scope), true
			}
		}
	}
	return scopes, nil
}

func expand(text string) (in []Area, name string, err error) {
	if area, name := Scope(text).Split(); area != "" {
		return []Area{area}, name, nil
	}
	if name, ok := strings.CutPrefix(text, "memory:"); ok && name != "read" && name != "write" {
		return []Area{MemoryRead, MemoryWrite}, name, nil
	}
	if text == "*" {
		return areas, text, nil
	}
	return nil, "", problem.Input("%.80q is no scope", text).Hint(scopeHint)
}

// Split returns "" for the area if s has none.
func (s Scope) Split() (area Area, name string) {
	for _, area := range areas {
		if rest, ok := strings.CutPrefix(string(s), string(area)); ok && strings.HasPrefix(rest, ":") {
			return area, rest[1:]
		}
	}
	return "", ""
}

// Area returns the first part of s.
func (s Scope) Area() Area {
	area, _ := s.Split()
	return area
}

// IsPattern reports whether s stands for more than one scope.
func (s Scope) IsPattern() bool { return strings.Contains(string(s), "*") }

// Covers reports whether s stands for all that other does. Only a * matches a *.
func (s Scope) Covers(other Scope) bool {
	piece, pattern, starred := strings.Cut(string(s), "*")
	rest, ok := strings.CutPrefix(string(other), piece)
	if !starred {
		return ok && rest == ""
	}
	for ok {
		if piece, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(rest, piece)
		}
		_, rest, ok = strings.Cut(rest, piece)
	}
	return false
}

// Overlaps reports whether some scope is covered by both.
func (s Scope) Overlaps(other Scope) bool {
	if !s.IsPattern() || !other.IsPattern() {
		return s.Covers(other) || other.Covers(s)
	}
	// Between its first and last *, either has room for whatever the other demands.
	ends := func(s Scope) (first, last string) {
		pieces := strings.Split(string(s), "*")
		return pieces[0], pieces[len(pieces)-1]
	}
	first, last := ends(s)
	otherFirst, otherLast := ends(other)
	return (strings.HasPrefix(first, otherFirst) || strings.HasPrefix(otherFirst, first)) &&
		(strings.HasSuffix(last, otherLast) || strings.HasSuffix(otherLast, last))
}
