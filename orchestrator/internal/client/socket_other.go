//go:build !linux

package client

import (
	"context"
	"errors"
	"net"
	"os"
)

func dialUnix(ctx context.Context, path string) (net.Conn, error) {
	if _, err := os.Stat(path); err != nil { // An absent path is absent, even if it is too long for an address.
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

func listenerOf(net.Conn) (int, error) {
	return 0, errors.New("on this system a socket is used only if --daemon names it")
}
