package client

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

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
