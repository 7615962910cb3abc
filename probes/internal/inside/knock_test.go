//go:build linux

package inside

import (
	"net"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAKnockTellsAListenerFromItsAbsence(t *testing.T) {
	file := filepath.Join(t.TempDir(), "s")
	for _, c := range []struct {
		network, address string
		gone             unix.Errno
	}{{"tcp4", "127.0.0.1:0", unix.ECONNREFUSED}, {"unix", "@" + file, unix.ECONNREFUSED}, {"unix", file, unix.ENOENT}} {
		listener, err := net.Listen(c.network, c.address)
		if err != nil {
			t.Fatal(err)
		}
		at := Address{Socket: c.address}
		if tcp, ok := listener.Addr().(*net.TCPAddr); ok {
			at = Address{Port: tcp.Port}
		}
		open := at.Knock()
		listener.Close()
		if closed := at.Knock(); open != 0 || closed != c.gone {
			t.Errorf("%s: %v while it listens, and then %v", c.address, open, closed)
		}
	}
}
