package client

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/sequester/sequester/internal/problem"
)

// onNetwork refuses plain HTTP off loopback even without a token, since source
// code would travel over it.
func onNetwork(address string) (*Client, error) {
	u, ok := parseURL(address)
	if !ok { // It may hold a password, so it is not repeated.
		return nil, problem.Input("the daemon's address is malformed").
			Hint("write it as https://HOST:PORT, with no user or query, or as the path of a socket")
	}
	prefix := strings.TrimRight(u.String(), "/")
	c, dialer := newClient(prefix, prefix), &net.Dialer{Timeout: 10 * time.Second}
	switch {
	case isLoopback(u.Hostname()):
		dialer.Control = onlyLoopback
	case u.Scheme == "https":
		c.transport.Proxy = http.ProxyFromEnvironment
	default:
		return nil, problem.Input("the token and the source code would travel to %s in the clear", prefix).
			Hint("use https, or a tunnel that ends on loopback")
	}
	c.transport.DialContext = dialer.DialContext
	return c, nil
}

func parseURL(address string) (*url.URL, bool) {
	u, err := url.Parse(address)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && !strings.ContainsAny(address, "?#@")
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// onlyLoopback holds the name localhost to its meaning, whatever a resolver says.
func onlyLoopback(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return fmt.Errorf("%s is not a loopback address", address)
	}
	return nil
}

// TokenFor returns the environment's token if location is a URL under the
// environment's daemon, and otherwise "".
func TokenFor(location string) (string, error) {
	daemon, named := parseURL(os.Getenv(AddressVariable))
	u, ok := parseURL(location)
	if !named || !ok || origin(u) != origin(daemon) || u.RawPath != "" {
		return "", nil
	}
	// A proxy may lead each of a host's paths elsewhere, and takes ".." as it likes.
	below := strings.TrimRight(u.Path, "/")
	if below != "" && path.Clean(below) != below || !strings.HasPrefix(below+"/", strings.TrimRight(daemon.Path, "/")+"/") {
		return "", nil
	}
	return Options{}.token()
}

func origin(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}
