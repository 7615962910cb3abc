// Package wire knows the three provider APIs: which requests may leave, and
// what a reply says. It does no I/O.
package wire

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sequester/sequester/broker/internal/jsontree"
	"github.com/sequester/sequester/broker/internal/sse"
)

// Format is one API.
type Format struct {
	Route string // the path that clients post to
	Path  string // the same, below a provider's base URL
	Query string // the one query string that is accepted, if any

	// Count and Models are the paths, below a base URL, that count a request's
	// tokens and list the models. Count is empty where there is none.
	Count, Models string

	KeyHeader, KeyPrefix string

	everyday bool // see Everyday

	capFields []string
	headers   func(f *Format, from, to http.Header)
	request   func(*Request, *jsontree.Value, Rules)
	reply     func(*Reply, *jsontree.Value)
	stream    func() eventReader
	errors    errorStyle

	substitute func(Substitutes, *jsontree.Value)
	omit       func(Omission, *jsontree.Value)
	namespaces bool // a call may name the group of its tool
}

// NoCap is the Rules.CapField that sends no output cap.
const NoCap = "none"

// CapFields returns the values that Rules.CapField may have.
func (f *Format) CapFields() []string { return f.capFields }

// Header builds the provider's headers from the client's. Only what selects a
// version of the API is carried over.
func (f *Format) Header(client http.Header) http.Header {
	header := http.Header{
		"Content-Type":    {"application/json"},
		"Accept-Encoding": {"identity"},
		"User-Agent":      {"sequester"},
	}
	if f.headers != nil {
		f.headers(f, client, header)
	}
	return header
}

// IsWord reports whether s is a short identifier, such as a flag or an error code.
func IsWord(s string) bool {
	return s != "" && len(s) <= 64 && !strings.ContainsFunc(s, func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-_.", r)
	})
}

// Error is an error as providers report it and clients expect it. One that was
// read from a provider may hold anything, the key included.
type Error struct {
	Type    string `json:"type"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return "the provider reported an error: " + e.Message }

// ReadError makes what it can of an error reply's body.
func ReadError(body []byte) *Error {
	root, err := jsontree.Parse(body)
	if err != nil {
		return &Error{Message: string(body)}
	}
	return readError(root)
}

func readError(v *jsontree.Value) *Error {
	if inner := v.Get("error"); inner != nil {
		v = inner
	}
	if v.IsString() {
		return &Error{Message: v.Text()}
	}
	e := &Error{Type: v.Get("type").Text(), Code: v.Get("code").Text(), Message: v.Get("message").Text()}
	if e.Message == "" {
		e.Message = string(v.Bytes())
	}
	return e
}

// errorStyle is how an API wraps an Error.
type errorStyle struct {
	bodyType  string // the body's own "type", if it has one
	eventName string
}

// ErrorBody renders e as the body of an error reply.
func (f *Format) ErrorBody(e Error) []byte { return encodeError(f.errors.bodyType, e) }

// ErrorEvent renders e as an event that ends a stream.
func (f *Format) ErrorEvent(e Error) sse.Event {
	return sse.Event{Name: f.errors.eventName, Data: encodeError(f.errors.eventName, e)}
}

func encodeError(kind string, e Error) []byte {
	body, err := json.Marshal(struct {
		Type  string `json:"type,omitempty"`
		Error Error  `json:"error"`
	}{kind, e})
	if err != nil {
		panic(fmt.Errorf("strings always encode: %w", err))
	}
	return body
}

// oneOf returns v's text, and faults v unless that is among allowed.
func oneOf(v *jsontree.Value, why string, allowed ...string) string {
	text := v.Text()
	if !slices.Contains(allowed, text) {
		v.Fault("is %.40q: %s", text, why)
	}
	return text
}
