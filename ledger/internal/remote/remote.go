// Package remote speaks HTTP to a server that is not trusted: a published log or
// a witness.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/sequester/sequester/internal/problem"
)

// ErrTooLarge means that an answer was over its limit.
var ErrTooLarge = errors.New("over its size limit")

// maxRefusal is how much is read of an answer other than 200.
const maxRefusal = 1 << 10

// The transports are shared so that idle connections do not pile up in a process
// that opens the same log again and again.
var (
	direct  = newTransport(nil, onlyLoopback)
	proxied = newTransport(http.ProxyFromEnvironment, nil)
)

func newTransport(proxy func(*http.Request) (*url.URL, error), control func(string, string, syscall.RawConn) error) *http.Transport {
	return &http.Transport{
		Proxy:                  proxy,
		DialContext:            (&net.Dialer{Timeout: 10 * time.Second, Control: control}).DialContext,
		ForceAttemptHTTP2:      true,
		TLSHandshakeTimeout:    10 * time.Second,
		ResponseHeaderTimeout:  30 * time.Second,
		IdleConnTimeout:        30 * time.Second,
		MaxIdleConnsPerHost:    16,
		MaxResponseHeaderBytes: 64 << 10,
	}
}

// onlyLoopback holds the name localhost to its meaning, whatever a resolver says.
func onlyLoopback(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return fmt.Errorf("%s is not a loopback address", address)
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// A Server is a URL prefix. It is safe for concurrent use.
type Server struct {
	prefix        string // without credentials or a last slash
	authorization string
	transport     *http.Transport
	timeout       time.Duration
}

// New checks a URL prefix. token, if set, is sent as a bearer token. timeout
// bounds each request with its whole answer. No error repeats a credential.
func New(prefix, token string, timeout time.Duration) (*Server, error) {
	u, err := url.Parse(prefix)
	// A slash in a password would make its first half a port and the rest a path.
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		strings.ContainsAny(prefix, "?#") || strings.Contains(u.EscapedPath(), "@") {
		return nil, problem.Input("the URL is malformed").Hint("write it as https://HOST/PATH, with no query, and any @ in the path as %%40")
	}
	s := &Server{transport: proxied, timeout: timeout}
	if isLoopback(u.Hostname()) {
		s.transport = direct
	}
	user := u.User
	u.User = nil
	s.prefix = strings.TrimRight(u.String(), "/")

	switch {
	case token != "" && user != nil:
		return nil, problem.Input("both a token and a user name are given for %s", s).Hint("give only the one that the server wants")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, problem.Input("the token for %s is not one word of printable ASCII", s).Hint("keep the token alone in its file")
	case token != "":
		s.authorization = "Bearer " + token
	case user != nil:
		password, _ := user.Password()
		basic := http.Request{Header: http.Header{}}
		basic.SetBasicAuth(user.Username(), password)
		s.authorization = basic.Header.Get("Authorization")
	}
	if s.authorization != "" && u.Scheme == "http" && s.transport != direct {
		return nil, problem.Input("a token or password would travel to %s in the clear", s).Hint("use https, or a tunnel that ends on loopback")
	}
	return s, nil
}

// Trust replaces the system's certificates. Call it before the first request.
func (s *Server) Trust(roots *x509.CertPool) {
	s.transport = s.transport.Clone()
	s.transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}

// String returns the prefix, without credentials.
func (s *Server) String() string { return s.prefix }

// An Answer is the server's word: its body is untrusted.
type Answer struct {
	Status int
	Body   []byte
}

// Ask sends a GET or, with a body, a POST. The limit counts bytes after
// decompression. A redirect is never followed: it could take a credential
// elsewhere, or aim this machine at a server that the user did not name.
func (s *Server) Ask(ctx context.Context, path string, body []byte, limit int64) (Answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("no whole answer within %v", s.timeout))
	defer cancel()
	answer, err := s.ask(ctx, path, body, limit)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return Answer{}, fmt.Errorf("%s/%s: %w", s, path, err)
	}
	return answer, nil
}

func (s *Server) ask(ctx context.Context, path string, body []byte, limit int64) (Answer, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, s.prefix+"/"+path, bytes.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	request.Header.Set("User-Agent", "sequester")
	// Both protocols may be repeated. This tells net/http, which then retries on a
	// kept connection that the server has closed; the header is not sent.
	request.Header["Idempotency-Key"] = nil
	if s.authorization != "" {
		request.Header.Set("Authorization", s.authorization)
	}
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()

	if to, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		to.User, to.RawQuery = nil, ""
		return Answer{}, problem.Refused("it redirects to %.200q", to).Hint("if you trust that address, name it instead")
	}
	if response.StatusCode != http.StatusOK {
		text, err := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
		return Answer{response.StatusCode, text}, err
	}
	data, err := ReadAll(response.Body, response.ContentLength, limit)
	return Answer{response.StatusCode, data}, err
}

// ReadAll reads r to its end, or fails with ErrTooLarge after limit bytes. size
// is the length that r claims to have, or -1.
func ReadAll(r io.Reader, size, limit int64) ([]byte, error) {
	var data bytes.Buffer
	if size <= limit {
		data.Grow(int(max(size, 0)) + bytes.MinRead)
		if _, err := data.ReadFrom(io.LimitReader(r, limit+1)); err != nil {
			return nil, err
		}
		size = int64(data.Len())
	}
	if size > limit {
		return nil, fmt.Errorf("%w of %d bytes", ErrTooLarge, limit)
	}
	return data.Bytes(), nil
}
