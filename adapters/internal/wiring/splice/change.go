package splice

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
)

// path leads from the root to a value. Each step is a key or an index.
type path []any

func (p path) to(step any) path { return append(slices.Clip(p), step) }

func (p path) spelled() (at document.Path) {
	for _, step := range p {
		at = append(at, fmt.Sprint(step))
	}
	return at
}

type verb int

const (
	add verb = iota // a new key, or an item before the index
	put             // another value in the same place
	drop
)

type change struct {
	verb  verb
	path  path
	value any
}

// changes lists the steps from have to want. Each counts on those before it.
func changes(at path, have, want any) []change {
	if reflect.DeepEqual(have, want) {
		return nil
	}
	switch have := have.(type) {
	case map[string]any:
		if want, same := want.(map[string]any); same {
			return mapChanges(at, have, want)
		}
	case []any:
		if want, same := want.([]any); same {
			return listChanges(at, have, want)
		}
	}
	return []change{{put, at, want}}
}

// mapChanges adds before it drops, so that a map keeps its style.
func mapChanges(at path, have, want map[string]any) (list []change) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if old, present := have[key]; present {
			list = append(list, changes(at.to(key), old, want[key])...)
		} else {
			list = append(list, change{add, at.to(key), want[key]})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(have)) {
		if _, kept := want[key]; !kept {
			list = append(list, change{drop, at.to(key), nil})
		}
	}
	return list
}

func listChanges(at path, have, want []any) (list []change) {
	holds := func(items []any, value any) bool {
		return slices.ContainsFunc(items, func(item any) bool { return reflect.DeepEqual(item, value) })
	}
	for i := 0; len(have) > 0 || len(want) > 0; {
		differ := len(have) > 0 && len(want) > 0 && !reflect.DeepEqual(have[0], want[0])
		switch {
		case len(want) == 0, differ && holds(have, want[0]) && (len(have) > len(want) || !holds(want, have[0])):
			list, have = append(list, change{drop, at.to(i), nil}), have[1:]
		case len(have) == 0, differ && holds(want, have[0]):
			list, want, i = append(list, change{add, at.to(i), want[0]}), want[1:], i+1
		default:
			list = append(list, changes(at.to(i), have[0], want[0])...)
			have, want, i = have[1:], want[1:], i+1
		}
	}
	return list
}
