//go:build interop

package main

import (
	"fmt"
	"testing"

	"github.com/sequester/sequester/internal/testkit/relays"
)

func TestHostRelayOfOthersCarriesATerminal(t *testing.T) {
	w, _ := withBot(newWorld(t), fmt.Sprintf("relay: %q", relays.Outside(t)))
	session := w.granted("ada")
	seat := atPrompt(w.gateway.sits("attach", session))
	w.wantWholeOutput(seat, 40_000)
	running := w.lingers(seat)
	w.owner.does("revoke", session)
	if w.wantIn(seat.Exits(3), "taken back"); running() {
		t.Error("a process outlived its terminal")
	}

	// This relay outlives the daemon, with the grant.
	session = w.granted("ada")
	seat = atPrompt(w.gateway.sits("attach", session))
	w.daemon.kill()
	seat.Type("~.")
	w.startDaemon()
	w.startBot()
	w.wantIn(w.gateway.sits("attach", session).Exits(3), "ask again")
	w.wantTerminals(2)
	seat.Exits(0)
}
