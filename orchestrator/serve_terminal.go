package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/api"
	"github.com/sequester/sequester/orchestrator/internal/berths"
	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/terminal"
)

const (
	terminalsRoute   = "/v1/terminals"
	endTerminalRoute = "/v1/terminals/end"
)

// terminalDesk has a daemon's terminals.
type terminalDesk struct {
	keeper         *terminal.Keeper
	relay          *terminal.Relay // nil with an outside one
	address, owner string
}

// openTerminals starts the keeper and the built-in relay, if the config asks for terminals.
// Once stop has returned, every terminal has ended.
func (d *daemon) openTerminals(ctx context.Context) (stop func(), err error) {
	settings := d.serve.Terminal
	if settings == nil {
		return func() {}, nil
	}
	dir, err := d.state.Terminals()
	if err != nil {
		return nil, err
	}
	agent, err := terminal.NewAgent([32]byte(d.office.vault.Secret("terminal agent")), settings.Owner, dir)
	if err != nil {
		return nil, err
	}
	desk := &terminalDesk{owner: settings.Owner.Npub()}
	public, own, stopRelay := settings.Relay, settings.Relay, func() {}
	if settings.Relay == "" {
		if desk.relay, err = agent.NewRelay(); err != nil {
			return nil, err
		}
		if public, own, stopRelay, err = d.serveRelay(desk.relay); err != nil {
			return nil, err
		}
	}
	if desk.keeper, err = agent.NewKeeper(own, d.sandboxesForTerminals, d.log); err != nil {
		stopRelay()
		return nil, err
	}
	desk.address, d.terminals = public+"#"+agent.Public().Npub(), desk
	d.log.Info("terminals are on", "address", desk.address, "owner", desk.owner)

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // Sandboxes outlast the start of a drain.
	var running sync.WaitGroup
	running.Go(func() { desk.keeper.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
		stopRelay()
	}, nil
}

// serveRelay returns the URL for clients, and the keeper's own. With TLS they differ: the
// daemon need not trust its own certificate, nor be reachable under that name.
func (d *daemon) serveRelay(relay *terminal.Relay) (public, own string, stop func(), err error) {
	loopback := edge.TCP{Address: "127.0.0.1:0", Setting: "terminal.listen", Hosts: d.serve.Hosts, Logger: d.log}
	places := []edge.TCP{loopback}
	if listen, at := d.serve.Terminal.Listen, &places[0]; listen != "" {
		at.Address, at.TLSCert, at.TLSKey = listen, d.serve.TLSCert, d.serve.TLSKey
		at.InTheClear = problem.Input("terminal.listen is %s, which is not loopback, and there is no TLS", listen).
			Hint("set serve.tls_cert and serve.tls_key, or listen on 127.0.0.1 behind a tunnel")
		if at.TLSCert != "" {
			places = append(places, loopback)
		}
	}
	server := edge.NewServer(edge.DefaultLimits(), func(e *edge.Exchange) {
		e.Run(func() { relay.ServeHTTP(e.W.ResponseWriter, e.R) })
	})
	stop = func() {
		relay.Close()
		server.Stop()
	}
	for _, at := range places {
		l, err := edge.ListenTCP(at, edge.DefaultLimits())
		if err != nil {
			stop()
			return "", "", nil, err
		}
		server.Start(l)
		own = "ws" + strings.TrimPrefix(l.URL, "http")
		public = cmp.Or(public, own)
	}
	return public, own, stop, nil
}

func (d *daemon) sandboxesForTerminals() (live []terminal.Sandbox, changed <-chan struct{}) {
	all, changed := d.berths.List()
	for _, b := range all {
		open := func(ctx context.Context, use terminal.Use, rows, cols uint16) (terminal.Shell, error) {
			attached, err := b.Open(ctx, berths.Use(use), rows, cols)
			switch {
			case err == nil:
				return attached, nil
			case errors.Is(err, berths.ErrUsed):
				return nil, terminal.ErrUsed
			case errors.Is(err, berths.ErrBusy):
				return nil, terminal.ErrBusy
			case errors.Is(err, berths.ErrGone):
				return nil, terminal.ErrGone
			}
			return nil, err
		}
		live = append(live, terminal.Sandbox{Name: b.Name, Identity: b.Identity, Done: b.Done(), Open: open})
	}
	return live, changed
}

// terminalRoutes can show and end a terminal. Only the owner's signature can open one.
func (d *daemon) terminalRoutes(r *api.Router) {
	op := func(method, path, summary string) api.Op {
		return api.Op{Method: method, Path: path, Summary: summary, Roles: []wire.Role{wire.Owner}}
	}
	off := problem.Input("terminals are off, so they were %w", wire.ErrNotFound).Hint("set terminal.owner in the daemon's config, and restart it")
	api.Handle(r, op(http.MethodGet, terminalsRoute, "The address for terminals, their requests, and those that are open"),
		func(context.Context, wire.Caller, *struct{}) (*wire.Terminals, error) {
			if d.terminals == nil {
				return nil, off
			}
			return d.terminals.status(), nil
		})
	api.Handle(r, op(http.MethodPost, endTerminalRoute, "Close a session's terminal and bar its grant, whatever the relay says"),
		func(ctx context.Context, caller wire.Caller, in *struct{ Body wire.EndTerminal }) (*wire.EndedTerminal, error) {
			if d.terminals == nil {
				return nil, off
			}
			wasLive, err := d.terminals.keeper.End(ctx, in.Body.Session)
			if err != nil {
				return nil, err
			}
			d.log.Info("terminal barred", "session", in.Body.Session, "by", caller.Name)
			return &wire.EndedTerminal{Session: in.Body.Session, WasLive: wasLive}, nil
		})
}

func (t *terminalDesk) status() *wire.Terminals {
	s := t.keeper.Status()
	told := &wire.Terminals{
		Address: t.address, Owner: t.owner, Sandboxes: append([]string{}, s.Sandboxes...),
		Pending: []wire.TerminalRequest{}, Live: []wire.LiveTerminal{}, Drops: s.Drops,
	}
	if s.Fault != nil {
		told.Fault = s.Fault.Error()
	}
	for _, request := range s.Pending {
		told.Pending = append(told.Pending, wire.TerminalRequest(request))
	}
	for _, live := range s.Live {
		told.Live = append(told.Live, wire.LiveTerminal(live))
	}
	if t.relay != nil {
		r := t.relay.Drops()
		for cause, n := range map[string]uint64{
			"connections": r.Connections, "oversized": r.Oversized, "malformed": r.Malformed,
			"refused": r.Refused, "stale": r.Stale, "forged": r.Forged, "unread": r.Unread,
		} {
			told.Drops["relay-"+cause] = n
		}
	}
	return told
}

// Describe implements prometheus.Collector.
func (t *terminalDesk) Describe(descs chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(t, descs)
}

// Collect implements prometheus.Collector.
func (t *terminalDesk) Collect(metrics chan<- prometheus.Metric) {
	status := t.status()
	open := prometheus.NewDesc("sequester_terminals_open", "Terminals that are open.", nil, nil)
	metrics <- prometheus.MustNewConstMetric(open, prometheus.GaugeValue, float64(len(status.Live)))
	dropped := prometheus.NewDesc("sequester_terminal_events_dropped_total", "Events that the keeper or the built-in relay dropped.", []string{"reason"}, nil)
	for cause, n := range status.Drops {
		metrics <- prometheus.MustNewConstMetric(dropped, prometheus.CounterValue, float64(n), cause)
	}
}
