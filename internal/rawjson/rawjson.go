// Package rawjson reads a JSON object of which some members are another's to judge, and
// must reach that judge exactly as they were written.
package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Value is a member's text, byte for byte. It has JSON's syntax, but may hold a name
// twice, a number of any size, or half of a surrogate pair.
type Value []byte

// Members gives the place of each member of an object, by its exact name. A place is a
// *Value, or a pointer to what the member must strictly be.
type Members map[string]any

// Read fills the places from data, which must be one object with no other member and
// none twice. A null is as good as absent. No error repeats a member's value.
func (m Members) Read(data []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return errors.New("this is no JSON object")
	}
	seen := map[string]bool{}
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return malformed(decoder)
		}
		if token.Kind() == '}' {
			break
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return malformed(decoder)
		}
		if seen[name] {
			return fmt.Errorf("%q is given twice", name)
		}
		seen[name] = true
		if err := m.fill(name, value); err != nil {
			return err
		}
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the JSON object")
	}
	return nil
}

func (m Members) fill(name string, value jsontext.Value) error {
	place, known := m[name]
	raw, isRaw := place.(*Value)
	switch {
	case len(m) == 0:
		return fmt.Errorf("%.40q is unknown, and nothing is taken here", name)
	case !known:
		return fmt.Errorf("%.40q is unknown, and only these are taken: %s", name, strings.Join(slices.Sorted(maps.Keys(m)), ", "))
	case value.Kind() == 'n':
	case isRaw:
		*raw = Value(value.Clone())
	case json.Unmarshal(value, place) != nil:
		return fmt.Errorf("%q has the wrong type, or is not valid UTF-8", name)
	}
	return nil
}

func malformed(decoder *jsontext.Decoder) error {
	return fmt.Errorf("the JSON is malformed after byte %d", decoder.InputOffset())
}

// IsValue reports whether data is one JSON value, in the loose sense of Value.
func IsValue(data []byte) bool {
	return jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
