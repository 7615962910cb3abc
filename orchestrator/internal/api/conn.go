package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/access"
)

// listener counts connections, and finds out who is at their other end.
type listener struct {
	net.Listener
	tls          *tls.Config // or nil
	limits       limits
	open, excess tally
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if c := l.admit(accepted); c != nil {
			return c, nil
		}
		_ = accepted.Close()
	}
}

func (l *listener) admit(accepted net.Conn) *conn {
	c := &conn{Conn: accepted, patience: l.limits.patience}
	all := l.limits.connections
	if local, ok := accepted.(*net.UnixConn); ok {
		uid, err := access.PeerUID(local)
		if err != nil {
			return nil
		}
		c.unix, c.uid, c.peer = true, uid, fmt.Sprintf("uid %d", uid)
		if int(uid) == os.Geteuid() {
			all = math.MaxInt // Others cannot lock the owner out.
		}
	} else {
		c.peer = network(accepted.RemoteAddr().(*net.TCPAddr))
	}
	var ok bool
	if c.release, ok = l.open.take(c.peer, l.limits.connectionsPerPeer, all); !ok {
		if c.release, c.excess = l.excess.take(c.peer, l.limits.excess, l.limits.excess); !c.excess {
			return nil
		}
	}
	if l.tls != nil {
		c.Conn, c.secure = tls.Server(accepted, l.tls), true
	}
	return c
}

// network names a peer by what one machine can have: an IPv4 address, or an IPv6 /64.
func network(peer *net.TCPAddr) string {
	address := peer.AddrPort().Addr().Unmap()
	if address.Is4() {
		return address.String()
	}
	prefix, _ := address.Prefix(64)
	return prefix.String()
}

// conn is a client's connection, inside its TLS. It gives up on a client that does
// not read, and words as problems the refusals that net/http makes before any handler.
type conn struct {
	net.Conn
	peer         string
	unix, secure bool
	uid          uint32 // if unix
	// excess connections are kept only to say that there are too many.
	excess   bool
	release  func()
	patience time.Duration

	// heard is set by the first byte of a request, and handling by its handler.
	heard, handling atomic.Bool
}

type connKey struct{}

func withConn(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, c)
}

func connOf(ctx context.Context) *conn { return ctx.Value(connKey{}).(*conn) }

func (c *conn) awaitRequest() {
	c.heard.Store(false)
	c.handling.Store(false)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.handling.Load() {
		return n, err
	}
	if n > 0 {
		c.heard.Store(true)
	}
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		c.lastWords(plain.Conn, refuse(http.StatusBadRequest, "this port speaks TLS", "use https://, and revoke any token that was sent in the clear"))
	} else if errors.Is(err, os.ErrDeadlineExceeded) && c.heard.Load() {
		c.lastWords(c.Conn, refuse(http.StatusRequestTimeout, "the headers came too slowly", fmt.Sprintf("send them within %v", c.patience)))
	}
	return n, err
}

func (c *conn) Write(p []byte) (written int, err error) {
	if !c.handling.Load() {
		c.lastWords(c.Conn, protocolRefusal(p))
		return len(p), nil
	}
	const chunk = 64 << 10
	for written < len(p) && err == nil {
		var n int
		_ = c.SetWriteDeadline(time.Now().Add(c.patience)) // On a closed connection, the write fails too.
		n, err = c.Conn.Write(p[written:min(written+chunk, len(p))])
		written += n
	}
	return written, err
}

// lastWords answers a request that reached no handler. Nothing can follow them.
func (c *conn) lastWords(to net.Conn, r *refusal) {
	body := r.json()
	_ = to.SetWriteDeadline(time.Now().Add(c.patience))
	_, _ = fmt.Fprintf(to, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", r.Status, r.Title, problemType, len(body), body)
	_ = closeWrite(to)
}

// protocolRefusal rewords an answer of net/http's own.
func protocolRefusal(answer []byte) *refusal {
	status := http.StatusBadRequest
	if words := bytes.Fields(answer); len(words) > 1 {
		if n, err := strconv.Atoi(string(words[1])); err == nil && n > status {
			status = n
		}
	}
	if status == http.StatusRequestHeaderFieldsTooLarge {
		return refuse(status, fmt.Sprintf("the headers are over the limit of %d bytes", maxHeader), "send fewer; in a browser, clear this host's cookies")
	}
	return refuse(status, "the request is not HTTP/1.1 that the daemon understands", "send it with an ordinary client, such as curl")
}

// CloseWrite lets net/http see that a refusal arrives before the connection is reset.
func (c *conn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(c net.Conn) error { return c.(interface{ CloseWrite() error }).CloseWrite() }

// Close does not say goodbye in TLS, which would wait for a client that does not
// read. Each answer marks its own end.
func (c *conn) Close() error {
	defer c.release()
	if secure, ok := c.Conn.(*tls.Conn); ok {
		return secure.NetConn().Close()
	}
	return c.Conn.Close()
}
