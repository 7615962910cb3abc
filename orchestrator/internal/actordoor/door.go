// Package actordoor is where agents and devices reach the authority. It shares no route
// and no credential with the owner's API, and the user at the other end of its socket
// counts for nothing.
//
// A request meets, in this order: the limits and checks of package edge, its route, its
// credential and the limits on its actor (guard.go), and its handler. Only an open route
// reads a body before it knows the actor.
package actordoor

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// Options say what is served, and where. Only Routes may be left out.
type Options struct {
	Authority *authority.Authority
	Settings  *config.Authority
	// Serve gives the certificate, the host names and the length of a drain.
	Serve  *config.Serve
	State  home.State
	Logger *slog.Logger
	// Version is what MCP clients are told.
	Version string
	// Routes add to the door, with Handle.
	Routes []func(*Door)
}

// Door is the actors' server, bound to its addresses.
type Door struct {
	options Options
	mux     *http.ServeMux
	server  *edge.Server
	tools   *authority.Tools

	requests edge.Tally
	// ended is by actor, and strangers by peer.
	ended, strangers meter
	warnings, faults rate.Sometimes

	// mu guards the rest, and is held to add to calls.
	mu       sync.Mutex
	url      string
	stopping bool
	calls    sync.WaitGroup
}

// Listen opens the door on its socket, and on TCP if that is configured or remembered.
// It answers from then on, until it is closed.
func Listen(options Options) (*Door, error) {
	d := &Door{
		options: options, mux: http.NewServeMux(), tools: authority.NewTools(options.Version),
		ended: meter{burst: endedBurst, every: endedEvery}, strangers: meter{burst: strangerBurst, every: strangerEvery},
		warnings: rate.Sometimes{First: 10, Interval: time.Minute}, faults: rate.Sometimes{First: 100, Interval: time.Minute},
	}
	d.ownRoutes()
	for _, add := range options.Routes {
		add(d)
	}
	d.server = edge.NewServer(limits(), d.answer)
	socket, err := edge.ListenUnix(options.Settings.Socket, "authority.socket", limits())
	if err != nil {
		return nil, err
	}
	if err := d.reopenTCP(); err != nil {
		_ = socket.Close()
		return nil, err
	}
	d.server.Start(socket)
	return d, nil
}

// Serve waits until ctx ends, and then closes the door and returns nil. The calls in
// flight first get up to serve.drain to finish, unless hurry is closed.
func (d *Door) Serve(ctx context.Context, hurry <-chan struct{}) error {
	defer d.Close()
	select {
	case err := <-d.server.Failed():
		return err
	case <-ctx.Done():
	}
	d.refuseNewCalls()
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		d.calls.Wait()
	}()
	select {
	case <-finished:
	case <-hurry:
	case <-time.After(d.options.Serve.Drain):
	}
	return nil
}

// Close frees the addresses. Once it has returned no handler is running, so the ledger
// may be closed.
func (d *Door) Close() {
	d.refuseNewCalls()
	d.server.Stop()
}

func (d *Door) refuseNewCalls() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopping = true
}

// enter counts a call in flight, unless the door is closing.
func (d *Door) enter() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopping {
		return stopping()
	}
	d.calls.Add(1)
	return nil
}

func stopping() error {
	return edge.Refuse(http.StatusServiceUnavailable, "the daemon is stopping", "try again when it is back; its owner starts it with `sequester serve`")
}
