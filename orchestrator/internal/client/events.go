package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const maxEventBytes = 1 << 20

var (
	errStreamEnded = errors.New("its stream of events ended")
	errFinal       = errors.New("the job has ended")
)

// Follow calls each with a job's present state and then with its changes, through any
// outage, and returns its final state. A state may be told twice, or skipped. It goes on
// to any job that replaces this one.
func (c *Client) Follow(ctx context.Context, id string, each func(wire.Job) error) (*wire.Job, error) {
	for range maxReplacements {
		job, err := c.followOne(ctx, id, each)
		if err != nil || job.ReplacedBy == "" {
			return job, err
		}
		id = job.ReplacedBy
	}
	return nil, c.garbled(fmt.Errorf("a job was replaced %d times", maxReplacements))
}

// maxReplacements is far more than a daemon makes.
const maxReplacements = 100

func (c *Client) followOne(ctx context.Context, id string, each func(wire.Job) error) (*wire.Job, error) {
	path, err := JobPath(id)
	if err != nil {
		return nil, err
	}
	var last wire.Job
	err = c.stream(ctx, path+"/events", func(job wire.Job) error {
		if last = job; job.ID != id {
			return c.garbled(fmt.Errorf("it is about job %.80q", job.ID))
		}
		if err := each(job); err != nil || !job.State.Final() {
			return err
		}
		return errFinal
	})
	if !errors.Is(err, errFinal) {
		return nil, err
	}
	return &last, nil
}

// FollowAll calls each with the changes of every job that the caller may see, until
// that or ctx ends it. Changes during an outage are missed.
func (c *Client) FollowAll(ctx context.Context, each func(wire.Job) error) error {
	return c.stream(ctx, "/v1/events", each)
}

// stream never returns nil.
func (c *Client) stream(ctx context.Context, path string, each func(wire.Job) error) error {
	for o := (&outage{reading: true}); ; {
		err := c.exchange(ctx, request{method: http.MethodGet, path: path}, func(_ int, body io.Reader) error {
			opened := time.Now()
			// Only a stream that lasts ends an outage: a stopping daemon cuts each one short.
			return c.readEvents(watched{body, func() {
				if time.Since(opened) > longestPause {
					o.since = time.Time{}
				}
			}}, func(kind string, data []byte) error { return dispatch(c, "job", kind, data, each) })
		})
		if err := c.waitOut(ctx, o, err); err != nil {
			return err
		}
	}
}

// Stream posts in to a route of api.Stream, and calls each with its events. It returns nil
// once the work has succeeded. Losing the daemon ends the work, so nothing is tried again.
func Stream[Event any](ctx context.Context, c *Client, path string, in any, each func(Event) error) error {
	r, err := jsonRequest(http.MethodPost, path, in)
	if err != nil {
		return err
	}
	return c.exchange(ctx, r, func(_ int, body io.Reader) error {
		err := c.readEvents(body, func(kind string, data []byte) error {
			if kind == "end" {
				return errFinal
			}
			return dispatch(c, "update", kind, data, each)
		})
		if errors.Is(err, errFinal) {
			return nil
		}
		return err
	})
}

// dispatch passes over every kind of event but the wanted one and a problem.
func dispatch[Event any](c *Client, wanted, kind string, data []byte, each func(Event) error) error {
	switch kind {
	case wanted:
		var event Event
		if err := json.Unmarshal(data, &event); err != nil {
			return c.garbled(err)
		}
		return each(event)
	case "problem":
		var p wire.Problem
		if err := json.Unmarshal(data, &p); err != nil {
			return c.garbled(err)
		}
		return Error(p)
	}
	return nil
}

// readEvents reads server-sent events. It never returns nil.
func (c *Client) readEvents(body io.Reader, each func(kind string, data []byte) error) error {
	tooLong := c.garbled(fmt.Errorf("an event is over the limit of %d bytes", maxEventBytes))
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEventBytes)
	var kind string
	var data []byte
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); {
		case string(field) == "event":
			kind = string(value)
		case string(field) == "data":
			if data = append(append(data, value...), '\n'); len(data) > maxEventBytes {
				return tooLong
			}
		case len(lines.Bytes()) == 0:
			if err := each(kind, data); err != nil {
				return err
			}
			kind, data = "", data[:0]
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return tooLong
	case err != nil:
		return c.unreachable(err)
	}
	return c.unreachable(errStreamEnded)
}
