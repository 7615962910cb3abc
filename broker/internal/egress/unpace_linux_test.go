package egress

import (
	"io"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// tappedListener shows the connections that it accepts.
type tappedListener struct {
	net.Listener
	accepted chan net.Conn
}

func (l tappedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.accepted <- conn
	}
	return conn, err
}

func TestARelayDoesNotPaceLoopback(t *testing.T) {
	r := newRig(t, "ports: [8931]")
	r.serveTCP("127.0.0.1:8931", echo)
	l := tappedListener{r.listen(), make(chan net.Conn, 1)}
	go r.ServePort(8931, l)
	client := r.open(l.Addr())
	_, err := io.WriteString(client, "x")
	r.must(err)
	_, err = client.Read(make([]byte, 1))
	r.must(err)

	raw, err := (<-l.accepted).(*net.TCPConn).SyscallConn()
	r.must(err)
	var control string
	r.must(raw.Control(func(fd uintptr) { control, err = unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION) }))
	r.must(err)
	r.want(control, "reno")
}
