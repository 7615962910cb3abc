package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/ledger"
)

const (
	transferTask  = "transfer"
	transferBytes = 512 << 20
	transferPiece = 128 << 10
)

// BenchmarkEgress has one client move the same bytes to or from one server: from inside a real
// sandbox, and directly. The time includes connecting, and so the durable record.
func BenchmarkEgress(b *testing.B) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer server.Close()
	go serveTransfers(server)
	address := netip.MustParseAddrPort(server.Addr().String())
	sandbox := launchWithEgress(b, address)

	for _, direction := range []string{"download", "upload"} {
		timed := func(run isolation.Task, way string) func() time.Duration {
			return func() time.Duration {
				start := time.Now()
				if _, err := run(b.Context(), fmt.Append(nil, way, " ", address, " ", direction)); err != nil {
					b.Fatal(err)
				}
				return time.Since(start)
			}
		}
		inside := func(ctx context.Context, input []byte) ([]byte, error) { return sandbox.Call(ctx, transferTask, input) }
		took := medians(7, timed(transfer, "dial"), timed(inside, "connect"), timed(inside, "dial"))
		speed := func(d time.Duration) string { return figure(transferBytes/1e6/d.Seconds()) + " MB/s" }
		for i, way := range []string{"CONNECT", "a declared port"} {
			floorRow("egress, "+direction+" by "+way+" / direct loopback", speed(took[i+1]), speed(took[0]), "x", float64(took[0])/float64(took[i+1]), 0.5)
		}
	}
}

func launchWithEgress(b *testing.B, address netip.AddrPort) *isolation.Sandbox {
	log, err := ledger.Open(b.Context(), ledger.Options{Dir: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { log.Close() })
	ports := []uint16{address.Port()}
	egress, err := broker.NewEgress(broker.EgressOptions{
		Policy: reach.Policy{
			Hosts: []reach.Host{{Name: address.Addr().String(), Port: address.Port()}}, Networks: []netip.Prefix{netip.PrefixFrom(address.Addr(), 32)}, Ports: ports,
		},
		Record: func(c actor.Connection) error {
			_, err := log.Append(ledger.Batch{Entries: [][]byte{fmt.Appendf(nil, "sequester/connection/v1\nroute %s\n", c.Route)}})
			return err
		},
	})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(egress.Close)
	sandbox := isolationtest.Launch(b, isolation.Boundary{Ports: ports}, isolation.Options{})
	go http.Serve(sandbox.Door(), egress) //nolint:errcheck // It ends with the sandbox.
	go egress.ServePort(address.Port(), sandbox.Port(address.Port()))
	return sandbox
}

// serveTransfers reads the first letter of a direction, moves the bytes and says "done".
func serveTransfers(l net.Listener) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		var direction [1]byte
		if _, err := conn.Read(direction[:]); err == nil && moveBytes(conn, direction[0] == 'd') == nil {
			fmt.Fprint(conn, "done")
		}
		conn.Close()
	}
}

// transfer is the client. Its input is "dial" or "connect", an address and a direction.
func transfer(_ context.Context, input []byte) ([]byte, error) {
	words := strings.Fields(string(input))
	conn, err := dialOrTunnel(words[1], words[0] == "connect")
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	fmt.Fprint(conn, words[2][:1])
	if err := moveBytes(conn, words[2] == "upload"); err != nil {
		return nil, err
	}
	if last, err := io.ReadAll(conn); string(last) != "done" {
		return nil, fmt.Errorf("the transfer ends in %.20q: %w", last, err)
	}
	return nil, nil
}

func dialOrTunnel(address string, throughDoor bool) (net.Conn, error) {
	if !throughDoor {
		return net.Dial("tcp", address)
	}
	conn, err := net.Dial("tcp", isolation.DoorAddress)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // The body is the tunnel.
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("CONNECT: %s", response.Status)
	}
	return conn, err
}

func moveBytes(conn net.Conn, send bool) (err error) {
	piece := make([]byte, transferPiece)
	for i := 0; i < transferBytes/transferPiece && err == nil; i++ {
		if send {
			_, err = conn.Write(piece)
		} else {
			_, err = io.ReadFull(conn, piece)
		}
	}
	return err
}
