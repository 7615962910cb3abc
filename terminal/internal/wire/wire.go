// Package wire reads and writes the messages of NIP-01, for both a relay and
// its clients. It does no cryptography, and its errors quote no message.
//
// go-nostr encodes the events and filters. Its envelopes are not used: they
// take any label that contains a known one, and do not escape a subscription's id.
package wire

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"
)

const (
	// MaxMessage is about twice the size of the fullest frame.
	MaxMessage = 64 << 10
	// maxSkipped is the longest message that is passed over. A longer one ends the connection.
	maxSkipped = 4 << 20
	// maxTagParts counts tags and their values, which take far more memory than text.
	maxTagParts = 2048
)

// The labels of messages.
const (
	Event   = "EVENT"
	Request = "REQ"
	Close   = "CLOSE"
	OK      = "OK"
	End     = "EOSE"
	Closed  = "CLOSED"
	Notice  = "NOTICE"
)

var (
	// ErrOversized means that a message was passed over. The connection is still good.
	ErrOversized = errors.New("the message is too large")
	errMalformed = errors.New("the message is malformed")
)

// Message is any message. Its label says which fields are set.
type Message struct {
	Label    string
	ID       string // a subscription's, or in an OK an event's
	Event    nostr.Event
	Filters  nostr.Filters
	Accepted bool
	Reason   string
}

// Read returns the text of the next message.
func Read(ctx context.Context, socket *websocket.Conn) ([]byte, error) {
	socket.SetReadLimit(maxSkipped)
	_, reader, err := socket.Reader(ctx)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(reader, MaxMessage+1))
	if err != nil || len(text) <= MaxMessage {
		return text, err
	}
	if _, err := io.Copy(io.Discard, reader); err != nil {
		return nil, err
	}
	return nil, ErrOversized
}

// fields points to what follows the label, in a message that has n such parts.
func (m *Message) fields(n int) []any {
	switch m.Label {
	case Event:
		if n == 1 {
			return []any{&m.Event}
		}
		return []any{&m.ID, &m.Event}
	case Request:
		fields := []any{&m.ID}
		for i := range m.Filters {
			fields = append(fields, &m.Filters[i])
		}
		return fields
	case Close, End:
		return []any{&m.ID}
	case OK:
		return []any{&m.ID, &m.Accepted, &m.Reason}
	case Closed:
		return []any{&m.ID, &m.Reason}
	case Notice:
		return []any{&m.Reason}
	}
	return nil
}

// Parse reads a message from a peer that is not trusted.
func Parse(text []byte) (Message, error) {
	var m Message
	var parts []json.RawMessage
	if json.Unmarshal(text, &parts) != nil || len(parts) < 2 || json.Unmarshal(parts[0], &m.Label) != nil {
		return Message{}, errMalformed
	}
	parts = parts[1:]
	switch {
	case m.Label == Request:
		m.Filters = make(nostr.Filters, len(parts)-1)
	case m.Label == OK && len(parts) == 2: // Older relays give no reason.
		parts = append(parts, json.RawMessage(`""`))
	}
	fields := m.fields(len(parts))
	if len(fields) != len(parts) {
		return Message{}, errMalformed
	}
	for i, field := range fields {
		if json.Unmarshal(parts[i], field) != nil {
			return Message{}, errMalformed
		}
	}
	e := m.Event
	tagParts := len(e.Tags)
	for _, tag := range e.Tags {
		tagParts += len(tag)
	}
	if tagParts > maxTagParts {
		return Message{}, errMalformed
	}
	// go-nostr keeps unknown fields, which no signature covers.
	m.Event = nostr.Event{ID: e.ID, PubKey: e.PubKey, CreatedAt: e.CreatedAt, Kind: e.Kind, Tags: e.Tags, Content: e.Content, Sig: e.Sig}
	return m, nil
}

// Text returns the message as it is sent.
func (m Message) Text() ([]byte, error) {
	n := 2
	if m.ID == "" {
		n = 1
	}
	text, err := json.Marshal(append([]any{m.Label}, m.fields(n)...))
	switch {
	case err != nil:
		return nil, errMalformed
	case len(text) > MaxMessage:
		return nil, ErrOversized
	}
	return text, nil
}

// Ephemeral reports whether relays pass on events of a kind without keeping them.
func Ephemeral(kind int) bool { return kind >= 20000 && kind < 30000 }
