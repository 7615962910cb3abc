package egress

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/netip"

	"github.com/sequester/sequester/internal/reach"
)

// unreadable is the server name of a hello that cannot be parsed. No host has it.
const unreadable = "?"

// serverName reads as much of r as it takes to know whom a TLS client asks for.
func serverName(r io.Reader) (name string, isTLS bool) {
	// Any kind of record counts, since a server may skip others that come before the hello.
	const firstRecordType, lastRecordType = 20, 24
	var first [1]byte
	if _, err := io.ReadFull(r, first[:]); err != nil || first[0] < firstRecordType || first[0] > lastRecordType {
		return "", false
	}
	name = unreadable
	_ = tls.Server(overheard{from: io.MultiReader(bytes.NewReader(first[:]), r)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, io.EOF // The handshake is not ours to finish.
		},
	}).Handshake()
	return name, true
}

// namesHost reports whether a server name is host's. Clients send none for an address.
func namesHost(name string, host reach.Host) bool {
	if name == "" {
		_, err := netip.ParseAddr(host.Name)
		return err == nil
	}
	canonical, err := reach.ParseHostName(name)
	return err == nil && canonical == host.Name
}

// overheard is as much of a connection as a handshake uses, and says nothing back.
type overheard struct {
	net.Conn
	from io.Reader
}

func (o overheard) Read(p []byte) (int, error) { return o.from.Read(p) }

func (overheard) Write(p []byte) (int, error) { return len(p), nil }
