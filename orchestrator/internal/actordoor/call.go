package actordoor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/edge"
)

// Route describes a way through the door.
type Route struct {
	// Pattern is as http.ServeMux reads it, such as "POST /model/{provider}/{rest...}".
	Pattern string
	// MaxBody bounds the body, in bytes, however it is read. The default is 4 KiB.
	MaxBody int64
	// Open routes take no bearer token. One that finds its actor otherwise calls Admit.
	Open bool
	// Refuse is for a route that speaks another's protocol. It sends the door's refusals in
	// place of a problem, and the handler's own failures then go out as they are written.
	Refuse func(http.ResponseWriter, *http.Request, *edge.Refusal)
}

// Call is one request. R no longer has its credential, and W can be flushed.
type Call struct {
	*edge.Exchange
	// Caller is nil on an open route, until Admit. Its credential may have ended, and then
	// whatever it asks is denied on the record.
	Caller *authority.Caller

	door    *Door
	route   Route
	release func()
	// pending is set for a pairing that waits, whose asking again is no cause for a warning.
	pending bool
}

type callKey struct{}

// Handle adds a route, before the door opens. If a handler fails before it has written
// anything, an *edge.Refusal, bad input or an error of package actor is shown to the actor.
// Any other error goes only to the log.
func (d *Door) Handle(route Route, handle func(*Call) error) {
	route.MaxBody = cmp.Or(route.MaxBody, defaultMaxBody)
	d.mux.HandleFunc(route.Pattern, func(_ http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(callKey{}).(*Call)
		c.R, c.route, c.W.Verbatim = r, route, route.Refuse != nil
		switch err := c.pass(handle); {
		case err != nil && c.W.Status() != 0:
			c.Failure = err
		case err != nil:
			c.refuse(c.Cause(err))
		}
	})
}

func (d *Door) answer(e *edge.Exchange) {
	c := &Call{Exchange: e, door: d, release: func() {}}
	defer c.log(time.Now())
	c.Run(func() { d.mux.ServeHTTP(c.W, c.R.WithContext(context.WithValue(c.R.Context(), callKey{}, c))) })
}

func (c *Call) pass(handle func(*Call) error) error {
	if err := c.door.enter(); err != nil {
		return err
	}
	defer c.door.calls.Done()
	defer func() { c.release() }()
	if err := c.guard(); err != nil {
		return err
	}
	return handle(c)
}

// Body returns the whole body.
func (c *Call) Body() ([]byte, error) { return c.ReadBody(c.route.MaxBody) }

// sendJSON answers with status 200.
func (c *Call) sendJSON(v any) error {
	data, err := json.Marshal(v)
	if err == nil {
		c.W.Send("application/json", append(data, '\n'))
	}
	return err
}

func (c *Call) refuse(err error) {
	if c.Caller == nil && errors.Is(err, actor.ErrUnknown) {
		err = cmp.Or(c.meterStranger(), err)
	}
	if refusal := c.explain(err); c.route.Refuse != nil {
		c.route.Refuse(c.W, c.R, refusal)
	} else {
		refusal.Send(c.W)
	}
}

// explain gives an error its status. The text of the daemon's own faults may name paths,
// and show what else exists.
func (c *Call) explain(err error) *edge.Refusal {
	if refusal, ok := errors.AsType[*edge.Refusal](err); ok {
		return refusal
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return edge.TooLarge(c.route.MaxBody)
	case errors.Is(err, actor.ErrPending):
		c.pending = true
		return unauthorized(actor.PairingPending, err)
	case errors.Is(err, actor.ErrUnknown) && c.Caller != nil:
		return unauthorized(c.Caller.Ended(), err)
	case errors.Is(err, actor.ErrUnknown):
		return unauthorized(actor.NotPaired, err)
	case errors.Is(err, actor.ErrBusy):
		return edge.Tell(http.StatusTooManyRequests, err)
	case errors.Is(err, actor.ErrNotFound):
		return edge.Tell(http.StatusNotFound, err)
	case problem.IsInput(err):
		return edge.Tell(http.StatusBadRequest, err)
	}
	c.Failure = err
	return edge.Failed()
}

func unauthorized(why actor.Reason, err error) *edge.Refusal {
	refusal := edge.Tell(http.StatusUnauthorized, err)
	refusal.Reason = string(why)
	return refusal
}

// log takes nothing of what the client wrote, not even the path. The ledger has the
// decisions, so only what went wrong is above the debug level, and after the first
// few only once a minute.
func (c *Call) log(began time.Time) {
	level, name, status := slog.LevelDebug, "", c.W.Status()
	if c.Caller != nil {
		name = c.Caller.Name()
	}
	fields := []any{"route", c.route.Pattern, "status", status, "actor", name, "peer", c.Conn.Peer, "ms", time.Since(began).Milliseconds()}
	switch {
	case c.Failure != nil:
		fields = append(fields, "error", c.Failure.Error())
		c.door.faults.Do(func() { level = slog.LevelError })
	case status >= http.StatusBadRequest && !c.pending && status != http.StatusMethodNotAllowed: // MCP clients try GET.
		c.door.warnings.Do(func() { level = slog.LevelWarn })
	}
	c.door.options.Logger.Log(c.R.Context(), level, "actor's request", fields...)
}
