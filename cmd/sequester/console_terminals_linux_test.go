//go:build interop

package main

import "testing"

func TestConsoleShowsRequestsAndOpenTerminals(t *testing.T) {
	base := newWorld(t)
	base.mergeConfig(`serve: {listen: "127.0.0.1:0"}`)
	w, _ := withBot(base, "")
	b := w.browse(w.daemon.url)
	b.logIn(w.daemon.token("ci", "operator"))
	b.wantCount("#terminals", 0)
	b.goTo("#/terminals", "Only an owner sees the terminals")
	b.click("Log out")
	b.sees("h1", "Log in")

	open := w.granted("ada")
	atPrompt(w.gateway.sits("attach", open))
	pending := w.gateway.asks("ada")
	b.logIn(w.daemon.token("me", "owner"))
	b.click("Terminals")
	b.sees(".terminals tr", "sequester terminal approve "+pending, "pending", w.gateway.npub, "sequester terminal revoke "+open, " in, ")
	b.sees(".terminals .facts", w.status().Address, w.owner.npub)
	b.wantCount(".terminals :is(button, form)", 0)
	b.look("terminals")
}
