// Package client talks to a daemon. It believes none of its answers: each has a
// limit on size and time, and whoever prints their text must escape it.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// The variables that stand in for empty Options.
const (
	AddressVariable = "SEQUESTER_DAEMON"
	TokenVariable   = "SEQUESTER_TOKEN"
	CAVariable      = "SEQUESTER_CA"
)

const (
	maxTokenBytes = 4 << 10
	maxCABytes    = 1 << 20
)

// Options say which daemon to talk to.
type Options struct {
	// Address is a URL, or the path of a socket.
	Address   string
	TokenFile string
	// CAFile holds the only certificates that may vouch for the daemon.
	CAFile string
}

// Client is one daemon. It is safe for concurrent use.
type Client struct {
	// OnRetry, if set, is told once for each outage that the client is waiting out.
	OnRetry func(error)

	address   string // for messages
	named     bool
	prefix    string // of every URL
	token     string
	transport *http.Transport
	// patience is how long an outage is waited out, and silence how long an answer may stall.
	patience, silence time.Duration
}

// Find returns the daemon that is named, whether or not it is up; else the one that
// answers on the state folder's socket; else nil.
func Find(ctx context.Context, o Options) (*Client, error) {
	if o.Address = cmp.Or(o.Address, os.Getenv(AddressVariable)); o.Address != "" {
		return o.open()
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	c, err := FindLocal(ctx, state)
	if c != nil && o.TokenFile != "" { // The variable's token is for a daemon that is named.
		if c.token, err = o.token(); err != nil {
			return nil, err
		}
	}
	return c, err
}

// FindLocal returns the daemon that answers on a state folder's socket, or nil.
func FindLocal(ctx context.Context, state home.State) (*Client, error) {
	s := socket{path: state.Socket(), trust: ownOrRoot}
	conn, err := s.dial(ctx, "", "")
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ECONNREFUSED):
		return nil, nil // A killed daemon leaves its socket behind.
	case errors.Is(err, fs.ErrPermission) && !exists(s.path):
		return nil, nil // The state folder is closed to us, which its next user will explain.
	case errors.Is(err, ErrStranger):
		return nil, err
	case err != nil:
		return nil, problem.Refused("look for a daemon: %w", err).Hint("if no daemon of yours is running, remove %s", s.path)
	}
	_ = conn.Close() // Nothing was sent.
	return onSocket(s), nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// String returns the daemon's address.
func (c *Client) String() string { return c.address }

// Named reports whether the user chose this daemon, so that nothing may stand in for it.
func (c *Client) Named() bool { return c.named }

// Close drops the connections that are idle.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func newClient(address, prefix string) *Client {
	return &Client{address: address, prefix: prefix, patience: 5 * time.Minute, silence: 2 * time.Minute, transport: &http.Transport{
		ForceAttemptHTTP2:      true,
		TLSHandshakeTimeout:    10 * time.Second,
		IdleConnTimeout:        20 * time.Second,
		MaxIdleConnsPerHost:    8,
		MaxResponseHeaderBytes: 64 << 10,
	}}
}

func onSocket(s socket) *Client {
	c := newClient(s.path, "http://localhost")
	c.transport.DialContext = s.dial
	return c
}

func (o Options) open() (c *Client, err error) {
	switch path, isUnix := strings.CutPrefix(o.Address, "unix://"); {
	case isUnix, !strings.Contains(path, ":"), strings.HasPrefix(path, "/"), strings.HasPrefix(path, "."):
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		c = onSocket(socket{path: path})
	default:
		if c, err = onNetwork(o.Address); err != nil {
			return nil, err
		}
	}
	if strings.HasPrefix(c.prefix, "https:") {
		roots, err := o.Roots(nil)
		if err != nil {
			return nil, err
		}
		c.transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	if c.token, err = o.token(); err != nil {
		return nil, err
	}
	c.named = true
	return c, nil
}

// token returns "" if none is given. No error repeats it.
func (o Options) token() (token string, err error) {
	if o.TokenFile == "" {
		token = strings.TrimSpace(os.Getenv(TokenVariable))
	} else if token, err = home.ReadUserText("token", o.TokenFile, maxTokenBytes); err != nil {
		return "", err
	} else if token == "" {
		return "", problem.Input("the token file %s is empty", o.TokenFile).Hint("put in it the token that the daemon's owner gave you")
	}
	if len(token) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", problem.Input("the token in %s is not one word of printable ASCII", cmp.Or(o.TokenFile, TokenVariable)).
			Hint("give the token alone")
	}
	return token, nil
}

// Roots returns the certificates of the private CA together with those of others,
// if that is set. With no private CA it returns nil, which means the system's.
func (o Options) Roots(others func() (*x509.CertPool, error)) (*x509.CertPool, error) {
	file := cmp.Or(o.CAFile, os.Getenv(CAVariable))
	if file == "" {
		return nil, nil
	}
	if strings.Contains(file, "-----BEGIN") {
		return nil, problem.Input("%s holds a certificate or a key, not a path", CAVariable).Hint("save the certificate in a file, and name that")
	}
	text, err := home.ReadUserText("the CA file", file, maxCABytes)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if others != nil {
		if pool, err = others(); err != nil {
			return nil, err
		}
	}
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, problem.Input("the CA file %s holds no certificate", file).Hint("it must be PEM, with a line -----BEGIN CERTIFICATE-----")
	}
	return pool, nil
}
