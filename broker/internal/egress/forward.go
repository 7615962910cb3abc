package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
)

type attemptKey struct{}

// newTransport returns one that dials only the attempt in a request's context. It follows
// no redirect, and uses no proxy.
func (e *Egress) newTransport(serverName string) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return e.dial(ctx.Value(attemptKey{}).(attempt))
		},
		TLSClientConfig:        &tls.Config{ServerName: serverName, RootCAs: e.network.roots},
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		DisableCompression:     true,
		MaxResponseHeaderBytes: 64 << 10,
		// Only HTTP/2 connections are kept. net/http logs the bytes that arrive on an idle
		// HTTP/1 connection, and they could be a secret.
		MaxIdleConnsPerHost: -1,
		IdleConnTimeout:     90 * time.Second,
	}
}

// roundTrip sends r to a checked address of d, which goes into the URL so that a connection
// is kept for that address alone. A routine request is recorded only if it needs a new one.
func (e *Egress) roundTrip(t *http.Transport, d destination, r *http.Request, routine bool) (response *http.Response, err error) {
	if r.Body != nil && r.Body != http.NoBody {
		r.Body = io.NopCloser(r.Body) // A failed dial would close it before the next.
	}
	err = e.eachAddress(r.Context(), d, func(a attempt) error {
		if !routine {
			if err := a.record(); err != nil {
				return err
			}
		}
		addressed := r.Clone(context.WithValue(r.Context(), attemptKey{}, a))
		addressed.URL.Host = a.address.String()
		response, err = t.RoundTrip(addressed) //nolint:bodyclose // The caller closes it.
		return err
	})
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		err = failed("the certificate of %s is not valid on this machine", d.host.Name)
	}
	return response, err
}

// serveProxy forwards a request in plain HTTP to a listed host.
func (e *Egress) serveProxy(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Scheme != "http" {
		return e.denyInTurn(actor.RouteHost, r.URL.Host, forbidden(actor.BadRequest, "use CONNECT for anything but http"))
	}
	d, err := e.listed(r.URL.Host, 80)
	if err != nil {
		return err
	}
	out := r.Clone(r.Context())
	out.RequestURI, out.Host, out.Header, out.Trailer = "", authority("http", d.host), endToEnd(r.Header), nil
	response, err := e.roundTrip(e.plain, d, out, false)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return pass(w, response, credential.Key{})
}

// authority is host as a Host header has it.
func authority(scheme string, host reach.Host) string {
	if scheme == "http" {
		return strings.TrimSuffix(host.String(), ":80")
	}
	return strings.TrimSuffix(host.String(), ":443")
}

// endToEnd returns a copy of header without what is meant for one hop.
func endToEnd(header http.Header) http.Header {
	kept := header.Clone()
	hopByHop := "Connection,Proxy-Connection,Keep-Alive,Proxy-Authenticate,Proxy-Authorization,TE,Trailer,Transfer-Encoding,Upgrade,Expect,"
	for name := range strings.SplitSeq(hopByHop+strings.Join(header.Values("Connection"), ","), ",") {
		kept.Del(strings.TrimSpace(name))
	}
	return kept
}

// pass streams a response to the sandbox, without a header that holds key. A body that holds
// it is refused, or cut if some has gone out.
func pass(w http.ResponseWriter, response *http.Response, key credential.Key) error {
	if response.StatusCode < http.StatusOK {
		return failed("the server switched protocols")
	}
	header := endToEnd(response.Header)
	header.Del(reach.DeniedHeader)
	maps.DeleteFunc(header, key.InHeader)

	watcher, begun := key.Watch(), false
	begin := func() {
		maps.Copy(w.Header(), header)
		w.WriteHeader(response.StatusCode)
		begun = true
	}
	if strings.HasPrefix(header.Get("Content-Type"), "text/event-stream") { // Its first event may be hours away.
		begin()
		_ = http.NewResponseController(w).Flush() // The next write finds a client that has left.
	}
	var held []byte
	for piece := make([]byte, 32<<10); ; {
		n, err := response.Body.Read(piece)
		found, hold := watcher.Add(string(piece[:n]))
		held = append(held, piece[:n]...)
		ended := errors.Is(err, io.EOF)
		switch broken := err != nil && !ended; {
		case (found || broken) && begun:
			panic(http.ErrAbortHandler) // So that the client sees no clean end.
		case found:
			return errEchoed()
		case broken:
			return err
		case hold && !ended && len(held) < maxHeld:
			continue
		case !begun:
			begin()
		}
		if _, err := w.Write(held); err != nil || ended || http.NewResponseController(w).Flush() != nil {
			return nil //nolint:nilerr // The client has left, and cannot be told.
		}
		held = held[:0]
	}
}

// maxHeld bounds what pass holds back while a secret may be under way.
const maxHeld = 1 << 20

func errEchoed() error { return failed("the service's reply holds its secret, so it is withheld") }
