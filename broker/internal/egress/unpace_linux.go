package egress

import (
	"net"

	"golang.org/x/sys/unix"
)

// unpace stops the kernel from spacing out what it sends to a peer on loopback. BBR does that on
// any link, and it halves a relay's speed. Reno is built in, and open to every user.
func unpace(conn net.Conn) {
	tcp, ok := conn.(*net.TCPConn)
	if peer, _ := conn.RemoteAddr().(*net.TCPAddr); !ok || peer == nil || !peer.IP.IsLoopback() {
		return
	}
	// A failure costs only speed.
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") })
	}
}
