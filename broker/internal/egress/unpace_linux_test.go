package egress

import (
	"io"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestARelayDoesNotPaceLoopback(t *testing.T) {
	r := newRig(t, "ports: [8931]")
	l := r.listen()
	client, server := r.open(l.Addr()), r.open(l.Addr())
	var controls string
	r.relay(client, server, func() error {
		controls = r.congestionControl(client) + " " + r.congestionControl(server)
		return io.EOF // That ends the relay.
	}, func() {})
	r.want(controls, "reno reno")
}

func (r *rig) congestionControl(conn *net.TCPConn) (name string) {
	raw, err := conn.SyscallConn()
	r.must(err)
	r.must(raw.Control(func(fd uintptr) { name, err = unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION) }))
	r.must(err)
	return name
}
