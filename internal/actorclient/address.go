package actorclient

import (
	"cmp"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// Address is where an authority is. Its fields are as in Identity.
type Address struct{ Socket, URL, CAFile string }

// ParseAddress reads a URL, or the path of a socket.
func ParseAddress(text string) (at Address, err error) {
	path, isUnix := strings.CutPrefix(strings.TrimSpace(text), "unix://")
	if isUnix || !strings.Contains(path, ":") || strings.HasPrefix(path, "/") || strings.HasPrefix(path, ".") {
		at.Socket, err = filepath.Abs(path)
		return at, err
	}
	at.URL = strings.TrimRight(path, "/")
	return at, at.check()
}

func (at Address) String() string { return cmp.Or(at.Socket, at.URL) }

// InTheClear reports whether requests would leave the machine without TLS.
func (at Address) InTheClear() bool {
	u, err := url.Parse(at.URL)
	if at.Socket != "" || err != nil || u.Scheme == "https" {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname())
	return !address.IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost")
}

func (at Address) check() error {
	if at.URL == "" && at.Socket == "" {
		return problem.Input("the identity names no authority").Hint("give it a socket or a url")
	}
	u, err := url.Parse(at.URL)
	if at.URL != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(at.URL, "?#@")) {
		// It may hold a password, so it is not repeated.
		return problem.Input("the authority's URL is malformed").Hint("write it as https://HOST:PORT, with no user or query")
	}
	return nil
}
