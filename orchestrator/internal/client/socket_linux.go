package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// dialUnix reaches a path that is too long for a socket's address through a descriptor.
func dialUnix(ctx context.Context, path string) (net.Conn, error) {
	if len(path) >= len(unix.RawSockaddrUnix{}.Path) {
		file, err := os.OpenFile(path, unix.O_PATH, 0)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		path = fmt.Sprintf("/proc/self/fd/%d", file.Fd())
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

func listenerOf(conn net.Conn) (uid int, err error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	errControl := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err = errors.Join(errControl, err); err != nil {
		return 0, err
	}
	return int(peer.Uid), nil
}
