// Package jsontree reads JSON that another program will read too, and refuses
// whatever the two could read differently.
//
// Parse refuses duplicate names, invalid UTF-8, lone surrogates, trailing data
// and excessive depth or size. Lookups refuse the rest: a value of the wrong
// type, which lenient parsers coerce, and a name that resembles the one asked
// for, which they match. Objects that nobody looks into, such as a tool's
// schema, may use any names.
//
// A document remembers its first fault, so a caller walks it without error
// checks and asks Err at the end. A nil *Value stands for an absent or null
// member, and reads as empty.
package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDepth  = 128
	maxValues = 250_000
)

// Value is a node of a document. A document is not safe for concurrent use.
type Value struct {
	parent   *Value
	name     []byte // as written, without quotes; only in an object
	raw      []byte // as written
	children []*Value
	fault    error // only in the root

	plainNames bool // the children's names have been checked
	edited     bool // raw is out of date
}

// Parse reads one JSON object. The tree refers to data, which must not change.
// Errors quote nothing of data.
func Parse(data []byte) (*Value, error) {
	p := parser{data: data, decoder: decoders.Get().(*jsontext.Decoder)}
	p.decoder.Reset(bytes.NewBuffer(data))
	defer func() {
		p.decoder.Reset(new(bytes.Buffer)) // Else the pool would keep data.
		decoders.Put(p.decoder)
	}()
	root, err := p.value(nil, 1)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return nil, fmt.Errorf("the JSON repeats a name at byte %d", syntax.ByteOffset)
		}
		return nil, fmt.Errorf("the JSON is not valid at byte %d", syntax.ByteOffset)
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the JSON is empty")
	case err != nil:
		return nil, err
	case !root.IsObject():
		return nil, errors.New("the JSON is not an object")
	case len(bytes.TrimLeft(data[p.decoder.InputOffset():], " \t\r\n")) > 0:
		return nil, errors.New("more data follows the JSON")
	}
	return root, nil
}

// decoders are reused, as a stream has a document for every few words.
var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

type parser struct {
	data    []byte
	decoder *jsontext.Decoder
	values  int
}

func (p *parser) value(parent *Value, depth int) (*Value, error) {
	if p.values++; p.values > maxValues {
		return nil, fmt.Errorf("the JSON has more than %d values", maxValues)
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("the JSON is nested more than %d deep", maxDepth)
	}
	v := &Value{parent: parent}
	var err error
	switch p.decoder.PeekKind() {
	case '{':
		err = p.container(v, '}', depth)
	case '[':
		err = p.container(v, ']', depth)
	default:
		v.raw, err = p.scalar()
	}
	return v, err
}

func (p *parser) container(v *Value, closing jsontext.Kind, depth int) error {
	if _, err := p.decoder.ReadToken(); err != nil {
		return err
	}
	start := p.decoder.InputOffset() - 1
	for p.decoder.PeekKind() != closing {
		var name []byte
		if closing == '}' {
			quoted, err := p.scalar()
			if err != nil {
				return err
			}
			name = quoted[1 : len(quoted)-1]
		}
		child, err := p.value(v, depth+1)
		if err != nil {
			return err
		}
		child.name = name
		v.children = append(v.children, child)
	}
	_, err := p.decoder.ReadToken()
	v.raw = p.data[start:p.decoder.InputOffset()]
	return err
}

// scalar returns the next value as a slice of the input. The decoder's own
// slice does not outlive its next call.
func (p *parser) scalar() ([]byte, error) {
	value, err := p.decoder.ReadValue()
	end := int(p.decoder.InputOffset())
	return p.data[end-len(value) : end], err
}
