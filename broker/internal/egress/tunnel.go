package egress

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
)

// serveConnect takes the connection over first, as net/http would read a client that has
// sent all and closed its half as one that has left.
func (e *Egress) serveConnect(w http.ResponseWriter, r *http.Request) error {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(e.life, func() { client.Close() })()

	var server net.Conn
	d, err := e.listed(r.RequestURI, 443)
	if err == nil {
		server, err = e.connect(d)
	}
	if err != nil {
		refuseTunnel(client, refusalOf(err))
		return nil
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n") // The relay finds a client that has left.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	e.relay(client, server, func() error { return e.passOpening(d, early, client, server) }, func() {})
	return nil
}

func refuseTunnel(client net.Conn, r *refusal) {
	text := r.text() + "\n"
	response := http.Response{
		StatusCode: r.status, ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}, Close: true,
		ContentLength: int64(len(text)), Body: io.NopCloser(strings.NewReader(text)),
	}
	r.setHeader(response.Header, "text/plain; charset=utf-8")
	_ = response.Write(client) // Nobody is left to tell.
}

// passOpening sends on the first bytes of a tunnel, unless they ask a TLS server for another
// host than d's. Many hosts share one address.
func (e *Egress) passOpening(d destination, early []byte, client io.Reader, server io.Writer) error {
	opening := bytes.NewBuffer(slices.Clone(early))
	name, isTLS := serverName(io.MultiReader(bytes.NewReader(early), io.TeeReader(client, opening)))
	if isTLS && !namesHost(name, d.host) {
		return e.denyInTurn(d.route, d.target+" as "+strconv.Quote(name), forbidden(reach.ServerNameDiffers, "the TLS server name differs"))
	}
	_, err := opening.WriteTo(server)
	return err
}

// ServePort relays the connections that arrive on l to a declared port of the machine's
// 127.0.0.1. It returns once l or the Egress is closed, and closes l.
func (e *Egress) ServePort(port uint16, l net.Listener) {
	defer l.Close()
	defer context.AfterFunc(e.life, func() { l.Close() })()
	for {
		client, err := l.Accept()
		if errors.Is(err, net.ErrClosed) || err != nil && e.life.Err() != nil {
			return
		} else if err != nil { // Descriptors have run out, for now.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		leave, err := e.enter(actor.RoutePort)
		if err != nil {
			client.Close()
			continue
		}
		go func() {
			defer leave()
			defer client.Close()
			e.relayPort(port, client)
		}()
	}
}

func (e *Egress) relayPort(port uint16, client net.Conn) {
	d := destination{actor.RoutePort, strconv.Itoa(int(port)), reach.Host{Name: "127.0.0.1", Port: port}}
	if !slices.Contains(e.Policy.Ports, port) {
		_ = e.denyInTurn(d.route, d.target, forbidden(reach.NotListed, "the port is not listed")) // A port has no way to say why.
		return
	}
	server, err := e.connect(d)
	if err != nil {
		return
	}
	e.count(port, 1)
	// A server that has died leaves the client's half open, and that is no live connection.
	e.relay(client, server, func() error { return nil }, sync.OnceFunc(func() { e.count(port, -1) }))
}

func (e *Egress) count(port uint16, change int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.byPort[port] += change
}

// relay copies both ways until both have ended, one has failed or the Egress ends. open runs
// before the client's bytes flow, and the server's do not wait for it. ended is called as each
// way ends. Between two TCP connections, io.Copy splices.
func (e *Egress) relay(client, server net.Conn, open func() error, ended func()) {
	cut := func() {
		client.Close()
		server.Close()
	}
	defer cut()
	defer context.AfterFunc(e.life, cut)()
	unpace(client)
	unpace(server)
	pour := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		ended()
		if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			cut()
		}
	}
	var down sync.WaitGroup
	down.Go(func() { pour(client, server) })
	if open() == nil {
		pour(server, client)
	} else {
		cut()
	}
	down.Wait()
}
