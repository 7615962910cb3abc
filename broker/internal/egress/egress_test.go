package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/sequester/sequester/internal/actor"
)

func TestEgressIsOffByDefault(t *testing.T) {
	r := newRig(t, "{}")
	r.name("api.example", public)
	r.want(r.tunnelTo("api.example:443", "").status, "403 not_listed")
	r.want(r.send("GET http://api.example/", "").status, "403 not_listed")
	r.want(r.send("GET /service/forge/x", "").status, "403 not_listed")
	r.want(r.send("GET /mcp", "").status, "418")
	l := r.listen()
	go r.ServePort(8931, l)
	r.wantCut(r.open(l.Addr()))
	r.wantEvents("not_listed: host api.example:443", "not_listed: host api.example:80", "not_listed: service forge GET /x", "not_listed: port 8931")
}

func TestAnUnlistedNameIsNeverResolved(t *testing.T) {
	r := newRig(t, `hosts: [api.example, "*.cdn.example"]`)
	for _, target := range []string{"data.evil.example:443", "api.example:22", "x.api.example:443", "cdn.example:443", "1572395042:443", public + ":443", "api.example@evil.example:443"} {
		r.want(r.tunnelTo(target, "").status, "403 not_listed")
		if events := r.took(); len(events) != 1 || !strings.HasPrefix(events[0], "not_listed: ") {
			t.Errorf("%s: %q", target, events)
		}
	}
}

func TestTheCheckedAddressIsRecordedAndThenDialled(t *testing.T) {
	r := newRig(t, "hosts: api.example")
	r.serveTCP(public+":443", echo)
	r.name("api.example", "127.0.0.1", otherPublic, "10.0.0.1", "::ffff:"+public)
	r.wantEcho(r.tunnelTo("API.example.:443", ""))
	r.wantEvents("resolve api.example",
		"granted: host api.example:443 "+otherPublic+":443", "dial "+otherPublic+":443",
		"granted: host api.example:443 "+public+":443", "dial "+public+":443")

	// The name is now bound anew.
	for _, address := range []string{"127.0.0.1", "10.0.0.1", "169.254.169.254", "::1", "::ffff:192.168.0.1", "64:ff9b::7f00:1", "0.0.0.0", ownPublic} {
		r.name("api.example", address)
		r.want(r.tunnelTo("api.example:443", "").status, "403 address_barred")
		r.wantEvents("resolve api.example", "address_barred: host api.example:443 "+netip.AddrPortFrom(netip.MustParseAddr(address).Unmap(), 443).String())
	}
	r.name("api.example")
	r.want(r.tunnelTo("api.example:443", "").status, "502 name_unresolved")
	r.name("api.example", slices.Repeat([]string{otherPublic}, 100)...)
	r.took()
	r.want(r.tunnelTo("api.example:443", "").status, "502")
	r.want(fmt.Sprint(len(r.took())), fmt.Sprint(1+2*maxAttempts))
}

func TestANetworkAdmitsOnlyListedHosts(t *testing.T) {
	r := newRig(t, "{hosts: [db.example:5432, "+ownPublic+"], networks: 10.1.0.0/16}")
	r.serveTCP("10.1.2.3:5432", echo)
	r.name("db.example", "10.1.2.3")
	r.wantEcho(r.tunnelTo("db.example:5432", ""))
	r.want(r.tunnelTo("10.1.2.3:5432", "").status, "403 not_listed")
	r.want(r.tunnelTo(ownPublic+":443", "").status, "403 address_barred")
	r.name("db.example", "10.2.0.1")
	r.want(r.tunnelTo("db.example:5432", "").status, "403 address_barred")
}

func TestTheMachineKnowsItsOwnAddresses(t *testing.T) {
	if own, err := ownAddresses(); err != nil || !slices.Contains(own, netip.MustParseAddr("127.0.0.1")) {
		t.Errorf("got %v, %v", own, err)
	}
}

func TestNothingIsDialledOffTheRecord(t *testing.T) {
	r := newRig(t, "{hosts: ["+public+", "+public+":80], ports: 8931, services: {s: {url: 'https://"+public+"', secret: s}}, telegram: {secret: t, users: 1, url: 'http://localhost'}}")
	r.ledgerDown.Store(true)
	r.want(r.tunnelTo(public+":443", "").status, "503 authority_failed")
	for _, line := range []string{"GET http://" + public + "/", "GET /service/s", "GET /service/telegram/bot/getUpdates"} {
		r.want(r.send(line, "").status, "503 authority_failed")
	}
	l := r.listen()
	go r.ServePort(8931, l)
	r.wantCut(r.open(l.Addr()))
	r.wantEvents()
}

// hello returns a client's first flight.
func hello(serverName string) string {
	var flight bytes.Buffer
	_ = tls.Client(recorded{overheard{from: strings.NewReader("")}, &flight}, &tls.Config{ServerName: serverName, InsecureSkipVerify: true}).Handshake()
	return flight.String()
}

type recorded struct {
	overheard
	to io.Writer
}

func (r recorded) Write(p []byte) (int, error) { return r.to.Write(p) }

// fragmented spreads a flight over records of one byte each.
func fragmented(flight string) string {
	var records []byte
	for _, b := range []byte(flight[5:]) {
		records = append(records, 22, 3, 1, 0, 1, b)
	}
	return string(records)
}

func TestAHelloForAnotherNameIsCut(t *testing.T) {
	r := newRig(t, "hosts: [api.example, "+public+"]")
	r.name("api.example", public)
	received := make(chan string)
	r.serveTCP(public+":443", func(conn *net.TCPConn) {
		all, _ := io.ReadAll(conn)
		received <- string(all)
	})
	const warningAlert = "\x15\x03\x01\x00\x02\x01\x5a"
	for i, c := range []struct {
		target, flight string
		passes         bool
	}{
		{"api.example", hello("API.example"), true},
		{"api.example", fragmented(hello("api.example")), true},
		{"api.example", "SSH-2.0-client\r\n", true},
		{public, hello(public), true},
		{"api.example", hello("evil.example"), false},
		{"api.example", fragmented(hello("evil.example")), false},
		{"api.example", warningAlert + hello("evil.example"), false},
		{"api.example", hello(""), false},
		{"api.example", hello("api.example")[:40], false},
		{public, hello("evil.example"), false},
		{public, hello("evil.example")[:40], false},
	} {
		conn := r.tunnelTo(c.target+":443", c.flight[:i])
		fmt.Fprint(conn, c.flight[i:])
		_ = conn.CloseWrite()
		got := <-received
		denied := slices.ContainsFunc(r.took(), func(event string) bool { return strings.HasPrefix(event, "server_name_differs: ") })
		if denied == c.passes || c.passes && got != c.flight || !c.passes && got != "" {
			t.Errorf("case %d: denied is %v, and %d of %d bytes arrived", i, denied, len(got), len(c.flight))
		}
	}
}

func FuzzServerName(f *testing.F) {
	f.Add(hello("api.example"))
	f.Fuzz(func(t *testing.T, flight string) {
		if name, isTLS := serverName(strings.NewReader(flight)); strings.HasPrefix(flight, "\x16") && !isTLS || len(name) > len(flight) {
			t.Fatalf("got %q, %v", name, isTLS)
		}
	})
}

func TestEachHalfOfATunnelClosesAlone(t *testing.T) {
	r := newRig(t, "{hosts: ["+public+":1, "+public+":2], ports: [8931, 8932]}")
	counts := func(conn *net.TCPConn) {
		n, _ := io.Copy(io.Discard, conn)
		fmt.Fprint(conn, n)
	}
	r.serveTCP(public+":1", counts)
	r.serveTCP("127.0.0.1:8931", counts)
	l := r.listen()
	go r.ServePort(8931, l)
	for _, conn := range []interface {
		io.ReadWriter
		CloseWrite() error
	}{r.tunnelTo(public+":1", ""), r.open(l.Addr())} {
		fmt.Fprint(conn, strings.Repeat("x", 1<<20))
		r.must(conn.CloseWrite())
		all, _ := io.ReadAll(struct{ io.Reader }{conn})
		r.want(string(all), "1048576")
	}

	// A server speaks first, ends its half, and listens on.
	heard := make(chan []byte)
	r.serveTCP(public+":2", func(conn *net.TCPConn) {
		fmt.Fprint(conn, "220 ready")
		_ = conn.CloseWrite()
		all, _ := io.ReadAll(conn)
		heard <- all
	})
	conn := r.tunnelTo(public+":2", "")
	greeting, _ := io.ReadAll(conn.from)
	fmt.Fprint(conn, "QUIT")
	r.must(conn.CloseWrite())
	r.want(string(greeting)+" "+string(<-heard), "220 ready QUIT")
}

func TestAPortWhoseServerHasLeftIsNotConnected(t *testing.T) {
	r := newRig(t, "ports: [8931]")
	r.serveTCP("127.0.0.1:8931", func(conn *net.TCPConn) { fmt.Fprint(conn, "bye"); conn.Close() })
	l := r.listen()
	go r.ServePort(8931, l)
	said, _ := io.ReadAll(struct{ io.Reader }{r.open(l.Addr())})
	r.want(fmt.Sprint(string(said), " ", r.Connections()[8931]), "bye 0")
}

func TestOpenConnectionsEndWithTheActorOrTheDoor(t *testing.T) {
	for name, end := range map[string]func(*rig){"removal": func(r *rig) { r.removed.Store(true) }, "close": func(r *rig) { r.Close() }} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "{hosts: ["+public+", "+public+":80], ports: [8931, 8932]}")
			r.serveTCP(public+":443", echo)
			r.serveTCP("127.0.0.1:8931", echo)
			asked := make(chan struct{})
			r.serveTCP(public+":80", func(conn *net.TCPConn) {
				close(asked)
				_, _ = io.Copy(io.Discard, conn)
			})
			l := r.listen()
			go r.ServePort(8931, l)
			tunnel, silent, port, stalled := r.tunnelTo(public+":443", ""), r.tunnelTo(public+":443", ""), r.open(l.Addr()), r.open(r.door.Listener.Addr())
			r.wantEcho(tunnel)
			r.wantEcho(port)
			fmt.Fprintf(stalled, "POST http://%s/ HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf", public)
			<-asked
			if got := r.Connections(); !maps.Equal(got, map[uint16]int{8931: 1, 8932: 0}) {
				t.Errorf("connections: %v", got)
			}
			r.took()

			end(r)
			r.want(r.tunnelTo(public+":443", "").status, "403 actor_revoked")
			for _, conn := range []io.Reader{tunnel, silent, port} {
				r.wantCut(conn)
			}
			r.Close() // It waits for the stalled request.
			r.want(fmt.Sprint(r.Connections()[8931]), "0")
			if _, err := r.dial(attempt{record: func() error { return r.record(actor.Connection{}) }}); err == nil {
				t.Error("a transport dials after the end")
			}
			r.wantEvents()
		})
	}
}

func TestASandboxCannotFloodTheLedger(t *testing.T) {
	r := newRig(t, "hosts: "+public)
	r.serveTCP(public+":443", echo)
	for range maxOpen - 1 {
		leave, err := r.enter("")
		r.must(err)
		defer leave()
	}
	r.wantEcho(r.tunnelTo(public+":443", ""))
	r.took()
	for range 5 {
		r.want(r.tunnelTo(public+":443", "").status, "429 limit_reached")
	}
	r.wantEvents("limit_reached: host too many connections")
}

func TestTriesWaitTheirTurn(t *testing.T) {
	r := newRig(t, "hosts: api.example")
	r.tries.SetLimit(rate.Every(time.Hour))
	r.tries.ReserveN(time.Now(), tryBurst)
	for _, target := range []string{"api.example:443", "evil.example:443"} {
		fmt.Fprintf(r.open(r.door.Listener.Addr()), "CONNECT %s HTTP/1.1\r\nHost: a\r\n\r\n", target)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	for ticks := time.Tick(time.Millisecond); r.tries.Tokens() > -1.5 && ctx.Err() == nil; {
		<-ticks
	}
	r.Close()
	r.wantEvents()
}

func TestPlainHTTPGoesToTheHostThatWasChecked(t *testing.T) {
	r := newRig(t, "hosts: [api.example:80, api.example]")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, got *http.Request) {
		body, _ := io.ReadAll(got.Body)
		w.Header().Set("Sequester-Denied", "forged")
		w.Header().Set("Location", "http://evil.example/")
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, got.Host, got.RequestURI, " ", string(body), " ", got.Header["Proxy-Authorization"], got.Header["X-Hop"], got.Header["X-Kept"])
	}))
	defer server.Close()
	r.route(public+":80", server.Listener.Addr().String())
	r.name("api.example", otherPublic, public)

	a := r.send("POST http://API.example/a%2Fb?c", "data", "Proxy-Authorization: x", "Connection: x-hop", "X-Hop: 1", "X-Kept: 2")
	r.want(a.status+" "+a.body, "302 api.example/a%2Fb?c data [] [] [2]")
	r.wantEvents("resolve api.example",
		"granted: host api.example:80 "+otherPublic+":80", "dial "+otherPublic+":80", "granted: host api.example:80 "+public+":80", "dial "+public+":80")
	r.want(r.send("GET https://api.example/", "").status, "403 bad_request")
	r.want(r.send("GET http://api.example@evil.example/", "").status, "403 not_listed")
}

func TestARemovedActorsTriesAreNotRecorded(t *testing.T) {
	r := newRig(t, "{}") // Nothing is open, so nothing watches for the removal.
	r.removed.Store(true)
	r.want(r.tunnelTo("api.example:443", "").status, "403 actor_revoked")
	r.want(r.send("GET /service/forge/x", "").status, "403 actor_revoked")
	r.wantEvents()
}
