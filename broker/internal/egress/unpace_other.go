//go:build !linux

package egress

import "net"

// unpace has nothing to do where there are no sandboxes.
func unpace(net.Conn) {}
