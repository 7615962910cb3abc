package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func (s *Server) statusRoutes(r *Router) {
	healthy := func(c *call) *written { return writes(func() { c.W.Send(textType, []byte("ok\n")) }) }
	register(r, Op{
		Method: http.MethodGet, Path: "/healthz", Summary: "Whether the daemon answers", public: true, answers: answersWith("It does", textType),
	}, func(c *call, _ *struct{}) (*written, error) { return healthy(c), nil })

	register(r, Op{
		Method: http.MethodGet, Path: "/readyz", Summary: "Whether the daemon takes jobs", public: true, answers: answersWith("It does", textType),
	}, func(c *call, _ *struct{}) (*written, error) {
		switch err := s.options.Ready(); {
		case errors.Is(err, wire.ErrDraining):
			return nil, edge.Refuse(http.StatusServiceUnavailable, wire.ErrDraining.Error(), "try again when it is back")
		case err != nil: // Anyone may ask, so the cause is only logged.
			s.strangers.Do(func() { c.Failure = err })
			return nil, edge.Refuse(http.StatusServiceUnavailable, "the daemon takes no jobs now", "its log says why")
		}
		return healthy(c), nil
	})

	register(r, Op{
		Method: http.MethodGet, Path: "/metrics", Summary: "Metrics for Prometheus", Roles: wire.Roles(), answers: answersWith("The text format", textType),
	}, func(c *call, _ *struct{}) (*written, error) {
		return writes(func() { s.options.Metrics.ServeHTTP(c.W, c.R) }), nil
	})

	Handle(r, Op{Method: http.MethodGet, Path: "/v1/info", Summary: "The daemon, and who the caller is", Roles: wire.Roles()},
		func(_ context.Context, caller wire.Caller, _ *struct{}) (*wire.Info, error) {
			info := s.options.Jobs.Info(caller)
			return &info, nil
		})

	log := tiles.Handler(s.options.Log)
	if s.options.Serve.PublicLog {
		log = tiles.PublicHandler(s.options.Log)
	}
	type logFile struct {
		Path string `path:"path" doc:"checkpoint, witnessed, or a tile's path with its slashes"`
	}
	register(r, Op{
		Method: http.MethodGet, Path: "/log/{path...}", Summary: "The ledger, as c2sp.org/tlog-tiles", Roles: wire.Roles(), public: s.options.Serve.PublicLog,
		answers: answersWith("A file of the log", textType, bytesType),
	}, func(c *call, _ *logFile) (*written, error) {
		return writes(func() { http.StripPrefix("/log", log).ServeHTTP(c.W, c.R) }), nil
	})
	r.noFolder("/log")
}

// consoleRoutes are open to anyone, and to a link on another site.
func (s *Server) consoleRoutes(r *Router) {
	if s.options.Console != nil {
		r.mux.Handle("GET /{$}", s.options.Console)
		r.mux.Handle("GET /assets/", s.options.Console)
		r.noFolder("/assets")
	}
}

// noFolder keeps the mux from redirecting a prefix to its folder.
func (r *Router) noFolder(prefix string) {
	r.mux.HandleFunc(prefix, func(w http.ResponseWriter, _ *http.Request) { noRoute().Send(w) })
}
