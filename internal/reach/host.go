package reach

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/sequester/sequester/internal/problem"
)

const (
	httpsPort = 443
	wildcard  = "*."

	maxName, maxLabel = 253, 63
	// maxHostText leaves room for a name of the greatest length in four-byte letters.
	maxHostText = 1 << 10
)

// Host is a port of a host, in its one spelling.
type Host struct {
	// Name is an address as netip prints it, or a DNS name in lower-case ASCII with no
	// final dot. In a Policy it may begin with "*.", which stands for one label or more.
	Name string
	Port uint16
}

func (h Host) String() string { return net.JoinHostPort(h.Name, strconv.Itoa(int(h.Port))) }

// MarshalText returns what String does.
func (h Host) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads an entry of `hosts`.
func (h *Host) UnmarshalText(text []byte) (err error) {
	*h, err = parsePattern(string(text))
	return err
}

// IsPattern reports whether h stands for many hosts.
func (h Host) IsPattern() bool { return strings.HasPrefix(h.Name, wildcard) }

// Address returns the address that h has without asking a resolver, if it has one.
func (h Host) Address() (netip.Addr, bool) {
	if h.Name == "localhost" {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	address, err := netip.ParseAddr(h.Name)
	return address, err == nil
}

func (h Host) covers(target Host) bool {
	return h.Port == target.Port && (h.Name == target.Name || h.IsPattern() && strings.HasSuffix(target.Name, h.Name[1:]))
}

// ParseHost reads HOST or HOST:PORT. It takes no pattern.
func ParseHost(text string, defaultPort uint16) (Host, error) {
	if len(text) > maxHostText || strings.Contains(text, "@") {
		return Host{}, notAHost(text)
	}
	name, port, err := splitPort(text, defaultPort)
	if err != nil {
		return Host{}, err
	}
	name, err = ParseHostName(name)
	return Host{name, port}, err
}

func parsePattern(text string) (Host, error) {
	rest, isPattern := strings.CutPrefix(text, wildcard)
	switch {
	case strings.Contains(text, "/"):
		return Host{}, problem.Input("a host has no scheme, path or prefix length").
			Hint("write example.com or example.com:8443; a range of addresses belongs under `networks`")
	case strings.Contains(rest, "*"):
		return Host{}, problem.Input("%.80q is not a pattern of hosts", text).Hint(`a star stands only at the start, as in "*.example.com"`)
	}
	host, err := ParseHost(rest, httpsPort)
	if err != nil || !isPattern {
		return host, err
	}
	if _, isAddress := host.Address(); isAddress || !strings.Contains(host.Name, ".") {
		return Host{}, problem.Input("%.80q is too wide a pattern", text).Hint(`put a domain after the star, as in "*.example.com"`)
	}
	return Host{wildcard + host.Name, host.Port}, nil
}

func splitPort(text string, defaultPort uint16) (name string, port uint16, err error) {
	inner, bracketed := strings.CutPrefix(text, "[")
	name, digits, hasPort := strings.Cut(text, ":")
	switch {
	case bracketed:
		var rest string
		var closed bool
		name, rest, closed = strings.Cut(inner, "]")
		digits, hasPort = strings.CutPrefix(rest, ":")
		if !closed || !strings.Contains(name, ":") || !hasPort && rest != "" {
			return "", 0, notAHost(text)
		}
	case strings.Contains(digits, ":"): // A bare IPv6 address.
		return text, defaultPort, nil
	}
	if !hasPort {
		return name, defaultPort, nil
	}
	port, err = parsePort(digits)
	return name, port, err
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || text[0] == '0' {
		return 0, problem.Input("%.40q is not a port", text).Hint("give a number from 1 to 65535")
	}
	return uint16(port), nil
}

// ParseHostName returns the one spelling of a DNS name or an address.
func ParseHostName(text string) (string, error) {
	if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	name := strings.ToLower(text)
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		var err error
		if name, err = idna.Lookup.ToASCII(text); err != nil {
			return "", notAHost(text)
		}
	}
	name = strings.TrimSuffix(name, ".")
	if len(name) > maxName {
		return "", notAHost(text)
	}
	var label string
	for label = range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > maxLabel || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", notAHost(text)
		}
	}
	// Some resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, and some as names.
	if strings.Trim(label, "0123456789") == "" || strings.HasPrefix(label, "0x") {
		return "", problem.Input("%.80q is an unusual spelling of an address", text).
			Hint("write four decimal numbers with no leading zeros, as in 192.0.2.1")
	}
	return name, nil
}

// notAHost quotes no text that may hold a password.
func notAHost(text string) error {
	if strings.Contains(text, "@") {
		return problem.Input("a host has no user or password").Hint("a credential belongs in a secret; see `services`")
	}
	return problem.Input("%.80q is not a host", text).Hint(`write example.com, example.com:8443, 192.0.2.1 or "[2001:db8::1]:443"`)
}
