package api

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sequester/sequester/orchestrator/internal/access"
)

// Server is the API, bound to its addresses.
type Server struct {
	options     Options
	limits      limits
	router      *Router
	description []byte

	listeners []net.Listener
	url       string
	hosts     hosts

	users    access.Users
	tokens   *access.Tokens
	sessions access.Sessions

	requests, streams tally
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
		s.listeners = append(s.listeners, tcp)
	}
	unix, err := listenUnix(options.Serve.Socket)
	if err != nil {
		s.Close()
		return nil, err
	}
	s.listeners = append(s.listeners, &listener{Listener: unix, limits: limits})
	return s, nil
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
	handlers, cancelHandlers := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup // the listeners and their connections
	server := &http.Server{
		Handler:     http.HandlerFunc(s.answer),
		BaseContext: func(net.Listener) context.Context { return handlers },
		ConnContext: withConn,
		ConnState: func(c net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				running.Add(1)
			case http.StateIdle:
				c.(*conn).awaitRequest()
			case http.StateClosed:
				running.Done()
			}
		},
		ReadHeaderTimeout:            s.limits.patience,
		IdleTimeout:                  s.limits.idle,
		MaxHeaderBytes:               maxHeader,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(io.Discard, "", 0), // It would let any stranger write to our log.
	}
	defer running.Wait()
	defer cancelHandlers()
	defer server.Close()
	failed := make(chan error, len(s.listeners))
	for _, l := range s.listeners {
		running.Go(func() { failed <- server.Serve(l) })
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	s.watchers.drain(s.options.Serve.Drain, s.limits.linger)
	grace, cancel := context.WithTimeout(handlers, s.limits.linger)
	defer cancel()
	_ = server.Shutdown(grace) // What is left after that is cut off.
	return nil
}

// Close frees the addresses of a server that will not be served.
func (s *Server) Close() {
	for _, l := range s.listeners {
		_ = l.Close()
	}
}
