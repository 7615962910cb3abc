// Package egress carries a sandbox's connections to what its policy lists: hosts through
// an HTTP proxy, ports of the machine's loopback, and services, to which it adds a credential.
//
// Every way out ends in Egress.dial, which takes an attempt that is checked and recorded.
package egress

import (
	"context"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
)

const (
	// maxOpen bounds tunnels and requests together.
	maxOpen = 256
	// Each try is an entry in the ledger, so past a burst they wait their turn.
	tryBurst, triesPerSecond = 1000, 5
)

// Options say what an Egress allows.
type Options struct {
	Policy reach.Policy
	// Secrets holds those of Owner, which is a bot's name, or "" for `run`.
	Secrets *credential.Secrets
	Owner   string
	// Record returns once a connection is durably on record. An error denies it.
	Record func(actor.Connection) error
	// Alive, if set, is asked every second. Once it is false, the Egress ends for good.
	Alive func() bool
}

// network is all that an Egress does to the world outside.
type network struct {
	resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	dial    func(ctx context.Context, address netip.AddrPort) (net.Conn, error)
	own     func() ([]netip.Addr, error)
	roots   *x509.CertPool // nil for the machine's
}

// Egress serves one sandbox. As a handler it needs a real http.Server that speaks HTTP/1,
// and its tunnels are fastest if that has plain TCP connections.
type Egress struct {
	Options
	network  network
	services map[string]*service
	plain    *http.Transport
	tries    *rate.Limiter
	overflow rate.Sometimes

	life   context.Context
	end    context.CancelFunc
	active sync.WaitGroup

	mu     sync.Mutex
	open   int
	byPort map[uint16]int
}

// New dials nothing. It fails unless each service's secret is stored for its URL.
func New(o Options) (*Egress, error) { return start(o, realNetwork(), time.Second) }

func start(o Options, n network, askAliveEvery time.Duration) (*Egress, error) {
	e := &Egress{
		Options: o, network: n, services: map[string]*service{}, byPort: map[uint16]int{},
		tries: rate.NewLimiter(triesPerSecond, tryBurst), overflow: rate.Sometimes{Interval: time.Minute},
	}
	e.plain = e.newTransport("")
	for _, declared := range o.Policy.Services {
		s, err := e.newService(declared)
		if err != nil {
			return nil, err
		}
		e.services[declared.Name] = s
	}
	e.life, e.end = context.WithCancel(context.Background())
	if o.Alive != nil && !o.Policy.Empty() {
		e.active.Go(func() { e.watch(askAliveEvery) })
	}
	return e, nil
}

func (e *Egress) watch(every time.Duration) {
	defer e.end()
	for ticks := time.Tick(every); e.Alive(); {
		select {
		case <-ticks:
		case <-e.life.Done():
			return
		}
	}
}

// Takes reports whether a request is for the Egress. Ask before any router that cleans paths.
func (e *Egress) Takes(r *http.Request) bool {
	return r.Method == http.MethodConnect || r.URL.IsAbs() || strings.HasPrefix(r.URL.Path, reach.ServiceRoot)
}

// ServeHTTP answers a request that Takes has taken.
func (e *Egress) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route, serve := actor.RouteService, e.serveService
	switch {
	case r.Method == http.MethodConnect:
		route, serve = actor.RouteHost, e.serveConnect
	case r.URL.IsAbs():
		route, serve = actor.RouteHost, e.serveProxy
	}
	leave, err := e.enter(route)
	if err != nil {
		refuse(w, err)
		return
	}
	defer leave()
	if r.Method != http.MethodConnect {
		ctx, release := e.tie(w, r)
		defer release()
		r = r.WithContext(ctx)
	}
	if err := serve(w, r); err != nil {
		refuse(w, err)
	}
}

// tie lifts the server's deadlines from a request, and ends it with the Egress instead,
// even if the client has stalled.
func (e *Egress) tie(w http.ResponseWriter, r *http.Request) (_ context.Context, release func()) {
	control := http.NewResponseController(w)
	setDeadline := func(t time.Time) { _, _ = control.SetReadDeadline(t), control.SetWriteDeadline(t) } // Only a socket can stall.
	setDeadline(time.Time{})
	ctx, cancel := context.WithCancel(r.Context())
	interrupted := make(chan struct{})
	prevent := context.AfterFunc(e.life, func() {
		defer close(interrupted)
		cancel()
		setDeadline(time.Now())
	})
	return ctx, func() {
		if cancel(); !prevent() {
			<-interrupted
		}
	}
}

// join makes Close wait for e.active.Done, unless the Egress has ended.
func (e *Egress) join() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life.Err() != nil {
		return false
	}
	e.active.Add(1)
	return true
}

// enter takes one of the maxOpen places. Of those who find none, one a minute is recorded.
func (e *Egress) enter(route actor.Route) (leave func(), _ error) {
	if !e.join() {
		return nil, errEnded()
	}
	e.mu.Lock()
	e.open++
	full := e.open > maxOpen
	e.mu.Unlock()
	leave = func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.open--
		e.active.Done()
	}
	if !full {
		return leave, nil
	}
	defer leave()
	refused := &refusal{http.StatusTooManyRequests, actor.LimitReached, "this sandbox has too many connections open"}
	e.overflow.Do(func() { _ = e.deny(actor.Connection{Route: route, Target: "too many connections"}, refused) })
	return nil, refused
}

// Connections returns how many connections are open to each declared port.
func (e *Egress) Connections() map[uint16]int {
	e.mu.Lock()
	defer e.mu.Unlock()
	counts := map[uint16]int{}
	for _, port := range e.Policy.Ports {
		counts[port] = e.byPort[port]
	}
	return counts
}

// Close ends every tunnel, request and ServePort. Nothing is recorded after it returns.
func (e *Egress) Close() {
	e.mu.Lock()
	e.end()
	e.mu.Unlock()
	e.active.Wait()
	for _, s := range e.services {
		s.transport.CloseIdleConnections()
	}
}
