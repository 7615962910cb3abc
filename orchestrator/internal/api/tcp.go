package api

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
)

// listenTCP binds serve.listen, and settles the names that the daemon goes by.
func (s *Server) listenTCP() (*listener, error) {
	settings := s.options.Serve
	// The name is resolved once, so what is judged is what is bound.
	address, err := net.ResolveTCPAddr("tcp", settings.Listen)
	if err != nil {
		return nil, problem.Input("cannot listen on %q: %w", settings.Listen, err).Hint("write serve.listen as HOST:PORT")
	}
	l, scheme := &listener{limits: s.limits}, "http"
	if settings.TLSCert != "" {
		if s.hosts.certificate, err = loadCertificate(settings.TLSCert, settings.TLSKey, s.options.Logger); err != nil {
			return nil, err
		}
		// No HTTP/2: with one request at a time, a limit on connections limits the work.
		l.tls, scheme = &tls.Config{GetCertificate: s.hosts.certificate.get, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}, "https"
	} else if !address.IP.IsLoopback() {
		return nil, problem.Input("serve.listen is %s, where tokens and source would travel in the clear", settings.Listen).
			Hint("set serve.tls_cert and serve.tls_key, or listen on 127.0.0.1 behind a proxy that ends TLS")
	}
	if l.Listener, err = net.ListenTCP("tcp", address); err != nil {
		return nil, problem.Refused("%w", err).Hint("choose another address for serve.listen")
	}

	for _, host := range settings.Hosts {
		s.hosts.names = append(s.hosts.names, hostName(host))
	}
	name := hostName(settings.Listen)
	if address.IP == nil || address.IP.IsUnspecified() {
		name = s.hosts.first()
	}
	s.hosts.names = append(s.hosts.names, name)
	s.url = scheme + "://" + net.JoinHostPort(name, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	return l, nil
}

// first returns a name by which to reach a daemon that listens on all addresses.
func (h hosts) first() string {
	leaf := h.certificate.current().Leaf
	names := append([]string{}, h.names...)
	for _, name := range leaf.DNSNames {
		if !strings.Contains(name, "*") {
			names = append(names, name)
		}
	}
	for _, address := range leaf.IPAddresses {
		names = append(names, address.String())
	}
	return cmp.Or(append(names, "localhost")...)
}

// certificate follows a pair of files, so that a renewal needs no restart.
type certificate struct {
	certFile, keyFile string
	logger            *slog.Logger

	mu     sync.Mutex
	pair   *tls.Certificate
	loaded time.Time
}

func loadCertificate(certFile, keyFile string, logger *slog.Logger) (*certificate, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile, logger: logger}
	if err := c.load(); err != nil {
		return nil, problem.Input("read the TLS certificate and key: %w", err).
			Hint("serve.tls_cert and serve.tls_key name PEM files: the certificate chain, and its private key")
	}
	return c, nil
}

func (c *certificate) load() error {
	c.loaded = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return err
	}
	if pair.Leaf, err = x509.ParseCertificate(pair.Certificate[0]); err == nil {
		c.pair = &pair
	}
	return err
}

func (c *certificate) current() *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.loaded) >= time.Minute {
		if err := c.load(); err != nil {
			c.logger.Warn("the TLS certificate could not be read again, so the earlier one stays in use", "error", err.Error())
		}
	}
	return c.pair
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current(), nil }

func (c *certificate) names(host string) bool { return c.current().Leaf.VerifyHostname(host) == nil }
