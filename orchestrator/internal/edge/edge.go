// Package edge is what the daemon's HTTP servers have in common before they know who
// calls: listeners, the limits on connections, headers and slow clients, the checks on
// what a browser can be made to send, and refusals as RFC 9457 problems.
package edge

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
)

// Server answers on listeners until it is stopped.
type Server struct {
	http           *http.Server
	limits         Limits
	cancelHandlers context.CancelFunc
	running        sync.WaitGroup // the listeners and their connections
	failed         chan error
}

// NewServer returns a server with no listener yet. answer must call Exchange.Run.
func NewServer(limits Limits, answer func(*Exchange)) *Server {
	handlers, cancel := context.WithCancel(context.Background())
	s := &Server{limits: limits, cancelHandlers: cancel, failed: make(chan error, 1)}
	s.http = &http.Server{
		Handler:     http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { answer(newExchange(w, r)) }),
		BaseContext: func(net.Listener) context.Context { return handlers },
		ConnContext: withConn,
		ConnState: func(c net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.running.Add(1)
			case http.StateIdle:
				c.(*Conn).awaitRequest()
			case http.StateClosed, http.StateHijacked:
				s.running.Done()
			}
		},
		ReadHeaderTimeout:            limits.Patience,
		IdleTimeout:                  limits.Idle,
		MaxHeaderBytes:               MaxHeader,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(io.Discard, "", 0), // It would let any stranger write to our log.
	}
	return s
}

// Start answers on one more listener. It must not be called once Stop has been.
func (s *Server) Start(l *Listener) {
	s.running.Go(func() {
		select {
		case s.failed <- s.http.Serve(l):
		default:
		}
	})
}

// Failed yields the error of the first listener that ends.
func (s *Server) Failed() <-chan error { return s.failed }

// Stop gives the requests in hand a moment, and cuts off the rest. Once it has returned,
// no handler is running, but one that took over its connection.
func (s *Server) Stop() {
	grace, cancel := context.WithTimeout(context.Background(), s.limits.Linger)
	defer cancel()
	_ = s.http.Shutdown(grace)
	_ = s.http.Close()
	s.cancelHandlers()
	s.running.Wait()
}
