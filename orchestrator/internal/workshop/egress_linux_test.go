package workshop

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/isolation"
)

// kept holds a sandbox's connections open.
var kept []net.Conn

// converse runs in the sandbox. Its input is an address, a space and what to send. It returns
// the first line of the answer.
func converse(_ context.Context, input []byte) ([]byte, error) {
	address, text, _ := strings.Cut(string(input), " ")
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return []byte(err.Error()), nil //nolint:nilerr // A refused connection is the answer.
	}
	kept = append(kept, conn)
	fmt.Fprint(conn, text)
	return bufio.NewReader(conn).ReadBytes('\n')
}

func TestAWorkshopReachesOnlyWhatIsListed(t *testing.T) {
	const token = "made-up-token-of-the-forge"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, fmt.Sprint("signed: ", r.Header.Get("Authorization") == "Bearer "+token))
	}))
	defer server.Close()
	other := httptest.NewServer(nil)
	defer other.Close()
	listed, unlisted := server.Listener.Addr().String(), other.Listener.Addr().String()
	port := netip.MustParseAddrPort(listed).Port()

	y := newYard(t)
	y.Secrets, y.plan.SecretsOf = &broker.Secrets{Dir: t.TempDir()}, "bot"
	y.plan.Egress = reach.Policy{
		Hosts: []reach.Host{{Name: "127.0.0.1", Port: port}}, Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, Ports: []uint16{port},
		Services: []reach.Service{{Name: "forge", URL: server.URL, Secret: "forge", Header: "Authorization: Bearer {secret}"}},
	}
	must(0, y.Secrets.Put("bot", "forge", []string{server.URL}, []byte(token), func() error { return nil }))
	w := y.open()

	y.knock(w, "/service/forge/issues", "", "200 signed: true")
	const rest = " HTTP/1.1\r\nHost: a\r\n\r\n"
	for _, c := range [][2]string{
		{listed + " GET /" + rest, "200 OK"},
		{isolation.DoorAddress + " CONNECT " + listed + rest, "200 Connection established"},
		{isolation.DoorAddress + " CONNECT " + unlisted + rest, "403"},
		{unlisted + " GET /" + rest, "connect:"},
	} {
		if got := must(w.Call(t.Context(), "converse", []byte(c[0]))); !strings.Contains(string(got), c[1]) {
			t.Errorf("%q: got %q, want %q", c[0], got, c[1])
		}
	}
	if n := w.Connections()[port]; n != 1 {
		t.Errorf("%d connections to the port", n)
	}

	must(y.Authority.Remove("owner", "bot"))
	y.knock(w, "/service/forge/issues", "", "403")
	for deadline := time.Now().Add(time.Minute); w.Connections()[port] > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a removed actor keeps its connection")
		}
	}
	var told []string
	for story, err := range y.Authority.Stories(time.Time{}) {
		if must(0, err); story.Type == "connection" {
			told = append(told, story.Outcome+" "+story.Subject)
		}
	}
	if want := []string{"granted service forge POST /issues", fmt.Sprint("granted port ", port), "granted host " + listed, "not_listed host " + unlisted}; !slices.Equal(told, want) {
		t.Errorf("the record is %q, want %q", told, want)
	}
}
