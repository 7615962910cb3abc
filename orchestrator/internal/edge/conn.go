package edge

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

// Listener counts connections, and finds out who is at their other end.
type Listener struct {
	net.Listener
	// URL has the port that was bound, and is empty for a socket.
	URL string

	hosts        hosts
	tls          *tls.Config // or nil
	limits       Limits
	open, excess Tally
}

// Accept returns a *Conn.
func (l *Listener) Accept() (net.Conn, error) {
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

// Connections returns how many count against the limit now.
func (l *Listener) Connections() int {
	l.open.mu.Lock()
	defer l.open.mu.Unlock()
	return l.open.total
}

func (l *Listener) admit(accepted net.Conn) *Conn {
	c := &Conn{hosts: &l.hosts, Conn: accepted, patience: l.limits.Patience}
	all := l.limits.Connections
	if local, ok := accepted.(*net.UnixConn); ok {
		uid, err := access.PeerUID(local)
		if err != nil {
			return nil
		}
		c.Unix, c.UID, c.Peer = true, uid, fmt.Sprintf("uid %d", uid)
		if int(uid) == os.Geteuid() {
			all = math.MaxInt // Others cannot lock the owner out.
		}
	} else {
		c.Peer = network(accepted.RemoteAddr().(*net.TCPAddr))
	}
	var ok bool
	if c.release, ok = l.open.Take(c.Peer, l.limits.ConnectionsPerPeer, all); !ok {
		if c.release, c.excess = l.excess.Take(c.Peer, l.limits.Excess, l.limits.Excess); !c.excess {
			return nil
		}
	}
	if l.tls != nil {
		c.Conn, c.Secure = tls.Server(accepted, l.tls), true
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

// Conn is a client's connection, inside its TLS. It gives up on a client that does
// not read, and words as problems the refusals that net/http makes before any handler.
type Conn struct {
	net.Conn
	// Peer names the other end: a user, or a network.
	Peer         string
	Unix, Secure bool
	UID          uint32 // if Unix

	hosts *hosts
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

func connOf(ctx context.Context) *Conn { return ctx.Value(connKey{}).(*Conn) }

func (c *Conn) awaitRequest() {
	c.heard.Store(false)
	c.handling.Store(false)
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.handling.Load() {
		return n, err
	}
	if n > 0 {
		c.heard.Store(true)
	}
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		c.lastWords(plain.Conn, Refuse(http.StatusBadRequest, "this port speaks TLS", "use https://, and revoke any token that was sent in the clear"))
	} else if errors.Is(err, os.ErrDeadlineExceeded) && c.heard.Load() {
		c.lastWords(c.Conn, Refuse(http.StatusRequestTimeout, "the headers came too slowly", fmt.Sprintf("send them within %v", c.patience)))
	}
	return n, err
}

func (c *Conn) Write(p []byte) (written int, err error) {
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
func (c *Conn) lastWords(to net.Conn, r *Refusal) {
	body := r.JSON()
	_ = to.SetWriteDeadline(time.Now().Add(c.patience))
	_, _ = fmt.Fprintf(to, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", r.Status, r.Title, ProblemType, len(body), body)
	_ = closeWrite(to)
}

// protocolRefusal rewords an answer of net/http's own.
func protocolRefusal(answer []byte) *Refusal {
	status := http.StatusBadRequest
	if words := bytes.Fields(answer); len(words) > 1 {
		if n, err := strconv.Atoi(string(words[1])); err == nil && n > status {
			status = n
		}
	}
	if status == http.StatusRequestHeaderFieldsTooLarge {
		return Refuse(status, fmt.Sprintf("the headers are over the limit of %d bytes", MaxHeader), "send fewer; in a browser, clear this host's cookies")
	}
	return Refuse(status, "the request is not HTTP/1.1 that the daemon understands", "send it with an ordinary client, such as curl")
}

// CloseWrite lets net/http see that a refusal arrives before the connection is reset.
func (c *Conn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(c net.Conn) error { return c.(interface{ CloseWrite() error }).CloseWrite() }

// Close does not say goodbye in TLS, which would wait for a client that does not
// read. Each answer marks its own end.
func (c *Conn) Close() error {
	defer c.release()
	if secure, ok := c.Conn.(*tls.Conn); ok {
		return secure.NetConn().Close()
	}
	return c.Conn.Close()
}
