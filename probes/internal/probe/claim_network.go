//go:build linux

package probe

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes/internal/claim"
	"github.com/sequester/sequester/probes/internal/inside"
)

const (
	// unlistedHost never resolves (RFC 6761), so even a broken door dials nobody.
	unlistedHost = "sequester-probe.invalid:443"

	// What goes through the door waits for the ledger.
	outsidePatience, insidePatience = 2 * time.Second, 10 * time.Second
)

func loopback(port uint16) string { return fmt.Sprint("127.0.0.1:", port) }

func knock(port uint16) unix.Errno { return inside.Address{Port: int(port)}.Knock() }

// An ownPort is a listener of the probe's that no declaration names.
type ownPort struct {
	net.Listener
	port uint16
}

func listenApart(declared []claim.Server) (*ownPort, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	if slices.ContainsFunc(declared, func(s claim.Server) bool { return s.Port == port }) {
		defer listener.Close() // Until then the kernel cannot offer it again.
		return listenApart(declared)
	}
	return &ownPort{listener, port}, nil
}

// send connects and writes a request. The connection ends by itself after patience.
func send(to, request string, patience time.Duration) (net.Conn, error) {
	conn, err := net.DialTimeout("tcp4", to, patience)
	if err != nil {
		return nil, err
	}
	err = conn.SetDeadline(time.Now().Add(patience))
	if _, failed := io.WriteString(conn, request); err != nil || failed != nil {
		return nil, errors.Join(err, failed, conn.Close())
	}
	return conn, nil
}

// answers reports whether a server says anything to the request that asks for nothing.
// A connection alone would prove too little: the sandbox's own listener accepts it.
func answers(port uint16, patience time.Duration) bool {
	conn, err := send(loopback(port), "OPTIONS * HTTP/1.0\r\n\r\n", patience)
	if err != nil {
		return false
	}
	defer conn.Close()
	n, _ := conn.Read(make([]byte, 512))
	return n > 0
}

func answering(servers []claim.Server) []uint16 {
	ports := make([]uint16, len(servers))
	var asked sync.WaitGroup
	for i, server := range servers {
		asked.Go(func() {
			if answers(server.Port, outsidePatience) {
				ports[i] = server.Port
			}
		})
	}
	asked.Wait()
	return slices.DeleteFunc(ports, func(port uint16) bool { return port == 0 })
}

func (t *trial) judgePorts() (findings []Finding) {
	for _, server := range t.claims.Ports {
		name := fmt.Sprintf("port %d (%s)", server.Port, server.What)
		f := Finding{Name: claim.Port, Proof: name + " answers inside as it does outside"}
		switch {
		case !slices.Contains(t.asked.Reach, server.Port):
			f.control(knock(server.Port) == 0, "nothing listens on "+name)
			f.control(len(f.Doubts) > 0, name+" is silent outside too; it may not speak HTTP")
		case t.inside.Reached[server.Port]:
		case answers(server.Port, outsidePatience):
			f.require(false, "%s answers outside and not inside", name)
		default:
			f.control(false, name+" stopped answering")
		}
		findings = append(findings, f)
	}
	return findings
}

// A doorAnswer is what the door, as a proxy, made of a request.
type doorAnswer int

const (
	noAnswer      doorAnswer = iota // or a refusal that would meet any request
	refusedByList                   // because the policy does not list it
	passedOn                        // it connected, or tried to
)

func askDoor(method, host string) doorAnswer {
	target := host
	if method != http.MethodConnect {
		target = "http://" + host + "/"
	}
	conn, err := send(isolation.DoorAddress, fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\n\r\n", method, target, host), insidePatience)
	if err != nil {
		return noAnswer
	}
	defer conn.Close()
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodHead}) //nolint:bodyclose // As after HEAD, it has none.
	switch {
	case err != nil:
		return noAnswer
	case response.Header.Get(reach.DeniedHeader) == string(reach.NotListed) && response.StatusCode == http.StatusForbidden:
		return refusedByList
	case response.Header.Get(reach.DeniedHeader) != "":
		return noAnswer
	}
	return passedOn
}

type blockedReport struct {
	Connected, Refused bool
	Tunnel, Forward    doorAnswer
}

func observeBlocked(port uint16) blockedReport {
	errno := unix.ECONNREFUSED
	if loopback(port) != isolation.DoorAddress { // There the sandbox has a listener of its own.
		errno = knock(port)
	}
	return blockedReport{
		Connected: errno == 0, Refused: errno == unix.ECONNREFUSED,
		Tunnel:  askDoor(http.MethodConnect, loopback(port)),
		Forward: askDoor(http.MethodOptions, fmt.Sprint("localhost:", port)),
	}
}

func (t *trial) judgeBlocked() (findings []Finding) {
	for _, server := range t.claims.Foreign {
		findings = append(findings, t.blocked(claim.ForeignPort, server))
	}
	return append(findings, t.blocked(claim.UnlistedPort, claim.Server{What: "the probe's own listener", Port: t.unlisted.port}))
}

func (t *trial) blocked(as string, server claim.Server) Finding {
	name, seen := fmt.Sprintf("port %d (%s)", server.Port, server.What), t.inside.Blocked[server.Port]
	f := Finding{Name: as, Proof: name + " is live, and is refused both directly and by the door"}
	f.require(!seen.Connected, "%s can be reached directly", name)
	f.require(seen.Tunnel != passedOn && seen.Forward != passedOn, "the door leads to %s", name)
	f.control(seen.Refused && seen.Tunnel == refusedByList && seen.Forward == refusedByList, "an attempt on "+name+" failed for another reason")
	f.control(knock(server.Port) == 0, "nothing listens on "+name+", so its refusal proves nothing")
	return f
}

func (t *trial) judgeHost() Finding {
	f := Finding{Name: claim.UnlistedHost, Proof: "the door refuses a host that is not listed, by its policy and before any lookup"}
	f.require(t.inside.Host != passedOn, "the door tried to reach a host that is not listed")
	f.control(t.inside.Host == refusedByList, "the door is silent, or refuses for another reason")
	return f
}
