// Package document edits a person's config file, and leaves alone whatever an edit is
// not about: other values, comments, order, a byte order mark, line endings.
//
// A Format only splices text. Document parses the result of each splice again, and
// keeps it only if it means exactly what was asked for.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Path leads to a value. Each element is a key or, in a list, an index in decimal.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// Child returns a longer path that shares nothing with p.
func (p Path) Child(key string) Path { return append(p[:len(p):len(p)], key) }

// Item returns the path of a list's item.
func (p Path) Item(index int) Path { return p.Child(strconv.Itoa(index)) }

// Format is a syntax. Its text has no byte order mark, and lines that end in LF unless
// the file mixes endings. Values are as Plain returns them.
type Format interface {
	// Name is stored, so it never changes.
	Name() string
	// Parse takes empty text for an empty table. Its errors quote no value.
	Parse(text []byte) (Table, error)
	// Set replaces or adds a value whose parent exists. An index one past the end of a
	// list appends.
	Set(text []byte, at Path, value any) ([]byte, error)
	// Delete removes a value that exists.
	Delete(text []byte, at Path) ([]byte, error)
}

// Document is a file's content. An edit that fails changes nothing.
type Document struct {
	format    Format
	text      []byte
	root      Table
	bom, crlf bool
}

const bom = "\uFEFF"

// Parse reads a file's bytes. No bytes are an empty document.
func Parse(format Format, data []byte) (*Document, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("it is not UTF-8 text")
	}
	d := &Document{format: format}
	d.text, d.bom = bytes.CutPrefix(data, []byte(bom))
	if lines := bytes.Count(d.text, []byte("\n")); lines > 0 && lines == bytes.Count(d.text, []byte("\r\n")) {
		d.text, d.crlf = bytes.ReplaceAll(d.text, []byte("\r\n"), []byte("\n")), true
	}
	var err error
	if d.root, err = d.parse(d.text); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Document) parse(text []byte) (Table, error) {
	root, err := d.format.Parse(bytes.Clone(text))
	if err != nil {
		return nil, err
	}
	return Plain(root).(Table), nil
}

// Bytes returns what the file should hold.
func (d *Document) Bytes() []byte {
	text := d.text
	if d.crlf {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	if d.bom {
		return append([]byte(bom), text...)
	}
	return bytes.Clone(text)
}

// Get returns a copy of a value. The empty path is the whole document.
func (d *Document) Get(at Path) (any, bool) {
	value, found := Find(d.root, at)
	return Plain(value), found
}

// Set puts a value in place, and makes the tables that lead to it. A null on the way
// counts as no table yet.
func (d *Document) Set(at Path, value any) error {
	value = Plain(value)
	for len(at) > 1 {
		if parent, _ := Find(d.root, at[:len(at)-1]); parent != nil {
			break
		}
		at, value = at[:len(at)-1], Table{at[len(at)-1]: value}
	}
	want, err := With(d.root, at, value)
	if err != nil {
		return fmt.Errorf("%s cannot be set: %w", at, err)
	}
	text, err := d.format.Set(bytes.Clone(d.text), at, value)
	return d.accept(at, text, want, err)
}

// Append adds an item to a list, which it makes if need be.
func (d *Document) Append(at Path, item any) error {
	switch list, _ := Find(d.root, at); list := list.(type) {
	case nil:
		return d.Set(at, List{item})
	case List:
		return d.Set(at.Item(len(list)), item)
	default:
		return fmt.Errorf("%s is not a list", at)
	}
}

// Delete removes a value or a list's item, if it is there.
func (d *Document) Delete(at Path) error {
	if _, found := Find(d.root, at); !found {
		return nil
	}
	text, err := d.format.Delete(bytes.Clone(d.text), at)
	return d.accept(at, text, Without(d.root, at), err)
}

func (d *Document) accept(at Path, text []byte, want any, err error) error {
	if err != nil {
		return fmt.Errorf("%s cannot be edited: %w", at, err)
	}
	// In some formats an empty table or list has no spelling.
	got, err := d.parse(text)
	if err != nil || !Equal(withoutEmpties(got), withoutEmpties(want)) {
		return fmt.Errorf("%s is written in a way that cannot be edited safely", at)
	}
	d.text, d.root = text, got
	return nil
}
