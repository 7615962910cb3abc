// Package sse reads and writes server-sent events.
//
// The broker passes on no raw stream bytes. It writes each event afresh in one
// plain form, so a client whose parser treats line endings or unknown fields
// differently still sees the events that the broker saw.
package sse

import (
	"bufio"
	"bytes"
	"io"
)

// Event is one event. Without Data it stands for a comment, which servers send
// to keep a connection alive.
type Event struct {
	Name string // without line breaks
	Data []byte // lines are separated by LF
}

// Append appends the event's encoding to b. A comment loses its text.
func (e Event) Append(b []byte) []byte {
	if len(e.Data) == 0 {
		// No blank line follows: some clients would take that for an event.
		return append(b, ":\n"...)
	}
	if e.Name != "" {
		b = append(append(append(b, "event: "...), e.Name...), '\n')
	}
	for line := range bytes.SplitSeq(e.Data, []byte("\n")) {
		b = append(append(append(b, "data: "...), line...), '\n')
	}
	return append(b, '\n')
}

// Reader parses a stream. The caller bounds the stream's length.
type Reader struct {
	in      *bufio.Reader
	line    []byte
	started bool // a byte order mark can no longer come
	afterCR bool // an LF now would belong to the previous line's end

	name string
	data []byte
}

// NewReader returns a Reader that never waits for bytes beyond an event's end.
func NewReader(r io.Reader) *Reader {
	const aFewEvents = 1 << 10
	return &Reader{in: bufio.NewReaderSize(r, aFewEvents)}
}

// Next returns the next event or comment. An event that lacks its blank line
// when the stream ends is dropped.
func (r *Reader) Next() (Event, error) {
	for {
		line, err := r.readLine()
		if err != nil {
			return Event{}, err
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case len(line) == 0:
			event := Event{Name: r.name, Data: bytes.TrimSuffix(r.data, []byte("\n"))}
			r.name, r.data = "", nil
			if len(event.Data) > 0 {
				return event, nil
			}
		case len(field) == 0:
			return Event{}, nil
		case string(field) == "event":
			r.name = string(value)
		case string(field) == "data":
			r.data = append(append(r.data, value...), '\n')
		}
	}
}

// readLine returns a line that ends in LF, CR or CRLF, valid until the next call.
func (r *Reader) readLine() ([]byte, error) {
	r.line = r.line[:0]
	for {
		c, err := r.in.ReadByte()
		if err != nil {
			return nil, err
		}
		endsCRLF := r.afterCR && c == '\n'
		r.afterCR = c == '\r'
		switch {
		case endsCRLF:
		case c != '\r' && c != '\n':
			r.line = append(r.line, c)
		case r.started:
			return r.line, nil
		default:
			r.started = true
			return bytes.TrimPrefix(r.line, []byte("\uFEFF")), nil
		}
	}
}
