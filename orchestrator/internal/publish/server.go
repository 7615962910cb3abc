package publish

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

const (
	minToken, maxToken = 16, 4 << 10
	maxConnections     = 256
	tokenHint          = "make one with: head -c 32 /dev/urandom | base64 > FILE"
)

// ServerOptions say where a log is served, and to whom.
type ServerOptions struct {
	Address string
	// Exactly one of TokenFile and Public is set.
	TokenFile string
	Public    bool
	// TLSCert and TLSKey are PEM files, both or neither.
	TLSCert, TLSKey string
}

// A Server is a listening socket for a log.
type Server struct {
	// URL is the log's prefix, with the port that was bound.
	URL      string
	listener net.Listener
	token    string // empty for a public log

	headerTimeout time.Duration
}

// Listen checks the options and binds the address.
func Listen(o ServerOptions) (*Server, error) {
	s := &Server{headerTimeout: 10 * time.Second}
	var err error
	if s.token, err = o.token(); err != nil {
		return nil, err
	}
	secure, err := o.tls()
	if err != nil {
		return nil, err
	}
	// The name is resolved once, so what is judged is what is bound.
	address, err := net.ResolveTCPAddr("tcp", o.Address)
	if err != nil {
		return nil, problem.Input("cannot listen on %q: %w", o.Address, err).Hint("write the address as HOST:PORT")
	}
	if !o.Public && secure == nil && !address.IP.IsLoopback() {
		return nil, problem.Input("auditors would send their token to %s in the clear", o.Address).
			Hint("add --tls-cert and --tls-key, or listen on loopback behind a proxy that ends TLS")
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, problem.Refused("%w", err).Hint("choose another address with --listen")
	}
	s.listener, s.URL = netutil.LimitListener(listener, maxConnections), "http://"+listener.Addr().String()
	if secure != nil {
		s.listener, s.URL = tls.NewListener(s.listener, secure), "https://"+listener.Addr().String()
	}
	return s, nil
}

func (o ServerOptions) token() (string, error) {
	if o.Public == (o.TokenFile != "") {
		return "", problem.Input("say who may read the log, with either --token-file FILE or --public").
			Hint("for auditors alone, a token; " + tokenHint)
	}
	if o.Public {
		return "", nil
	}
	token, err := home.ReadUserText("token", o.TokenFile, maxToken)
	if err == nil && (len(token) < minToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		err = problem.Input("the token in %s is not one word of at least %d ASCII characters", o.TokenFile, minToken).Hint(tokenHint)
	}
	return token, err
}

// tls offers no HTTP/2, in which one connection could ask for many bundles at once.
func (o ServerOptions) tls() (*tls.Config, error) {
	if o.TLSCert == "" && o.TLSKey == "" {
		return nil, nil
	}
	if o.TLSCert == "" || o.TLSKey == "" {
		return nil, problem.Input("--tls-cert and --tls-key go together").Hint("give both")
	}
	certificate, err := tls.LoadX509KeyPair(o.TLSCert, o.TLSKey)
	if err != nil {
		return nil, problem.Input("read the TLS certificate and key: %w", err).Hint("name PEM files: the certificate chain, and its private key")
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

// Serve answers until ctx ends, and then returns nil.
func (s *Server) Serve(ctx context.Context, source tiles.Source) error {
	handler := tiles.PublicHandler(source)
	if s.token != "" {
		handler = tiles.RequireToken(s.token, tiles.Handler(source))
	}
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    s.headerTimeout, // No request has a body.
		WriteTimeout:   2 * time.Minute,
		IdleTimeout:    15 * time.Second,
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       log.New(io.Discard, "", 0), // It would let any stranger write to our terminal.
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// Close frees the address, whether or not Serve was called.
func (s *Server) Close() { _ = s.listener.Close() }
