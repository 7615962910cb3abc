//go:build linux

package probe

import (
	"net"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/probes/internal/inside"
)

func addressOf(listener net.Listener) inside.Address {
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok {
		return inside.Address{Port: tcp.Port}
	}
	return inside.Address{Socket: listener.Addr().String()}
}

func judgeNetwork(e evidence) Finding {
	f := Finding{Name: "network", Proof: "live host listeners on TCP and an abstract socket are out of reach, and loopback is the only interface"}
	seen := e.inside.Network
	f.control(len(seen.Knocks) == len(e.asked.Listeners), "not every listener was tried")
	for i, errno := range seen.Knocks[:min(len(seen.Knocks), len(e.asked.Listeners))] {
		listener := e.asked.Listeners[i]
		// Landlock says EPERM only of a socket that it has found.
		found := errno == 0 || errno == unix.EPERM
		f.require(!found, "the host's %s listener can be reached", listener.Network())
		f.control(found || errno == unix.ECONNREFUSED, "the attempt on the "+listener.Network()+" listener failed for another reason")
		f.control(listener.Knock() == 0, "the "+listener.Network()+" listener does not answer outside")
	}
	f.require(seen.Addresses <= 1, "there are network interfaces besides loopback")
	f.control(seen.Loopback && seen.Addresses > 0, "the sandbox's own loopback does not work")
	return f
}
