package edge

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

// TCP says where to listen on a network.
type TCP struct {
	// Address is HOST:PORT, and Setting is its name in the config.
	Address, Setting string
	TLSCert, TLSKey  string
	// Hosts are further names to accept in a Host header.
	Hosts []string
	// InTheClear is the error for an address off loopback without TLS. Nil allows that.
	InTheClear error
	Logger     *slog.Logger
}

// ListenTCP binds an address, and settles the names that the daemon goes by there.
func ListenTCP(at TCP, limits Limits) (*Listener, error) {
	// The name is resolved once, so what is judged is what is bound.
	address, err := net.ResolveTCPAddr("tcp", at.Address)
	if err != nil {
		return nil, problem.Input("cannot listen on %q: %w", at.Address, err).Hint("write %s as HOST:PORT", at.Setting)
	}
	l, scheme := &Listener{limits: limits}, "http"
	if at.TLSCert != "" {
		if l.hosts.certificate, err = loadCertificate(at.TLSCert, at.TLSKey, at.Logger); err != nil {
			return nil, err
		}
		// No HTTP/2: with one request at a time, a limit on connections limits the work.
		l.tls, scheme = &tls.Config{GetCertificate: l.hosts.certificate.get, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}, "https"
	} else if !address.IP.IsLoopback() && at.InTheClear != nil {
		return nil, at.InTheClear
	}
	if l.Listener, err = net.ListenTCP("tcp", address); err != nil {
		return nil, problem.Refused("%w", err).Hint("choose another address for %s", at.Setting)
	}

	for _, host := range at.Hosts {
		l.hosts.names = append(l.hosts.names, hostName(host))
	}
	name := hostName(at.Address)
	if address.IP == nil || address.IP.IsUnspecified() {
		name = l.hosts.first()
	}
	l.hosts.names = append(l.hosts.names, name)
	l.URL = scheme + "://" + net.JoinHostPort(name, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	return l, nil
}

// first returns a name by which to reach a daemon that listens on all addresses.
func (h hosts) first() string {
	if h.certificate == nil {
		return "127.0.0.1" // The other names may be known only inside a container.
	}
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
