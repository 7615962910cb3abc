package api

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/access"
	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// call is one request, and what has been found out about it.
type call struct {
	*edge.Exchange
	route      string
	caller     wire.Caller
	credential access.Credential
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

func (s *Server) answer(e *edge.Exchange) {
	c := &call{Exchange: e}
	c.R, c.AfterBody = c.R.WithContext(context.WithValue(c.R.Context(), callKey{}, c)), c.recheck
	defer s.log(c, time.Now())
	c.Run(func() { s.router.mux.ServeHTTP(c.W, c.R) })
}

// log takes nothing of what the client wrote, not even the path: a secret that was
// put in the wrong place must not reach a log.
func (s *Server) log(c *call, began time.Time) {
	level, method := slog.LevelDebug, ""
	if c.route != "" {
		method = c.R.Method
	}
	fields := []any{"method", method, "route", c.route, "status", c.W.Status(), "caller", c.caller.Name, "peer", c.Conn.Peer, "ms", time.Since(began).Milliseconds()}
	switch {
	case c.Failure != nil:
		level, fields = slog.LevelError, append(fields, "error", c.Failure.Error())
	case c.caller.Name == "" && c.W.Status() >= http.StatusBadRequest:
		// A stranger cannot fill the disk, and does not go unseen.
		s.strangers.Do(func() { level = slog.LevelWarn })
	case c.W.Status() == http.StatusForbidden:
		level = slog.LevelWarn
	case c.R.Method != http.MethodGet && c.R.Method != http.MethodHead:
		level = slog.LevelInfo
	}
	s.options.Logger.Log(c.R.Context(), level, "request", fields...)
}
