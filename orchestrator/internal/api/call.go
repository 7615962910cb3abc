package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/access"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// call is one request, and what has been found out about it.
type call struct {
	w    *response
	r    *http.Request
	conn *conn
	body *body // nil if none was sent

	route      string
	caller     wire.Caller
	credential access.Credential
	// failure is a fault of the daemon's, for the log.
	failure error
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	c := &call{conn: connOf(r.Context())}
	c.conn.handling.Store(true)
	c.w = &response{ResponseWriter: w, call: c}
	c.r = r.WithContext(context.WithValue(r.Context(), callKey{}, c))
	if r.ContentLength != 0 {
		c.body = newBody(c, s.limits.patience)
		c.r.Body = c.body
	}
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")

	defer s.finish(c, time.Now())
	if refused := s.screen(c); refused != nil {
		refused.send(c.w)
		return
	}
	s.router.mux.ServeHTTP(c.w, c.r)
}

// screen makes the checks that need no route.
func (s *Server) screen(c *call) *refusal {
	if c.conn.excess {
		c.w.Header().Set("Connection", "close")
		return refuse(http.StatusTooManyRequests, "too many connections are open", "close some, or try again soon")
	}
	if !c.conn.unix && !s.hosts.allow(c.r.Host, c.conn.LocalAddr()) {
		return refuse(http.StatusMisdirectedRequest, "the daemon does not go by the name in the Host header", "its owner can add the name to serve.hosts in the config")
	}
	// The mux would redirect these.
	if p := c.r.URL.Path; !strings.HasPrefix(p, "/") || p != path.Clean(p) || c.r.Method == http.MethodConnect {
		return noRoute()
	}
	return nil
}

// finish logs a request. Of what the client wrote it takes nothing, not even the
// path: a secret that was put in the wrong place must not reach a log.
func (s *Server) finish(c *call, began time.Time) {
	broken := false
	if cause := recover(); cause != nil {
		if broken = c.w.status != 0; !broken {
			failed().send(c.w)
		}
		if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
			c.failure = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}
	level, method := slog.LevelDebug, ""
	if c.route != "" {
		method = c.r.Method
	}
	fields := []any{"method", method, "route", c.route, "status", c.w.status, "caller", c.caller.Name, "peer", c.conn.peer, "ms", time.Since(began).Milliseconds()}
	switch {
	case c.failure != nil:
		level, fields = slog.LevelError, append(fields, "error", c.failure.Error())
	case c.caller.Name == "" && c.w.status >= http.StatusBadRequest:
		// A stranger cannot fill the disk, and does not go unseen.
		s.strangers.Do(func() { level = slog.LevelWarn })
	case c.w.status == http.StatusForbidden:
		level = slog.LevelWarn
	case c.r.Method != http.MethodGet && c.r.Method != http.MethodHead:
		level = slog.LevelInfo
	}
	s.options.Logger.Log(c.r.Context(), level, "request", fields...)
	if broken {
		panic(http.ErrAbortHandler) // Half an answer must not look whole.
	}
}

// response makes every failure a problem, also those of handlers that know nothing
// of problems.
type response struct {
	http.ResponseWriter
	call   *call
	status int
	// replaced is set once the handler's own answer is to be dropped.
	replaced bool
}

func (w *response) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	header := w.Header()
	if status >= http.StatusBadRequest && header.Get("Content-Type") != problemType {
		refuse(status, strings.ToLower(http.StatusText(status)), "check the path, and the request's headers").send(w)
		w.replaced = true
		return
	}
	w.status = status
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "5")
	}
	if body := w.call.body; body != nil && !body.ended {
		header.Set("Connection", "close") // Or net/http would wait for the rest before it answers.
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.replaced {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

func (w *response) flush() error { return http.NewResponseController(w.ResponseWriter).Flush() }

func (w *response) send(mediaType string, data []byte) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data) // If the client has left, there is nobody to tell.
}
