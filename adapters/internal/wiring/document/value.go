package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
)

// Table is an object, or a mapping.
type Table = map[string]any

// List is an array, or a sequence.
type List = []any

// Plain returns a copy of v that has only Table, List, string, int64, float64, bool and
// nil. Any other type goes by its JSON, or failing that by how it prints.
func Plain(v any) any {
	switch v := v.(type) {
	case nil, string, bool, int64:
		return v
	case float64:
		if math.IsNaN(v) {
			return "NaN" // which is equal to itself
		}
		return v
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		number, _ := v.Float64() // Out of range, it is infinite.
		return number
	case Table:
		table := make(Table, len(v))
		for key, value := range v {
			table[key] = Plain(value)
		}
		return table
	case List:
		list := make(List, len(v))
		for i, item := range v {
			list[i] = Plain(item)
		}
		return list
	}
	var decoded any
	if encoded, err := json.Marshal(v); err != nil || decodeJSON(encoded, &decoded) != nil {
		return fmt.Sprint(v)
	}
	return Plain(decoded)
}

func decodeJSON(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Equal compares meanings, whatever the Go types.
func Equal(a, b any) bool { return reflect.DeepEqual(Plain(a), Plain(b)) }

// Empty reports whether v is a table or a list with nothing in it.
func Empty(v any) bool { return Equal(v, Table{}) || Equal(v, List{}) }

// Find returns the part of a plain value that a path leads to.
func Find(v any, at Path) (any, bool) {
	for _, key := range at {
		found := false
		switch parent := v.(type) {
		case Table:
			v, found = parent[key]
		case List:
			if i, err := strconv.Atoi(key); err == nil && 0 <= i && i < len(parent) {
				v, found = parent[i], true
			}
		}
		if !found {
			return nil, false
		}
	}
	return v, true
}

// With returns what Format.Set should make of v, which stays as it is.
func With(v any, at Path, value any) (any, error) {
	if len(at) == 0 {
		return value, nil
	}
	child, _ := Find(v, at[:1])
	child, err := With(child, at[1:], value)
	if err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case Table:
		table := Table{}
		maps.Copy(table, v)
		table[at[0]] = child
		return table, nil
	case List:
		if i, err := strconv.Atoi(at[0]); err == nil && 0 <= i && i <= len(v) {
			return slices.Concat(v[:i], List{child}, v[min(i+1, len(v)):]), nil
		}
	}
	return nil, errors.New("what should hold it is not a table")
}

// Without returns what Format.Delete should make of v, which stays as it is. The path
// must lead to something.
func Without(v any, at Path) any {
	above, key := at[:len(at)-1], at[len(at)-1]
	parent, _ := Find(v, above)
	parent = Plain(parent)
	switch held := parent.(type) {
	case Table:
		delete(held, key)
	case List:
		i, _ := strconv.Atoi(key)
		parent = slices.Delete(held, i, i+1)
	}
	v, _ = With(v, above, parent) // The parent was just found.
	return v
}

// withoutEmpties drops each key that holds nothing: null, or an empty container.
func withoutEmpties(v any) any {
	switch v := v.(type) {
	case Table:
		table := Table{}
		for key, value := range v {
			if value = withoutEmpties(value); value != nil && !Empty(value) {
				table[key] = value
			}
		}
		return table
	case List:
		list := make(List, len(v))
		for i, item := range v {
			list[i] = withoutEmpties(item)
		}
		return list
	}
	return v
}
