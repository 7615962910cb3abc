package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/internal/testkit/telegram"
	"github.com/sequester/sequester/internal/testkit/tlscert"
)

// Addresses that only the stand-in dialler ever sees.
const (
	public, otherPublic, ownPublic = "93.184.216.34", "93.184.216.35", "93.184.216.7"

	secret = telegram.Token
)

// rig is an Egress behind a door, in a world where names and addresses lead only to the
// test's own servers on loopback.
type rig struct {
	*testing.T
	*Egress
	door       *httptest.Server
	certs      tlscert.Pair
	ledgerDown atomic.Bool
	removed    atomic.Bool

	mu      sync.Mutex
	names   map[string][]string
	servers map[string]string // by the address that is dialled
	events  []string
}

func newRig(t *testing.T, block string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{T: t, names: map[string][]string{}, servers: map[string]string{}, certs: tlscert.New(t, "api.example", "api.telegram.org")}
	var document yaml.Node
	r.must(yaml.Unmarshal([]byte(block), &document))
	policy, err := reach.Decode(document.Content[0])
	r.must(err)
	secrets := &credential.Secrets{Dir: t.TempDir()}
	for _, s := range policy.Services {
		endpoint, _ := s.Endpoint()
		r.must(secrets.Put("bot", s.Secret, []string{endpoint.Origin()}, []byte(secret), func() error { return nil }))
	}
	r.Egress, err = start(
		Options{Policy: policy, Secrets: secrets, Owner: "bot", Record: r.record, Alive: func() bool { return !r.removed.Load() }},
		network{
			resolve: r.resolve, dial: r.dialStandIn, roots: tlscert.Trusting(t, r.certs.CertFile).RootCAs,
			own: func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr(ownPublic)}, nil },
		}, 20*time.Millisecond)
	r.must(err)
	r.door = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.Takes(request) {
			r.ServeHTTP(w, request)
		} else {
			w.WriteHeader(http.StatusTeapot)
		}
	}))
	t.Cleanup(func() {
		r.Close()
		r.door.Close()
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) note(event string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
}

func (r *rig) record(c actor.Connection) error {
	if r.ledgerDown.Load() {
		return errors.New("the disk is full")
	}
	event := strings.TrimSpace(fmt.Sprintf("%s: %s %s %s", c.Reason, c.Route, c.Target, c.Address))
	if c.Allowed != (c.Reason == actor.Granted) || strings.Contains(event, secret[11:]) {
		r.Errorf("recorded %+v", c)
	}
	r.note(event)
	return nil
}

func (r *rig) resolve(_ context.Context, name string) (addresses []netip.Addr, _ error) {
	r.note("resolve " + name)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, text := range r.names[name] {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	return addresses, nil
}

func (r *rig) dialStandIn(_ context.Context, address netip.AddrPort) (net.Conn, error) {
	r.note("dial " + address.String())
	r.mu.Lock()
	server := r.servers[address.String()]
	r.mu.Unlock()
	if server == "" {
		return nil, errors.New("no route")
	}
	return net.Dial("tcp", server)
}

func (r *rig) name(name string, addresses ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names[name] = addresses
}

func (r *rig) route(address, server string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.servers[address] = server
}

// took returns the events since it was last called.
func (r *rig) took() (events []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	events, r.events = r.events, nil
	return events
}

func (r *rig) wantEvents(want ...string) {
	r.Helper()
	if got := r.took(); !slices.Equal(got, want) {
		r.Errorf("got the events\n%q, want\n%q", got, want)
	}
}

func (r *rig) listen() net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.Cleanup(func() { l.Close() })
	return l
}

// serveTCP puts a server at address that calls serve for each connection, and then closes it.
func (r *rig) serveTCP(address string, serve func(*net.TCPConn)) {
	l := r.listen()
	r.route(address, l.Addr().String())
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				serve(conn.(*net.TCPConn))
			}()
		}
	}()
}

func echo(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) }

func (r *rig) open(address net.Addr) *net.TCPConn {
	conn, err := net.Dial("tcp", address.String())
	r.must(err)
	r.must(conn.SetDeadline(time.Now().Add(time.Minute)))
	r.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

// tunnel is a connection to the door, after the answer to its CONNECT.
type tunnel struct {
	*net.TCPConn
	from   *bufio.Reader
	status string // as answer.status
}

func (t tunnel) Read(p []byte) (int, error) { return t.from.Read(p) }

// tunnelTo sends early right behind the request.
func (r *rig) tunnelTo(target, early string) tunnel {
	r.Helper()
	conn := r.open(r.door.Listener.Addr())
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: api.example:443\r\n\r\n%s", target, early)
	from := bufio.NewReader(conn)
	response, err := http.ReadResponse(from, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // The body is the tunnel.
	r.must(err)
	return tunnel{conn, from, statusOf(response)}
}

func statusOf(response *http.Response) string {
	return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", response.Header.Get(reach.DeniedHeader)))
}

func (r *rig) wantEcho(conn io.ReadWriter) {
	r.Helper()
	got := make([]byte, 4)
	fmt.Fprint(conn, "ping")
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != "ping" {
		r.Fatalf("the echo is %q, %v", got, err)
	}
}

func (r *rig) wantCut(conn io.Reader) {
	r.Helper()
	if n, err := conn.Read(make([]byte, 1)); n > 0 || err == nil || errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "timeout") {
		r.Errorf("the connection lives: %d, %v", n, err)
	}
}

type answer struct {
	status string // the code, and the reason if it was denied
	header http.Header
	body   string
	cut    bool
}

// send writes a request as it is given, since a client would mend it. No answer may hold the secret.
func (r *rig) send(line, body string, headers ...string) answer {
	r.Helper()
	conn := r.open(r.door.Listener.Addr())
	defer conn.Close()
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: door\r\nContent-Length: %d\r\n%s\r\n%s", line, len(body), strings.Join(append(headers, ""), "\r\n"), body)
	var all strings.Builder
	response, err := http.ReadResponse(bufio.NewReader(io.TeeReader(conn, &all)), nil)
	r.must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if seen := strings.ToLower(all.String()); strings.Contains(seen, strings.ToLower(secret[:16])) || strings.Contains(seen, strings.ToLower(secret[16:32])) {
		r.Errorf("%s: the secret came back in %s", line, all.String())
	}
	return answer{statusOf(response), response.Header, string(content), err != nil}
}

func (r *rig) want(got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("got %s, want %s", got, want)
	}
}
