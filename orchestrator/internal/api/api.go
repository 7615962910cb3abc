// Package api is the daemon's HTTP face. It finds out who calls, holds each route
// to its roles and each request to its limits, and describes itself in OpenAPI.
//
// A request meets, in this order: the limits and checks of package edge, the guard of
// its route (guard.go), the route's schema, and its handler. No body is read before
// the guard.
package api

import (
	"context"
	"io"
	"iter"
	"log/slog"
	"net/http"

	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Jobs is the service behind the routes. A route has checked the caller's role;
// each method checks ownership and Caller.Reaches.
type Jobs interface {
	Info(wire.Caller) wire.Info
	Upload(context.Context, wire.Caller, wire.UploadKind, io.Reader) (wire.Upload, error)
	Submit(ctx context.Context, caller wire.Caller, submit wire.Submit, idempotencyKey string) (job wire.Job, created bool, err error)
	Get(caller wire.Caller, id string) (wire.Job, error)
	List(wire.Caller, wire.Query) (wire.Page, error)
	Cancel(caller wire.Caller, id string) (wire.Job, error)
	File(caller wire.Caller, id, name string) ([]byte, error)
	// Watch yields a job's present state, then each change until it is final. With
	// no id, it yields the changes of all visible jobs. It ends with ctx.
	Watch(ctx context.Context, caller wire.Caller, id string) (iter.Seq[wire.Job], error)
}

// Options say what is served, and where. Only Console and Routes may be left out.
type Options struct {
	Jobs  Jobs
	Log   tiles.Source
	Serve *config.Serve
	State home.State

	Metrics http.Handler
	// Console is served at / and /assets/ to anyone, so it holds only static files.
	Console http.Handler
	// Ready says why no job would be accepted now.
	Ready  func() error
	Logger *slog.Logger
	// Routes add to the API, with Handle.
	Routes []func(*Router)
}
