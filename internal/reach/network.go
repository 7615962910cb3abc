package reach

import (
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/sequester/sequester/internal/problem"
)

// block is a range of addresses that are not simply somewhere on the internet.
type block struct {
	netip.Prefix
	kind string
}

// unassigned is the rest of IPv6 outside 2000::/3, which surrounds many other blocks.
const unassigned = "unassigned"

// specialBlocks follows IANA's registries of special-purpose addresses. A block comes
// before any that contains it.
var specialBlocks = sync.OnceValue(func() (blocks []block) {
	for _, row := range []struct{ kind, prefixes string }{
		{"cloud metadata", "169.254.169.254/32 169.254.170.2/32 100.100.100.200/32 168.63.129.16/32 fd00:ec2::254/128"},
		{"loopback", "127.0.0.0/8 ::1/128"},
		{"unspecified", "0.0.0.0/8 ::/128"},
		{"private", "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7"},
		{"link-local", "169.254.0.0/16 fe80::/10"},
		{"carrier-grade NAT", "100.64.0.0/10"},
		{"multicast", "224.0.0.0/4 ff00::/8"},
		{"translated", "64:ff9b::/96 64:ff9b:1::/48 2002::/16 2001::/32 192.88.99.0/24"},
		{"documentation", "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001:db8::/32 3fff::/20"},
		{"reserved", "192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 2001::/23"},
		{unassigned, "::/3 4000::/2 8000::/1"},
	} {
		for text := range strings.FieldsSeq(row.prefixes) {
			blocks = append(blocks, block{netip.MustParsePrefix(text), row.kind})
		}
	}
	return blocks
})

// Bars returns why p keeps a sandbox from an address, as in "private", or "" if it does not.
// own are the addresses of this machine.
//
// A network lifts the bar only from within the address's own block. So an entry for a VPN's
// 100.64.0.0/10 does not open the metadata service that one cloud keeps there.
func (p Policy) Bars(address netip.Addr, own []netip.Addr) (kind string) {
	if !address.IsValid() || address.Zone() != "" {
		return "malformed"
	}
	address = address.Unmap()
	special, isSpecial := blockOf(address)
	if !isSpecial && slices.Contains(own, address) {
		special, isSpecial = block{netip.PrefixFrom(address, address.BitLen()), "local"}, true
	}
	if !isSpecial {
		return ""
	}
	if !slices.ContainsFunc(p.Networks, func(n netip.Prefix) bool { return n.Contains(address) && n.Bits() >= special.Bits() }) {
		return special.kind
	}
	if inner, ok := translation(address); ok {
		return p.Bars(inner, own)
	}
	return ""
}

func blockOf(address netip.Addr) (block, bool) {
	for _, b := range specialBlocks() {
		if b.Contains(address) {
			return b, true
		}
	}
	return block{}, false
}

// translation returns the IPv4 address to which a NAT64 or 6to4 address leads.
func translation(address netip.Addr) (netip.Addr, bool) {
	switch b := address.As16(); {
	case string(b[:4]) == "\x00\x64\xff\x9b":
		return netip.AddrFrom4([4]byte(b[12:])), true
	case string(b[:2]) == "\x20\x02":
		return netip.AddrFrom4([4]byte(b[2:6])), true
	}
	return netip.Addr{}, false
}

// parseNetwork reads a prefix, or an address as the prefix of itself alone.
func parseNetwork(text string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(text)
	if address, notOne := netip.ParseAddr(text); notOne == nil && address.Zone() == "" {
		network, err = netip.PrefixFrom(address, address.BitLen()), nil
	}
	switch {
	case err != nil || network.Addr().Is4In6():
		return netip.Prefix{}, problem.Input("%.80q is not a network", text).Hint("write 10.1.2.3, 10.1.2.0/24 or fd00:1::/64")
	case network != network.Masked():
		return netip.Prefix{}, problem.Input("%s has bits set past its length", network).
			Hint("write %s for the network, or %s for the one address", network.Masked(), network.Addr())
	case network.IsSingleIP():
		return network, nil
	}
	for _, b := range specialBlocks() {
		if b.Contains(network.Addr()) && network.Bits() >= b.Bits() && b.kind != unassigned {
			return network, nil
		}
	}
	return netip.Prefix{}, problem.Input("%s does not lie within one private or otherwise special range", network).
		Hint("give each such range its own entry, as in 10.0.0.0/8; a public host needs only its entry under `hosts`")
}
