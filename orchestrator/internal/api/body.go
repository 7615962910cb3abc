package api

import (
	"bytes"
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
	call             *call
	credit, patience time.Duration
	ended            bool
	// failure is why the body could not be read.
	failure error
}

func newBody(c *call, patience time.Duration) *body {
	// net/http reads a little of a body that nobody wanted. This bounds that too.
	_ = c.conn.SetReadDeadline(time.Now().Add(patience))
	return &body{ReadCloser: c.r.Body, call: c, credit: patience, patience: patience}
}

func (b *body) Read(p []byte) (int, error) {
	if b.failure != nil {
		return 0, b.failure
	}
	if b.ended {
		return 0, io.EOF
	}
	began := time.Now()
	_ = b.call.conn.SetReadDeadline(began.Add(b.credit)) // On a closed connection, the read fails too.
	n, err := b.ReadCloser.Read(p)
	b.credit = min(b.credit-time.Since(began)+time.Duration(n)*time.Second/minRate, b.patience)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		b.ended = true
		_ = b.call.conn.SetReadDeadline(time.Time{})
		// A request that began before a revocation must not take effect after it.
		if b.failure = b.call.recheck(); b.failure == nil {
			return n, io.EOF
		}
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.failure = refuse(http.StatusRequestTimeout, "the body came too slowly", fmt.Sprintf("send at least %d KiB a second", minRate>>10))
	default:
		b.failure = refuse(http.StatusBadRequest, "the body is malformed or was cut short", "send it again")
	}
	return 0, b.failure
}

// bufferJSON reads the whole body, and leaves it for the schema's check.
func (c *call) bufferJSON(limit int64) error {
	mediaType, parameters, err := mime.ParseMediaType(c.r.Header.Get("Content-Type"))
	if charset := parameters["charset"]; err != nil || mediaType != jsonType || charset != "" && !strings.EqualFold(charset, "utf-8") {
		return refuse(http.StatusUnsupportedMediaType, "this route takes JSON in UTF-8", "send the header Content-Type: "+jsonType)
	}
	if c.r.ContentLength > limit {
		return tooLarge(limit)
	}
	data, err := io.ReadAll(io.LimitReader(c.r.Body, limit+1))
	if err != nil {
		return err
	}
	if int64(len(data)) > limit {
		return tooLarge(limit)
	}
	c.r.Header.Set("Content-Type", jsonType)
	c.r.Body = io.NopCloser(bytes.NewReader(data))
	return nil
}

func tooLarge(limit int64, hints ...string) *refusal {
	return refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over this route's limit of %d bytes", limit), append(hints, "send less")...)
}
