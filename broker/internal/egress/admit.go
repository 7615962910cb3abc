package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
)

const (
	connectTimeout = 10 * time.Second
	// maxAttempts is how many of a name's addresses are tried.
	maxAttempts = 4
)

func realNetwork() network {
	return network{
		resolve: func(ctx context.Context, name string) ([]netip.Addr, error) {
			if strings.Contains(name, ".") {
				name += "." // Or a search domain could make it another name.
			}
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		},
		dial: func(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address.String())
		},
		own: ownAddresses,
	}
}

func ownAddresses() (own []netip.Addr, _ error) {
	assigned, err := net.InterfaceAddrs()
	for _, a := range assigned {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own, err
}

// destination is a host that the policy lists, in one of its three ways.
type destination struct {
	route  actor.Route
	target string // for the record
	host   reach.Host
}

// attempt is leave to dial one address, which has been checked.
type attempt struct {
	address netip.AddrPort
	// record puts the attempt on record, once however often it is called.
	record func() error
}

// turn waits until the sandbox may try again.
func (e *Egress) turn(ctx context.Context) error {
	if e.tries.Wait(ctx) != nil || e.life.Err() != nil || e.Alive != nil && !e.Alive() {
		return errEnded()
	}
	return nil
}

// deny records a refusal, and returns it.
func (e *Egress) deny(c actor.Connection, r *refusal) error {
	c.Reason = r.reason
	_ = e.Record(c) // It is denied either way.
	return r
}

// denyInTurn is deny for a try that has not had its turn. A client that leaves meanwhile is
// recorded all the same.
func (e *Egress) denyInTurn(route actor.Route, target string, r *refusal) error {
	if err := e.turn(e.life); err != nil {
		return err
	}
	return e.deny(actor.Connection{Route: route, Target: target}, r)
}

// eachAddress resolves d, and calls try for each address that the policy does not bar,
// until one is not unreachable.
func (e *Egress) eachAddress(ctx context.Context, d destination, try func(attempt) error) error {
	if err := e.turn(ctx); err != nil {
		return err
	}
	addresses, err := e.permitted(ctx, d)
	for i, address := range addresses {
		if i > 0 && (i == maxAttempts || e.turn(ctx) != nil) {
			break
		}
		a := attempt{address: netip.AddrPortFrom(address, d.host.Port)}
		a.record = sync.OnceValue(func() error {
			if e.Record(actor.Connection{Route: d.route, Target: d.target, Address: a.address.String(), Allowed: true, Reason: actor.Granted}) != nil {
				return &refusal{http.StatusServiceUnavailable, actor.AuthorityFailed, "the connection could not be put on record"}
			}
			return nil
		})
		if err = try(a); !errors.Is(err, errUnreachable) {
			break
		}
	}
	return err
}

// permitted returns one address or more, or else a refusal that it has recorded.
func (e *Egress) permitted(ctx context.Context, d destination) (permitted []netip.Addr, _ error) {
	c := actor.Connection{Route: d.route, Target: d.target}
	literal, isLiteral := d.host.Address()
	addresses := []netip.Addr{literal}
	if isLiteral && d.route != actor.RouteHost {
		return addresses, nil // A port, or a URL with an address in it, is that address's own entry.
	}
	own, err := e.network.own()
	if err != nil {
		return nil, e.deny(c, forbidden(reach.AddressBarred, "this machine's own addresses could not be listed"))
	}
	if !isLiteral {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		if addresses, err = e.network.resolve(ctx, d.host.Name); err != nil || len(addresses) == 0 {
			return nil, e.deny(c, &refusal{http.StatusBadGateway, reach.Unresolved, d.host.Name + " does not resolve"})
		}
	}
	for _, address := range addresses {
		if e.Policy.Bars(address, own) == "" {
			permitted = append(permitted, address.Unmap())
		}
	}
	if len(permitted) == 0 {
		c.Address = netip.AddrPortFrom(addresses[0].Unmap(), d.host.Port).String()
		return nil, e.deny(c, forbidden(reach.AddressBarred,
			"the address of %s is of a kind (%s) that needs its own entry under egress.networks", d.host.Name, e.Policy.Bars(addresses[0], own)))
	}
	return permitted, nil
}

var errUnreachable error = &refusal{status: http.StatusBadGateway, message: "it is allowed, but nothing answers there"}

// dial is the only way out. A transport may call it after the request has ended.
func (e *Egress) dial(a attempt) (net.Conn, error) {
	if !e.join() {
		return nil, errEnded()
	}
	defer e.active.Done()
	if err := a.record(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(e.life, connectTimeout)
	defer cancel()
	conn, err := e.network.dial(ctx, a.address)
	if err != nil {
		return nil, errUnreachable
	}
	return conn, nil
}

// connect opens a connection to d.
func (e *Egress) connect(d destination) (conn net.Conn, err error) {
	err = e.eachAddress(e.life, d, func(a attempt) error {
		conn, err = e.dial(a)
		return err
	})
	return conn, err
}

// listed returns the destination that a sandbox names as HOST[:PORT], if it is among the
// policy's hosts. No other name gets as far as the resolver, which is itself a way out.
func (e *Egress) listed(target string, defaultPort uint16) (destination, error) {
	host, err := reach.ParseHost(target, defaultPort)
	if err != nil {
		return destination{}, e.denyInTurn(actor.RouteHost, target, forbidden(reach.NotListed, "%v", err))
	}
	if !e.Policy.Lists(host) {
		return destination{}, e.denyInTurn(actor.RouteHost, host.String(), forbidden(reach.NotListed, "%s is not listed under egress.hosts", host))
	}
	return destination{actor.RouteHost, host.String(), host}, nil
}
