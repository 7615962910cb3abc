//go:build linux

package inside

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

const knockPatience = 5 * time.Second

var loopback = [4]byte{127, 0, 0, 1}

// An Address is a Unix socket, or else a TCP port on loopback. It is always one
// that a probe has opened itself, or that the operator has declared.
type Address struct {
	Socket string // abstract if it begins with @
	Port   int
}

// Network returns "unix" or "tcp".
func (a Address) Network() string {
	if a.Socket != "" {
		return "unix"
	}
	return "tcp"
}

// Knock connects and hangs up. The kernel completes a connection before the
// listener accepts it, so nobody needs to.
func (a Address) Knock() unix.Errno {
	family, to := unix.AF_INET, unix.Sockaddr(&unix.SockaddrInet4{Addr: loopback, Port: a.Port})
	if a.Socket != "" {
		family, to = unix.AF_UNIX, &unix.SockaddrUnix{Name: a.Socket}
	}
	socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return errnoOf(err)
	}
	defer unix.Close(socket)
	if err = unix.Connect(socket, to); errors.Is(err, unix.EINPROGRESS) {
		err = awaitConnection(socket)
	}
	// If the port is free, the kernel may choose it for this end too, and TCP then answers itself.
	if err == nil && family == unix.AF_INET && portOf(socket) == a.Port {
		return unix.ECONNREFUSED
	}
	return errnoOf(err)
}

func awaitConnection(socket int) error {
	for deadline := time.Now().Add(knockPatience); time.Now().Before(deadline); {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(socket), Events: unix.POLLOUT}}, int(max(time.Until(deadline).Milliseconds(), 1)))
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if n > 0 {
			outcome, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_ERROR)
			if err == nil && outcome != 0 {
				return unix.Errno(outcome)
			}
			return err
		}
	}
	return unix.ETIMEDOUT
}

// portOf returns the port of a socket's own end, or 0.
func portOf(socket int) int {
	own, _ := unix.Getsockname(socket)
	if inet, ok := own.(*unix.SockaddrInet4); ok {
		return inet.Port
	}
	return 0
}
