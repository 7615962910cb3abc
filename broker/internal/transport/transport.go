// Package transport carries requests to the one provider, and explains why a
// provider could not be reached.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"
)

const connectTimeout = 15 * time.Second

var errNotLoopback = errors.New("the name resolves to an address outside loopback")

// Options says how a provider is reached.
type Options struct {
	Proxy        *url.URL // nil for none, whatever the environment says
	LoopbackOnly bool     // checked on each address, after name resolution
	// Lasting is for a Transport that serves for days. It pings a silent HTTP/2 connection,
	// or one that died while a laptop slept would take every call.
	Lasting bool
}

// Transport follows no redirect, keeps no cookie and decodes no compression.
// Once connected it has no timeout: a model may think for minutes, and the
// caller's context bounds the wait.
type Transport struct{ http *http.Transport }

// New returns a Transport with no connection yet.
func New(o Options) *Transport {
	dialer := &net.Dialer{Timeout: connectTimeout}
	if o.LoopbackOnly {
		dialer.Control = checkLoopback
	}
	http2 := &http.HTTP2Config{}
	if o.Lasting {
		http2.SendPingTimeout = 30 * time.Second
	}
	return &Transport{&http.Transport{
		Proxy:                  http.ProxyURL(o.Proxy),
		DialContext:            dialer.DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 64 << 10,
		HTTP2:                  http2,
		// These last as long as a stream. What is larger goes past them.
		WriteBufferSize: 1 << 10, ReadBufferSize: 1 << 10,
		// Only HTTP/2 connections are kept. net/http logs the bytes that arrive
		// on an idle HTTP/1 connection, and they could be the key.
		MaxIdleConnsPerHost: -1,
		IdleConnTimeout:     90 * time.Second,
	}}
}

func checkLoopback(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err != nil || !target.Addr().IsLoopback() {
		return errNotLoopback
	}
	return nil
}

// Request is what Send sends.
type Request struct {
	Method, URL string
	Header      http.Header
	// Body is let go of soon after it is sent, however long the reply takes.
	Body []byte
	// Freed, if set, is called then, and before Send returns at the latest.
	Freed func()
}

// Send sends one request, which the provider takes at most once. If no connection was
// made, so that the provider cannot have seen the request, the error is an *Unreachable.
// Errors may quote the provider.
func (t *Transport) Send(ctx context.Context, r Request) (*http.Response, error) {
	var connected atomic.Bool
	body := &body{data: r.Body, freed: r.Freed}
	defer body.drop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			connected.Store(true)
			secured, ok := info.Conn.(*tls.Conn)
			body.http2.Store(ok && secured.ConnectionState().NegotiatedProtocol == "h2")
		},
		WroteRequest: func(info httptrace.WroteRequestInfo) {
			if info.Err == nil {
				body.sent()
			}
		},
	})
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, nil)
	if err != nil {
		return nil, &Unreachable{err}
	}
	if request.Header = r.Header; len(r.Body) > 0 {
		request.ContentLength, request.GetBody = int64(len(r.Body)), body.open
		request.Body = &reader{rest: r.Body, http2: &body.http2}
	}
	response, err := t.http.RoundTrip(request)
	if err != nil && !connected.Load() {
		return nil, &Unreachable{err}
	}
	return response, err
}

// Close closes the connections that no request is using.
func (t *Transport) Close() { t.http.CloseIdleConnections() }

// Unreachable is a failure to connect.
type Unreachable struct{ cause error }

func (u *Unreachable) Error() string { return u.cause.Error() }

// Cure says what the operator can do about it.
func (u *Unreachable) Cure() string {
	var (
		operation   *net.OpError
		name        *net.DNSError
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
	)
	switch {
	case errors.As(u.cause, &operation) && operation.Op == "proxyconnect":
		return "check the proxy in the config"
	case errors.Is(u.cause, errNotLoopback):
		return "use 127.0.0.1 or https in the base URL"
	case errors.Is(u.cause, syscall.ECONNREFUSED):
		return "start the server, or check the host and port in the base URL"
	case errors.As(u.cause, &certificate):
		return "check the base URL, or name your certificate authority in SSL_CERT_FILE"
	case errors.As(u.cause, &notTLS):
		return "the server does not speak TLS, so check the scheme and port in the base URL"
	case errors.As(u.cause, &name):
		return "check the host in the base URL; a proxy is used only if the config names it"
	default:
		return "check the network and the base URL; a proxy is used only if the config names it"
	}
}
