package dial

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"syscall"

	"github.com/sequester/sequester/internal/problem"
)

// CheckURL refuses an address that New would refuse.
func CheckURL(address string) error {
	_, err := parseURL(address)
	return err
}

func parseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Fragment != "" || (u.Scheme != "ws" && u.Scheme != "wss") {
		return nil, problem.Input("the relay's address is not a WebSocket URL").
			Hint("write it as wss://HOST/PATH, with no user name or password")
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme == "ws" && !ip.IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost") {
		return nil, problem.Input("the relay at %s would be reached without TLS", u.Host).
			Hint("use wss://; ws:// is for loopback only")
	}
	return u, nil
}

// httpClient goes to u and nowhere else: through no proxy, and after no redirect.
func httpClient(u *url.URL, caFile string) (*http.Client, error) {
	dialer := &net.Dialer{}
	if u.Scheme == "ws" {
		dialer.Control = loopbackOnly
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		text, err := os.ReadFile(caFile)
		if err != nil {
			return nil, problem.Input("read the relay's CA file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(text), "\ufeff"))) {
			return nil, problem.Input("%s holds no certificate", caFile).Hint("name a file in PEM form")
		}
	}
	return &http.Client{
		Transport: &http.Transport{
			DialContext: dialer.DialContext, TLSClientConfig: config, TLSHandshakeTimeout: patience,
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 16 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// loopbackOnly judges what "localhost" resolved to.
func loopbackOnly(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return errors.New("ws:// is for loopback only")
	}
	return nil
}
