package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/orchestrator"
	"github.com/sequester/sequester/probes"
)

// verifies demands an exit code, and for each "name OUTCOME words" a result with those words.
func (b *standInBot) verifies(code int, wants ...string) (proof orchestrator.BotProof) {
	b.Helper()
	printed := b.run(code, "bot", "verify", "--json", strings.ToUpper(b.name))
	b.must(json.Unmarshal([]byte(printed), &proof))
	for _, want := range wants {
		parts := strings.SplitN(want, " ", 3)
		if !slices.ContainsFunc(proof.Probes, func(r probes.Result) bool {
			return r.Name == parts[0] && string(r.Outcome) == parts[1] && strings.Contains(r.Detail, parts[2])
		}) {
			b.Errorf("no %q in %s", want, printed)
		}
	}
	if kept := b.read(b.state, "bots", b.name, "proof.json"); proof.Admitted != (code == 0) || !strings.Contains(kept, fmt.Sprintf(`"entry": %d,`, proof.Entry)) {
		b.Errorf("the proof is %s, and what is kept is %s", printed, kept)
	}
	return proof
}

func TestVerifyProvesWhatABotDeclaresAndAStartNeedsIt(t *testing.T) {
	const key = "sk-made-up-provider-key-0123"
	w := newWorld(t)
	w.installStandInHermes()
	home, notes := w.TempDir(), w.TempDir()
	w.must(os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	w.must(os.Chmod(notes, 0o755))
	w.env = append(w.env, "HOME="+home, "OPENAI_API_KEY="+key)
	shared := unusedPort()
	ada := w.newStandInBot("ada", fmt.Sprintf("paths: {notes: {read: %q}}\negress: {ports: [%d]}\n", notes, shared))
	bob := w.newStandInBot("bob", fmt.Sprintf("egress: {ports: [%d]}\n", shared))
	w.refusesBot(2, "verify eve", "no bot named eve")

	idle := ada.verifies(0, "port VACUOUS MCP server calendar of ada", "foreign-port VACUOUS MCP server calendar of bob",
		"path PASS "+notes, "private PASS "+bob.folder, "private PASS .ssh", "private PASS the state folder", "absent VACUOUS .aws",
		"unlisted-port PASS refused", "unlisted-host PASS not listed", "secrets PASS none of 5", "disk GAP not bound")
	if slices.ContainsFunc(idle.Probes, func(r probes.Result) bool {
		return r.Name == "foreign-port" && strings.Contains(r.Detail, fmt.Sprint(shared))
	}) {
		t.Error("a port that both bots are given counts as foreign")
	}

	w.serve("")
	for _, port := range []int{ada.port, bob.port} {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		w.must(err)
		defer listener.Close()
		go func() { _ = http.Serve(listener, http.NotFoundHandler()) }()
	}
	gateway := w.start("bot", "service", "ada", "gateway")
	gateway.awaitPrinted("waiting", 1)
	w.wantIn(w.read(w.state, "bots", "ada", "proof.json"), `"purpose": "bot"`)
	ada.verifies(0, "port PASS calendar of ada", "foreign-port PASS calendar of bob")
	w.must(gateway.Process.Signal(os.Interrupt))
	gateway.exits(0)

	// People paste keys where the Task Host's own manual says to.
	pasted := filepath.Join(ada.folder, "home", ".hermes", ".env")
	w.must(os.WriteFile(pasted, []byte("KEY="+key+"\nTOKEN="+standInSecret), 0o644))
	ada.verifies(1, "secrets FAIL the key of openai-chat is in /home/sandbox/.hermes/.env", "secrets FAIL the secret calendar-token of bob")
	w.refusesBot(3, "service ada gateway", "boundary is not proven", "secrets is FAIL")
	told := w.run(1, "bot", "verify", "ada") + w.run(0, "actors", "log")
	w.wantIn(told, "FAIL    secrets", "ada is refused: ")
	if strings.Contains(told, key) || strings.Contains(told, standInSecret) {
		t.Errorf("a secret is told: %s", told)
	}
}
