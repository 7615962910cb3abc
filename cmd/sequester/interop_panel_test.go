//go:build interop

package main

import (
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

func TestHostsSitOnAMixedPanel(t *testing.T) {
	w := newHostWorld(t)
	w.configure(`reviewers:
  a: {host: claude, model: a}
  b: {host: codex, model: b}
  c: {host: builtin, model: c}
  mixed: {panel: [a, b, c], quorum: 2}
`)
	reviews := func(h realHost, input string) mind {
		return plays([]provider.Call{h.call("read_file", `{"path":"add.py"}`)}, []provider.Call{h.call("submit_review", input)})
	}
	w.members(reviews(realHosts[0], submission("approve")), reviews(realHosts[1], submission("approve")), revises)
	p := w.startPanel("mixed")
	o := p.concludes(0, "approve")
	if got := p.panelReport().votes(); got != "c=revise a=approve b=approve" {
		t.Errorf("the votes are %s", got)
	}
	w.wantIn(w.run(0, "ledger", "log", "--job", o.Job), "a: hook before", "b: hook before", "a: gate allowed read_file", "b: gate allowed read_file")
	w.wantIn(w.run(0, "ledger", "audit"), "builtin revise, claude approve, codex approve")
}
