package actordoor

import (
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
	"github.com/sequester/sequester/orchestrator/internal/edge"
)

const (
	usualAddress = "127.0.0.1:8479"
	anyPort      = "127.0.0.1:0"
	// addressType begins the file that remembers an address.
	addressType = "sequester/actors-address/v1"
)

// OpenTCP returns where the door is. If it is not on TCP yet, it takes a port of loopback,
// and keeps it from then on, since hosts' files name it.
func (d *Door) OpenTCP() (actor.Door, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopping {
		return actor.Door{}, stopping()
	}
	if d.url == "" {
		l, err := d.listenOnLoopback(usualAddress)
		if err != nil {
			l, err = d.listenOnLoopback(anyPort)
		}
		if err != nil {
			return actor.Door{}, err
		}
		if err := wholefile.ReplaceDurably(d.options.State.ActorAddress(), []byte(addressType+"\n"+l.Addr().String()+"\n"), 0o600); err != nil {
			return actor.Door{}, errors.Join(err, l.Close())
		}
		d.start(l)
	}
	socket, err := filepath.Abs(d.options.Settings.Socket)
	return actor.Door{Socket: socket, URL: d.url}, err
}

// reopenTCP listens where the config says, or else where OpenTCP once did.
func (d *Door) reopenTCP() error {
	listen := d.listenAsRemembered
	if d.options.Settings.Listen != "" {
		listen = d.listenAsConfigured
	}
	l, err := listen()
	if l != nil {
		d.start(l)
	}
	return err
}

func (d *Door) start(l *edge.Listener) {
	d.url = l.URL
	d.server.Start(l)
	d.options.Logger.Info("the actors' door is open", "url", d.url)
}

func (d *Door) listenAsConfigured() (*edge.Listener, error) {
	settings, serve := d.options.Settings, d.options.Serve
	at := edge.TCP{Address: settings.Listen, Setting: "authority.listen", TLSCert: serve.TLSCert, TLSKey: serve.TLSKey, Hosts: serve.Hosts, Logger: d.options.Logger}
	if !settings.AllowHTTP {
		at.InTheClear = problem.Input("authority.listen is %s, where actors' tokens and memory would travel in the clear", settings.Listen).
			Hint("set serve.tls_cert and serve.tls_key, or, on a network that only your containers share, authority.allow_http")
	}
	return edge.ListenTCP(at, limits())
}

// listenAsRemembered returns nil if no address is. It takes no other port in that one's
// place: hosts would go on sending their tokens to whoever has it.
func (d *Door) listenAsRemembered() (*edge.Listener, error) {
	const forget = "or remove %s, and run `sequester wire` again for each host"
	file := d.options.State.ActorAddress()
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err := later.Format(file, text, addressType); err != nil {
		return nil, err
	}
	rest, typed := strings.CutPrefix(string(text), addressType)
	address, _ := netip.ParseAddrPort(strings.TrimSpace(rest))
	if err != nil || !typed || !address.Addr().IsLoopback() || address.Port() == 0 {
		return nil, problem.Refused("%s does not hold an address of loopback", file).Hint("set authority.listen, "+forget, file)
	}
	l, err := d.listenOnLoopback(address.String())
	if err != nil {
		return nil, problem.Refused("wired hosts expect this daemon at %s, which it cannot take: %v", address, err).
			Hint("stop the program that listens there, "+forget, file).
			Hint("a host that ran meanwhile has shown that program its token; `sequester actors remove` ends it")
	}
	return l, nil
}

func (d *Door) listenOnLoopback(address string) (*edge.Listener, error) {
	return edge.ListenTCP(edge.TCP{Address: address, Setting: "authority.listen", Hosts: d.options.Serve.Hosts}, limits())
}
