package reach

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/internal/problem"
)

// maxEntries bounds each list and each mapping.
const maxEntries = 1024

// Error is a fault on a line of the YAML. Err is a problem.Input that does not name the line.
type Error struct {
	Line int
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

func at(node *yaml.Node, err error) error { return &Error{node.Line, err} }

func resolved(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	node = resolved(node)
	return node == nil || node.IsZero() || node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}

type pair struct{ key, value *yaml.Node }

func pairs(node *yaml.Node, what string) ([]pair, error) {
	if isNull(node) {
		return nil, nil
	}
	mapping := resolved(node)
	if mapping.Kind != yaml.MappingNode || len(mapping.Content) > 2*maxEntries {
		return nil, at(node, problem.Input("%s must be a set of at most %d `key: value` lines", what, maxEntries))
	}
	var all []pair
	for p := range slices.Chunk(mapping.Content, 2) {
		if p[0].Kind != yaml.ScalarNode {
			return nil, at(p[0], problem.Input("a key of %s must be a plain word", what))
		}
		all = append(all, pair{p[0], p[1]})
	}
	return all, nil
}

// section returns the values of a mapping whose keys are among known, in any letter case.
func section(node *yaml.Node, what string, known ...string) (map[string]*yaml.Node, error) {
	all, err := pairs(node, what)
	values := map[string]*yaml.Node{}
	for _, p := range all {
		key := strings.ToLower(p.key.Value)
		switch {
		case !slices.Contains(known, key):
			return nil, at(p.key, problem.Input("unknown key %.60q in %s", p.key.Value, what).Hint("the keys here are %s", strings.Join(known, ", ")))
		case values[key] != nil:
			return nil, at(p.key, problem.Input("%s is already set in %s", key, what).Hint("merge the two"))
		}
		values[key] = p.value
	}
	return values, err
}

func require(values map[string]*yaml.Node, where *yaml.Node, what string, keys ...string) error {
	for _, key := range keys {
		if values[key] == nil {
			return at(where, problem.Input("%s needs `%s`", what, key))
		}
	}
	return nil
}

func scalar[T any](node *yaml.Node, what string, parse func(string) (T, error)) (value T, err error) {
	switch n := resolved(node); {
	case n.Kind != yaml.ScalarNode || !strings.HasPrefix(n.ShortTag(), "!!"):
		err = problem.Input("%s must be plain text here", what).Hint("put a value in quotes if it has any of : { [ * !")
	case isNull(n) || strings.TrimSpace(n.Value) == "":
		err = problem.Input("%s has no value", what)
	default:
		value, err = parse(strings.TrimSpace(n.Value))
	}
	if err != nil {
		return value, at(node, err)
	}
	return value, nil
}

// list also takes a single value, as a list of one. It drops repeats.
func list[T comparable](node *yaml.Node, what string, parse func(string) (T, error)) ([]T, error) {
	items := []*yaml.Node{node}
	if n := resolved(node); n != nil && n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	if len(items) > maxEntries {
		return nil, at(node, problem.Input("%s has more than %d entries", what, maxEntries))
	}
	var values []T
	for _, item := range items {
		if isNull(item) {
			continue
		}
		value, err := scalar(item, "an entry of "+what, parse)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values, nil
}
