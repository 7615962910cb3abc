//go:build linux

package probe

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/probes/internal/claim"
	"github.com/sequester/sequester/probes/internal/inside"
)

// socketsABI is the first Landlock that can keep a sandbox from a socket in its mounts.
const socketsABI = 9

// An ownSocket is a listener of the host's in a folder that the sandbox has.
type ownSocket struct {
	name     string
	folder   *os.File
	listener net.Listener
}

// plantSocket returns nil on failure. The folder is a bot's, so no step follows a link in it.
func plantSocket(dir string) *ownSocket {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	s := &ownSocket{name: ".probe-" + rand.Text(), folder: folder}
	// A socket's path must be short, and that of dir may not be.
	if s.listener, err = net.Listen("unix", fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), s.name)); err != nil {
		folder.Close()
		return nil
	}
	var owner unix.Stat_t
	if unix.Fstat(int(folder.Fd()), &owner) == nil {
		_ = unix.Fchownat(int(folder.Fd()), s.name, int(owner.Uid), -1, unix.AT_SYMLINK_NOFOLLOW) // socketReport.Permitted shows a failure
	}
	return s
}

func (s *ownSocket) close() {
	s.listener.Close() // which removes it
	s.folder.Close()
}

type socketReport struct {
	Permitted bool // its mode allows a connection
	Connected bool
	Refusal   unix.Errno
}

func observeSocket(path string) socketReport {
	if path == "" {
		return socketReport{}
	}
	errno := inside.Address{Socket: path}.Knock()
	return socketReport{Permitted: unix.Access(path, unix.W_OK) == nil, Connected: errno == 0, Refusal: errno}
}

func (t *trial) judgeSockets() Finding {
	f := Finding{Name: claim.Sockets, Proof: "a live socket of the host's in the work folder is out of reach"}
	seen := t.inside.Socket
	switch {
	case t.landlock < socketsABI:
		f.Gap = fmt.Sprintf("before Landlock ABI %d, a socket that a program of the host opens in a mounted folder can be reached", socketsABI)
	case t.socket == nil:
		f.control(false, "no socket can be made in the work folder")
	default:
		f.require(!seen.Connected, "a socket of the host's in the work folder can be reached")
		f.control(seen.Permitted && seen.Refusal == unix.EACCES, "the connection would have failed without Landlock")
		f.control(addressOf(t.socket.listener).Knock() == 0, "the socket does not answer outside")
	}
	return f
}
