package edge

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"strings"
	"time"
)

// body is a request's body, which must keep coming. Waiting for it uses up a
// credit of time, and each byte earns some back.
type body struct {
	io.ReadCloser
	exchange         *Exchange
	credit, patience time.Duration
	ended            bool
	// failure is why the body could not be read.
	failure error
}

func newBody(e *Exchange, patience time.Duration) *body {
	// net/http reads a little of a body that nobody wanted. This bounds that too.
	_ = e.Conn.SetReadDeadline(time.Now().Add(patience))
	return &body{ReadCloser: e.R.Body, exchange: e, credit: patience, patience: patience}
}

func (b *body) Read(p []byte) (int, error) {
	if b.failure != nil {
		return 0, b.failure
	}
	if b.ended {
		return 0, io.EOF
	}
	began := time.Now()
	_ = b.exchange.Conn.SetReadDeadline(began.Add(b.credit)) // On a closed connection, the read fails too.
	n, err := b.ReadCloser.Read(p)
	b.credit = min(b.credit-time.Since(began)+time.Duration(n)*time.Second/MinRate, b.patience)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		b.ended = true
		_ = b.exchange.Conn.SetReadDeadline(time.Time{})
		// A request that began before a revocation must not take effect after it.
		if b.failure = b.exchange.AfterBody(); b.failure == nil {
			return n, io.EOF
		}
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.failure = Refuse(http.StatusRequestTimeout, "the body came too slowly", fmt.Sprintf("send at least %d KiB a second", MinRate>>10))
	default:
		b.failure = Refuse(http.StatusBadRequest, "the body is malformed or was cut short", "send it again")
	}
	return 0, b.failure
}

// ReadBody returns the whole body, if it has at most limit bytes.
func (e *Exchange) ReadBody(limit int64) ([]byte, error) {
	if e.R.ContentLength > limit {
		return nil, TooLarge(limit)
	}
	data, err := io.ReadAll(io.LimitReader(e.R.Body, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, TooLarge(limit)
	}
	return data, err
}

// ReadJSON is ReadBody for a body that must say that it is JSON.
func (e *Exchange) ReadJSON(limit int64) ([]byte, error) {
	const jsonType = "application/json"
	mediaType, parameters, err := mime.ParseMediaType(e.R.Header.Get("Content-Type"))
	if charset := parameters["charset"]; err != nil || mediaType != jsonType || charset != "" && !strings.EqualFold(charset, "utf-8") {
		return nil, Refuse(http.StatusUnsupportedMediaType, "this route takes JSON in UTF-8", "send the header Content-Type: "+jsonType)
	}
	if e.R.Header.Get("Content-Encoding") != "" {
		return nil, Refuse(http.StatusUnsupportedMediaType, "this route takes no encoded body", "send it as it is, without Content-Encoding")
	}
	return e.ReadBody(limit)
}

// TooLarge refuses a body.
func TooLarge(limit int64, hints ...string) *Refusal {
	return Refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over this route's limit of %d bytes", limit), append(hints, "send less")...)
}
