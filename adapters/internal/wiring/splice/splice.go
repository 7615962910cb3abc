// Package splice has the document formats YAML, JSON5 and .env. Each works out the
// least that must change in what a text means, and changes only those bytes.
package splice

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
)

// The formats. Strict JSON stays strict as JSON5.
var (
	YAML   document.Format = format{"yaml", yamlSyntax{}}
	JSON5  document.Format = format{"json5", json5Syntax{}}
	Dotenv document.Format = format{"dotenv", dotenvSyntax{}}
)

const (
	maxSize  = 2 << 20
	maxDepth = 100
)

var errUnsafe = errors.New("that would alter other settings too, such as those that share an anchor")

type syntax interface {
	// read returns what the text means, in plain values, and where its parts are.
	read(text string) (document.Table, *node, error)
	// apply makes one change to the text that root was read from.
	apply(text string, root *node, c change) (string, error)
}

type format struct {
	name string
	syntax
}

func (f format) Name() string { return f.name }

func (f format) Parse(text []byte) (document.Table, error) {
	if len(text) > maxSize {
		return nil, fmt.Errorf("it is larger than %d MiB", maxSize>>20)
	}
	meaning, _, err := f.read(string(text))
	return meaning, err
}

func (f format) Set(text []byte, at document.Path, value any) ([]byte, error) {
	have, err := f.Parse(text)
	if err != nil {
		return nil, err
	}
	want, err := document.With(have, at, value)
	if err != nil {
		return nil, err
	}
	return f.rewrite(string(text), have, want)
}

func (f format) Delete(text []byte, at document.Path) ([]byte, error) {
	have, err := f.Parse(text)
	if err != nil {
		return nil, err
	}
	return f.rewrite(string(text), have, document.Without(have, at))
}

// rewrite reads the text again after each splice, and returns it only if it means want.
func (f format) rewrite(text string, have, want any) ([]byte, error) {
	for _, c := range changes(nil, have, want) {
		_, root, err := f.read(text)
		if err != nil {
			return nil, errUnsafe
		}
		if text, err = f.apply(text, root, c); err != nil {
			return nil, err
		}
	}
	if got, _, err := f.read(text); err != nil || !reflect.DeepEqual(got, want) {
		return nil, errUnsafe
	}
	return []byte(text), nil
}
