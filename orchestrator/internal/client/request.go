package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sequester/sequester/internal/problem"
)

const maxAnswerBytes = 16 << 20

// Do sends in as JSON, unless it is nil, and decodes the answer. An answer without
// content gives the zero Out. A refusal comes back as the daemon's problem.Error.
func Do[Out any](ctx context.Context, c *Client, method, path string, in any) (*Out, error) {
	r, err := jsonRequest(method, path, in)
	if err != nil {
		return nil, err
	}
	return decode[Out](ctx, c, r)
}

// DoSlowly is Do for work during which the daemon may be silent for hours.
func DoSlowly[Out any](ctx context.Context, c *Client, method, path string, in any) (*Out, error) {
	patient := *c
	patient.silence = 24 * time.Hour
	return Do[Out](ctx, &patient, method, path, in)
}

// Get returns the bytes at a path, of which there may be at most limit.
func (c *Client) Get(ctx context.Context, path string, limit int64) ([]byte, error) {
	return c.read(ctx, request{method: http.MethodGet, path: path}, limit)
}

// A request can be sent any number of times.
type request struct {
	method, path string
	body         *io.SectionReader
	contentType  string
	key          string // of idempotency
}

func jsonRequest(method, path string, in any) (request, error) {
	r := request{method: method, path: path}
	if in == nil {
		return r, nil
	}
	data, err := json.Marshal(in)
	r.body, r.contentType = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), "application/json"
	return r, err
}

func decode[Out any](ctx context.Context, c *Client, r request) (*Out, error) {
	data, err := c.read(ctx, r, maxAnswerBytes)
	if err != nil {
		return nil, err
	}
	out := new(Out)
	if data == nil {
		return out, nil
	}
	if err := json.Unmarshal(data, out); err != nil {
		return nil, c.garbled(err)
	}
	return out, nil
}

// read returns nil only for the status No Content.
func (c *Client) read(ctx context.Context, r request, limit int64) (data []byte, err error) {
	err = c.exchange(ctx, r, func(status int, body io.Reader) error {
		if status == http.StatusNoContent {
			return nil
		}
		if data, err = io.ReadAll(io.LimitReader(body, limit+1)); err != nil {
			return c.unreachable(err)
		}
		if int64(len(data)) > limit {
			return c.garbled(fmt.Errorf("it is over the limit of %d bytes", limit))
		}
		return nil
	})
	return data, err
}

// exchange hands a successful answer to use. It follows no redirect, which could
// take the token elsewhere, and gives up once no byte has moved for a while.
func (c *Client) exchange(parent context.Context, r request, use func(status int, body io.Reader) error) (err error) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	stalled := time.AfterFunc(c.silence, cancel)
	defer stalled.Stop()
	watch := func(from io.Reader) io.Reader { return watched{from, func() { stalled.Reset(c.silence) }} }
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = cmp.Or(parent.Err(), c.unreachable(fmt.Errorf("it was silent for %v", c.silence)))
		}
	}()

	sent, err := c.prepare(ctx, r, watch)
	if err != nil {
		return err
	}
	response, err := c.transport.RoundTrip(sent)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return c.refusal(response)
	}
	return use(response.StatusCode, watch(response.Body))
}

func (c *Client) prepare(ctx context.Context, r request, watch func(io.Reader) io.Reader) (*http.Request, error) {
	sent, err := http.NewRequestWithContext(ctx, r.method, c.prefix+r.path, nil)
	if err != nil {
		return nil, problem.Input("ask the daemon: %w", err)
	}
	sent.Header.Set("User-Agent", "sequester")
	if c.token != "" {
		sent.Header.Set("Authorization", "Bearer "+c.token)
	}
	if r.key != "" {
		sent.Header.Set("Idempotency-Key", r.key)
	}
	if r.body != nil {
		sent.Header.Set("Content-Type", r.contentType)
		sent.GetBody = func() (io.ReadCloser, error) {
			return io.NopCloser(watch(io.NewSectionReader(r.body, 0, r.body.Size()))), nil
		}
		sent.ContentLength = r.body.Size()
		sent.Body, err = sent.GetBody()
	}
	return sent, err
}

// watched reports each read.
type watched struct {
	io.Reader
	moved func()
}

func (w watched) Read(p []byte) (int, error) {
	defer w.moved()
	return w.Reader.Read(p)
}
