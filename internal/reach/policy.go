// Package reach says what a sandbox may reach through its door. It has plain values and
// their parsers: it holds no credential, resolves no name and dials nothing.
package reach

import (
	"net/netip"
	"slices"
)

// Policy is an `egress` block. The zero Policy allows nothing.
type Policy struct {
	// Hosts are reached through the door as through an HTTP proxy.
	Hosts []Host `json:"hosts,omitempty"`
	// Networks are the special addresses that a host or a service may turn out to have.
	// They allow nothing by themselves.
	Networks []netip.Prefix `json:"networks,omitempty"`
	// Ports of the machine's 127.0.0.1 appear on the sandbox's own.
	Ports    []uint16  `json:"ports,omitempty"`
	Services []Service `json:"services,omitempty"`
}

// Empty reports whether p allows nothing.
func (p Policy) Empty() bool { return len(p.Hosts)+len(p.Ports)+len(p.Services) == 0 }

// Lists reports whether an entry of Hosts covers target.
func (p Policy) Lists(target Host) bool {
	return slices.ContainsFunc(p.Hosts, func(h Host) bool { return h.covers(target) })
}

// Telegram returns the service that is the Bot API, if there is one.
func (p Policy) Telegram() (Service, bool) {
	i := slices.IndexFunc(p.Services, func(s Service) bool { return s.Telegram != nil })
	if i < 0 {
		return Service{}, false
	}
	return p.Services[i], true
}
