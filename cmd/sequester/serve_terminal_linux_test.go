package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheDaemonsRelayHasTLSOffLoopback(t *testing.T) {
	w := newWorld(t)
	owner := w.newPerson()
	w.mergeConfig(fmt.Sprintf("terminal: {owner: %s, listen: '0.0.0.0:0'}", owner.npub))
	w.start("serve", "--actors-only").complains(2, "there is no TLS")

	tw := &terminalWorld{world: w, daemon: w.serveTLS("terminal: {listen: '127.0.0.1:0'}")}
	address := tw.status().Address
	owner.goesTo(address)
	owner.isRefused(3, "certificate", "members", "init")
	owner.env = append(owner.env, "SEQUESTER_TERMINAL_CA="+tw.daemon.caFile)
	owner.does("members", "init")
	w.eventually("the keeper has read the roster", func() bool {
		kept, _ := filepath.Glob(filepath.Join(w.state, "terminals", "seen-*.json"))
		return len(kept) == 1
	})
	w.wantIn(tw.daemon.request("GET", "/metrics", "").wants(http.StatusOK), "sequester_terminals_open 0", `sequester_terminal_events_dropped_total{reason="relay-forged"} 0`)
	tw.daemon.request("POST", "/v1/terminals/end", `{"session":"none"}`).wants(http.StatusBadRequest)
	tw.daemon.stop()
}

func TestTheDaemonServesWhileItsRelayIsDown(t *testing.T) {
	w := newWorld(t)
	down := httptest.NewServer(http.NotFoundHandler())
	defer down.Close()
	url := "ws" + strings.TrimPrefix(down.URL, "http")
	tw := &terminalWorld{world: w, daemon: w.serve(fmt.Sprintf("terminal: {owner: %s, relay: %q}", w.newPerson().npub, url))}
	w.eventually("it tells of the fault", func() bool { return tw.status().Fault != "" })
	w.wantIn(tw.status().Address, url+"#npub1")
	w.wantIn(tw.daemon.stop(), "no terminal can open")
}
