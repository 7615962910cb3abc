//go:build !linux

package unixsocket

import (
	"context"
	"net"
	"os"
)

// Dial says that an absent path is absent, even if it is too long for an address.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}
