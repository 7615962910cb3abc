//go:build interop

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestConsoleShowsTheFleetToAnOwnerAlone(t *testing.T) {
	w := newWorld(t)
	w.installStandInHermes()
	notes := filepath.Join(t.TempDir(), "<b>notes")
	w.must(os.Mkdir(notes, 0o755))
	shared := fmt.Sprintf("paths: {notes: {read: %q}}\n", notes)
	ada := w.newStandInBot("ada", "summary: Keeps <i>the</i> calendar\n"+shared)
	w.declareBot("bob", "version: 1\nhost: hermes\nhost_version: 0.19.0\nprovider: openai-chat\nmodel: other\negress: {hosts: [example.com]}\n"+shared)
	w.declareBot("cy", "version: 1\n<img src=x>: 1\n")
	d := w.serveConsole("")
	w.start("bot", "service", "ada", "gateway").awaitPrinted("waiting", 1)

	b := w.browse(d.url)
	b.logIn(d.token("ci", "operator"))
	b.wantCount("#bots", 0)
	b.goTo("#/bots", "Only an owner sees the bots")
	b.click("Log out")
	b.sees("h1", "Log in")

	b.logIn(d.token("me", "owner"))
	b.click("Bots")
	b.sees(".fleet tr", "Keeps <i>the</i> calendar", "running", "proven", "never verified")
	b.wantCount(".fleet tbody tr", 3)
	b.sees(".notice", "bob is not ready", "sequester bot provision bob", "cy.yaml, line 2", "<img src=x>")
	b.sees(".boundary tr", "<b>notes\tread\tread", "example.com:443\t–\tyes", fmt.Sprintf("%d\tcalendar\t–", ada.port))
	b.wantCount("main :is(b, i, img)", 0)
	b.click("PASS")
	b.sees(".claim details .sub", "PASS: ")
	b.look("bots")

	w.declareBot("ada", w.read(w.state, "bots", "ada.yaml")+"instructions: Be brief.\n")
	b.goTo("#/bots", "The declaration has changed since.")
}
