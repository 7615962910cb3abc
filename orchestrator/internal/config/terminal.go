package config

import (
	"net"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal"
)

// Terminal says who may approve a terminal, and where the two ends meet.
type Terminal struct {
	Owner terminal.PublicKey
	// Listen is HOST:PORT for the built-in relay, and Relay the URL of another. At most one is set.
	Listen, Relay string
}

type terminalSection struct {
	Owner  string `key:"owner"`
	Listen string `key:"listen"`
	Relay  string `key:"relay"`
}

// terminal returns nil if terminals are off.
func (f *file) terminal() (t *Terminal, err error) {
	if f.Terminal == (terminalSection{}) {
		return nil, nil
	}
	t = &Terminal{Listen: strings.TrimSpace(f.Terminal.Listen), Relay: strings.TrimSpace(f.Terminal.Relay)}
	if f.Terminal.Owner == "" {
		return nil, f.at("terminal", problem.Input("terminal.owner is missing").Hint("give the owner's public key, as an npub or 64 hex digits"))
	}
	if t.Owner, err = terminal.ParsePublicKey(f.Terminal.Owner); err != nil {
		return nil, f.at("terminal.owner", err)
	}
	if t.Listen != "" && t.Relay != "" {
		return nil, f.at("terminal.relay", problem.Input("terminal.listen and terminal.relay exclude each other").
			Hint("keep listen for the built-in relay, or relay for another"))
	}
	if _, port, err := net.SplitHostPort(t.Listen); t.Listen != "" && (err != nil || port == "") {
		return nil, f.at("terminal.listen", problem.Input("terminal.listen must be HOST:PORT, such as 127.0.0.1:8480"))
	}
	if err := terminal.CheckRelayURL(t.Relay); t.Relay != "" && err != nil {
		return nil, f.at("terminal.relay", err)
	}
	return t, nil
}
