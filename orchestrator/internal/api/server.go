package api

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/access"
	"github.com/sequester/sequester/orchestrator/internal/edge"
)

// Server is the API, bound to its addresses.
type Server struct {
	options     Options
	limits      limits
	router      *Router
	description []byte

	listeners []*edge.Listener
	url       string

	users    access.Users
	tokens   *access.Tokens
	sessions access.Sessions

	requests, streams edge.Tally
	strangers         rate.Sometimes
	watchers          watchers
}

// Addresses are where a daemon listens.
type Addresses struct {
	Socket string
	// URL has the port that was bound, and is empty without serve.listen.
	URL string
}

// Listen binds the socket, and the TCP address if there is one. Connections wait
// until Serve is called.
func Listen(options Options) (*Server, error) { return listen(options, defaultLimits()) }

func listen(options Options, limits limits) (_ *Server, err error) {
	s := &Server{
		options: options, limits: limits, tokens: access.OpenTokens(options.State),
		strangers: rate.Sometimes{First: 10, Interval: time.Second}, watchers: watchers{stopping: make(chan struct{})},
	}
	if s.users, err = access.NewUsers(options.Serve.Users); err != nil {
		return nil, err
	}
	if err := s.route(); err != nil {
		return nil, err
	}
	if options.Serve.Listen != "" {
		tcp, err := s.listenTCP()
		if err != nil {
			return nil, err
		}
		s.listeners, s.url = append(s.listeners, tcp), tcp.URL
	}
	unix, err := edge.ListenUnix(options.Serve.Socket, "serve.socket", limits.Limits)
	if err != nil {
		s.Close()
		return nil, err
	}
	s.listeners = append(s.listeners, unix)
	return s, nil
}

func (s *Server) listenTCP() (*edge.Listener, error) {
	settings := s.options.Serve
	return edge.ListenTCP(edge.TCP{
		Address: settings.Listen, Setting: "serve.listen", TLSCert: settings.TLSCert, TLSKey: settings.TLSKey, Hosts: settings.Hosts, Logger: s.options.Logger,
		InTheClear: problem.Input("serve.listen is %s, where tokens and source would travel in the clear", settings.Listen).
			Hint("set serve.tls_cert and serve.tls_key, or listen on 127.0.0.1 behind a proxy that ends TLS"),
	}, s.limits.Limits)
}

func (s *Server) route() (err error) {
	s.router = newRouter(s)
	own := []func(*Router){s.statusRoutes, s.descriptionRoute, s.jobRoutes, s.eventRoutes, s.tokenRoutes, s.sessionRoutes, s.consoleRoutes}
	for _, add := range append(own, s.options.Routes...) {
		add(s.router)
	}
	s.description, err = s.router.description()
	return err
}

// Addresses returns where the server listens.
func (s *Server) Addresses() Addresses { return Addresses{Socket: s.options.Serve.Socket, URL: s.url} }

// Serve answers until ctx ends, and then returns nil. It goes on while a running
// job is watched, for at most serve.drain, and gives the requests in hand a moment.
// Once it has returned, no handler is running.
func (s *Server) Serve(ctx context.Context) error {
	server := edge.NewServer(s.limits.Limits, s.answer)
	defer server.Stop()
	for _, l := range s.listeners {
		server.Start(l)
	}
	select {
	case err := <-server.Failed():
		return err
	case <-ctx.Done():
	}

	s.watchers.drain(s.options.Serve.Drain, s.limits.Linger)
	return nil
}

// Close frees the addresses of a server that will not be served.
func (s *Server) Close() {
	for _, l := range s.listeners {
		_ = l.Close()
	}
}
