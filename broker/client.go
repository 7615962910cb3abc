package broker

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/sequester/sequester/broker/internal/wire"
)

// client is the untrusted end of one call. It may stall at any point, so every
// read and write can be interrupted. It gets no header of the provider's.
type client struct {
	w         http.ResponseWriter
	format    *wire.Format
	streaming bool // the status and headers have been written
	queued    bool // something waits for a flush
}

// interruptWrites makes writes fail soon after ctx ends, and not before: a
// server's fixed write timeout would cut a long reply.
func (c *client) interruptWrites(ctx context.Context) (stop func()) {
	const timeToSayWhy = 250 * time.Millisecond
	// A writer without deadlines has no socket to stall on.
	control := http.NewResponseController(c.w)
	_ = control.SetWriteDeadline(time.Time{})
	return onDone(ctx, func() { _ = control.SetWriteDeadline(time.Now().Add(timeToSayWhy)) })
}

// onDone runs f when ctx ends. Once stop returns, f is not running and will not.
func onDone(ctx context.Context, f func()) (stop func()) {
	finished := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		defer close(finished)
		f()
	})
	return func() {
		if !prevent() {
			<-finished
		}
	}
}

func (c *client) readBody(ctx context.Context, r *http.Request, limit int64) ([]byte, *failure) {
	if ctx.Err() != nil {
		return nil, interruption(ctx, nil)
	}
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	defer onDone(ctx, func() { _ = http.NewResponseController(c.w).SetReadDeadline(time.Now()) })()

	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(c.w, r.Body, limit))
	if err == nil {
		return body.Bytes(), nil
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge(limit)
	}
	if f := interruption(ctx, err); f != nil {
		return nil, f
	}
	return nil, badRequest(http.StatusBadRequest, "the body broke off")
}

func tooLarge(limit int64) *failure {
	return badRequest(http.StatusRequestEntityTooLarge, "the body is over %d bytes", limit)
}

// stream sends a part of a streamed reply at once.
func (c *client) stream(data []byte) error {
	if err := c.queue(data); err != nil {
		return err
	}
	return c.flush()
}

// queue adds a part of a streamed reply, and the headers before the first. It may wait
// for a flush.
func (c *client) queue(data []byte) error {
	if !c.streaming {
		c.streaming = true
		c.w.Header().Set("Content-Type", "text/event-stream")
		c.w.Header().Set("Cache-Control", "no-store")
	}
	c.queued = true
	_, err := c.w.Write(data)
	return err
}

func (c *client) flush() error {
	if !c.queued {
		return nil
	}
	c.queued = false
	return http.NewResponseController(c.w).Flush()
}

// finish sends the rest of a stream, or all of a reply that is not one. The
// call is on record by now, so a client that has left changes nothing.
func (c *client) finish(data []byte) {
	if c.streaming {
		_, _ = c.w.Write(data)
	} else {
		c.sendJSON(http.StatusOK, data)
	}
}

// fail tells the client of f. A stream gets an error event and then loses its
// connection, so that even a client that ignores the event sees no clean end.
func (c *client) fail(f *failure) {
	if c.streaming {
		_ = c.stream(c.format.ErrorEvent(f.body).Append(nil)) // the connection breaks in any case
		panic(http.ErrAbortHandler)
	}
	maps.Copy(c.w.Header(), f.header)
	c.sendJSON(f.status, c.format.ErrorBody(f.body))
}

func (c *client) sendJSON(status int, body []byte) {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.w.WriteHeader(status)
	_, _ = c.w.Write(body) // nobody is left to tell
}
