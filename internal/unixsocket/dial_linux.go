package unixsocket

import (
	"context"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Dial reaches a path that is too long for a socket's address through a descriptor.
func Dial(ctx context.Context, path string) (net.Conn, error) {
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
