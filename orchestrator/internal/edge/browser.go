package edge

import (
	"net"
	"net/netip"
	"slices"
	"strings"
)

// hosts are the names that the daemon goes by. A page whose own name was rebound to
// the daemon's address sends that name, and is refused. A port plays no part, since
// a tunnel or a proxy may change it.
type hosts struct {
	names       []string
	certificate *certificate // nil without TLS
}

func (h hosts) allow(header string, local net.Addr) bool {
	name := hostName(header)
	if address, err := netip.ParseAddr(name); err == nil {
		own, ok := local.(*net.TCPAddr)
		if address.IsLoopback() || ok && address == own.AddrPort().Addr().Unmap() {
			return true
		}
	}
	return name != "" && (name == "localhost" || slices.Contains(h.names, name) || h.certificate != nil && h.certificate.names(name))
}

// hostName returns the name or address in HOST or HOST:PORT.
func hostName(header string) string {
	name, _, err := net.SplitHostPort(header)
	if err != nil {
		name = strings.TrimSuffix(strings.TrimPrefix(header, "["), "]")
	}
	return strings.ToLower(name)
}

// IsCrossSite reports whether a browser says that another origin caused a request.
// Another port of the same host is such an origin, and so reading is refused too.
func (e *Exchange) IsCrossSite() bool {
	r, secure := e.R, e.Conn.Secure
	for _, site := range r.Header.Values("Sec-Fetch-Site") {
		if site != "same-origin" && site != "none" {
			return true
		}
	}
	for _, origin := range r.Header.Values("Origin") {
		// A proxy may have ended TLS, so https is good on a plain connection too.
		if !strings.EqualFold(origin, "https://"+r.Host) && (secure || !strings.EqualFold(origin, "http://"+r.Host)) {
			return true
		}
	}
	return false
}

// IsRelayed reports whether a request shows that it came from a browser or through
// a proxy. The socket's peer is then the relay, whose role is not the sender's.
func (e *Exchange) IsRelayed() bool {
	r := e.R
	signs := []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Origin", "Referer", "Sec-Fetch-Site"}
	return strings.HasPrefix(r.UserAgent(), "Mozilla/") || slices.ContainsFunc(signs, func(name string) bool { return len(r.Header[name]) > 0 })
}
