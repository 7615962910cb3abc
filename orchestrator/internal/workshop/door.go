package workshop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/review"
)

const (
	maxConnections = 128
	// maxEvent is what the hook sends at most. Some hosts pass the conversation along.
	maxEvent = 8 << 20
	// maxBodies bounds the requests under way together. They are held in the keeper's
	// memory, which the sandbox's own limit does not cover.
	maxBodies = 2 * broker.MaxVisitBytes
	// Requests past this rate wait, so that no agent can flood the ledger.
	requestRate, requestBurst = 20, 500
)

// door serves the one way out of a workshop.
type door struct {
	keeper *Keeper
	plan   Plan
	caller *authority.Caller
	meter  *meter

	switchboard *broker.Switchboard
	egress      *broker.Egress
	routes      *http.ServeMux
	server      *http.Server
	pace        *rate.Limiter
	bodies      *semaphore.Weighted
	connections atomic.Int32

	// life is the handlers' context. mu is held to end it, and to add to handlers.
	life     context.Context
	end      context.CancelFunc
	mu       sync.Mutex
	handlers sync.WaitGroup
}

var errClosed = errors.New("sequester: the door is closed")

func (k *Keeper) openDoor(w *Workshop) (*door, error) {
	egress, err := broker.NewEgress(broker.EgressOptions{
		Policy: w.plan.Egress, Secrets: k.Secrets, Owner: w.plan.SecretsOf, Alive: func() bool { return !w.Evicted() },
		Record: func(c actor.Connection) error { return w.caller.RecordConnection(w.Identity(), c) },
	})
	if err != nil {
		return nil, err
	}
	for _, port := range w.plan.Egress.Ports {
		go egress.ServePort(port, w.Port(port))
	}
	d := &door{
		keeper: k, plan: w.plan, caller: w.caller, meter: &meter{Actor: ForBroker(w.caller), limit: w.plan.Tokens},
		switchboard: broker.NewSwitchboard(k.Log), egress: egress, routes: http.NewServeMux(),
		pace: rate.NewLimiter(requestRate, requestBurst), bodies: semaphore.NewWeighted(maxBodies),
	}
	d.life, d.end = context.WithCancel(context.Background())
	d.routes.HandleFunc("/model/{provider}/{route...}", d.serveModel)
	d.routes.HandleFunc("POST "+actor.MCPRoute, d.serveTools)
	d.routes.HandleFunc("POST "+review.HookRoute, d.serveHook)
	d.server = &http.Server{
		Handler: d, ConnState: d.count, BaseContext: func(net.Listener) context.Context { return d.life },
		ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // Its lines would quote the sandbox.
	}
	go d.server.Serve(w.Door()) //nolint:errcheck // It ends with the sandbox.
	return d, nil
}

// count bounds connections without wrapping them, which would keep a tunnel from splicing.
func (d *door) count(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if d.connections.Add(1) > maxConnections {
			_ = conn.Close()
		}
	case http.StateHijacked, http.StateClosed:
		d.connections.Add(-1)
	}
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if d.pace.Wait(r.Context()) != nil || !d.enter() {
		http.Error(w, errClosed.Error(), http.StatusServiceUnavailable)
		return
	}
	defer d.handlers.Done()
	if d.egress.Takes(r) {
		d.egress.ServeHTTP(w, r)
		return
	}
	size := r.ContentLength
	if size < 0 || size > broker.MaxVisitBytes { // No route reads more.
		size = broker.MaxVisitBytes
	}
	if d.bodies.Acquire(r.Context(), size) != nil {
		http.Error(w, errClosed.Error(), http.StatusServiceUnavailable)
		return
	}
	defer d.bodies.Release(size)
	d.routes.ServeHTTP(w, r)
}

// enter counts one more handler, unless the door is closing.
func (d *door) enter() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil {
		return false
	}
	d.handlers.Add(1)
	return true
}

func (d *door) serveModel(w http.ResponseWriter, r *http.Request) {
	visit := broker.Visit{Actor: d.meter, Provider: r.PathValue("provider"), Model: d.plan.Model, Route: "/" + r.PathValue("route")}
	visit.Find = func() (broker.Upstream, broker.KeySource, error) {
		if visit.Provider != d.plan.Provider {
			return broker.Upstream{}, broker.KeySource{}, fmt.Errorf("this sandbox has only the provider %s", d.plan.Provider)
		}
		return d.keeper.FindProvider(visit.Provider)
	}
	d.switchboard.Serve(w, r, visit)
}

func (d *door) serveTools(w http.ResponseWriter, r *http.Request) {
	message, ok := readBody(w, r, actor.MaxCall)
	if !ok {
		return
	}
	if err := d.keeper.Tools.Answer(w, r, message, d.caller); problem.IsInput(err) {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if err != nil {
		d.keeper.Log.Error("a tool of the authority failed", "actor", d.plan.Actor, "error", err)
	}
}

// serveHook answers as the hook program expects. On any status but 200 that denies by itself.
func (d *door) serveHook(w http.ResponseWriter, r *http.Request) {
	event, ok := readBody(w, r, maxEvent)
	if !ok {
		return
	}
	stdout, allowed := d.plan.Host.AnswerEvent(r.Context(), event, gate{d})
	code := 2
	if allowed {
		code = 0
	}
	fmt.Fprintf(w, "%d%s\x00", code, stdout)
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, bool) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if err != nil {
		http.Error(w, fmt.Sprintf("sequester: the body is cut, or over %d MiB", limit>>20), http.StatusRequestEntityTooLarge)
	}
	return body, err == nil
}

// close returns once no handler is running.
func (d *door) close() {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	_ = d.server.Close() // The listener may have gone with the sandbox.
	d.switchboard.Close()
	d.egress.Close()
	d.handlers.Wait()
}
