// Package entry is the format of the ledger's entries, for those who write them
// and those who audit them. docs/ledger.md specifies it.
//
// An entry is a type line and then "name value" lines in a fixed order. Entries
// last for ever and auditors read them, so a value is only ever a digest, a
// number or a word of ours. Everything else enters through [Commit].
package entry

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/commitment"
	"github.com/sequester/sequester/ledger/receipt"
)

// Entry is what [Parse] returns: a [Record], a *[Verdict] or an *[Unknown].
type Entry interface {
	// Type returns the first line, without its line ending.
	Type() string
}

// Record is an entry whose lines this package defines.
type Record interface {
	Entry
	// Header returns the lines that every record has.
	Header() *Head
	// lines names the lines between those of the header, in order.
	lines(*codec)
}

// Head is the first and the last line of a record.
type Head struct {
	Job  string // "" where it belongs to no job
	Time int64  // Unix seconds, by a clock that may step
}

// Header implements Record.
func (h *Head) Header() *Head { return h }

const verdictType = "sequester/verdict/v1"

// Verdict is a statement. It names no job: that is in the entry before it.
type Verdict struct{ receipt.Statement }

// Type implements Entry.
func (*Verdict) Type() string { return verdictType }

// Unknown is an entry of a type that a later program wrote.
type Unknown struct{ typeLine string }

// Type implements Entry.
func (u *Unknown) Type() string { return u.typeLine }

// Marshal returns the one encoding of r.
func Marshal(r Record) []byte {
	c := codec{out: append(make([]byte, 0, 256), r.Type()+"\n"...)}
	c.record(r)
	return c.out
}

// Parse accepts what Marshal writes of sound values, a valid statement, and
// anything behind a well-formed type line that it does not know.
func Parse(data []byte) (Entry, error) {
	typeLine := typeOf(data)
	if !isTypeLine(typeLine) {
		return nil, errors.New(`it does not begin with a line "sequester/<type>/v<n>"`)
	}
	if typeLine == verdictType {
		statement, err := receipt.ParseStatement(data)
		if err != nil {
			return nil, err
		}
		return &Verdict{statement}, nil
	}
	r := newRecord(typeLine)
	if r == nil {
		return &Unknown{typeLine}, nil
	}
	c := codec{reading: true, rest: string(data[len(typeLine)+1:])}
	if c.record(r); c.err == nil && c.rest != "" {
		c.err = errors.New("something follows its time")
	}
	if c.err != nil {
		return nil, fmt.Errorf("invalid %s: %w", typeLine, c.err)
	}
	return r, nil
}

// typeOf returns "" if the first line does not end.
func typeOf(data []byte) string { return string(data[:max(0, bytes.IndexByte(data, '\n'))]) }

func isTypeLine(line string) bool {
	rest, ours := strings.CutPrefix(line, "sequester/")
	kind, version, _ := strings.Cut(rest, "/v")
	return ours && isWord(kind) && isNumber(version) && version != "0"
}

// Commit hides fields from whoever lacks the salt.
func Commit(salt string, fields ...string) string { return commitment.Of(salt, fields...) }
