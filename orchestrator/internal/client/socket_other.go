//go:build !linux

package client

import (
	"errors"
	"net"
)

func listenerOf(net.Conn) (int, error) {
	return 0, errors.New("on this system a socket is used only if --daemon names it")
}
