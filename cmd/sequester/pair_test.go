package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/actorclient"
)

// showsCode waits until `sequester pair` has printed its code.
func (p *process) showsCode() (code string) {
	p.w.Helper()
	p.w.eventually("a code is shown", func() bool {
		printed := p.stdout.String() + p.stderr.String()
		if strings.Contains(printed, "sequester:") {
			p.w.Fatal(printed)
		}
		code = regexp.MustCompile(`[A-Z2-7]{4}-[A-Z2-7]{4}`).FindString(printed)
		return code != ""
	})
	return code
}

func TestPairCanBeRunAgainAtAnyPoint(t *testing.T) {
	w := newWorld(t)
	file := filepath.Join(w.state, "identities", "notes.json")
	down := w.start("pair", "Notes")
	down.exits(3)
	w.wantIn(down.stderr.String(), "sequester serve")
	if _, err := os.Stat(file); err == nil {
		t.Error("a key is kept for an authority that never answered")
	}

	d := w.serve("")
	first := w.start("pair", "Notes")
	code := first.showsCode()
	w.must(first.Process.Signal(syscall.SIGINT))
	first.exits(3)
	second := w.start("pair", "notes")
	if again := second.showsCode(); again != code {
		t.Errorf("the code was %s, and is now %s", code, again)
	}
	w.run(0, "actors", "approve", code, "--name", "jotter")
	printed := second.exits(0) + w.run(0, "pair", "notes", "--json")
	w.wantIn(printed, "Paired as jotter.", "sequester mcp --identity", d.doorSocket(), `"name": "jotter"`)
	if about, err := os.Stat(file); err != nil || about.Mode() != 0o600 || strings.Contains(printed, "sqa1.") {
		t.Errorf("%v, %v\n%s", about, err, printed)
	}

	kept, token := w.read(file), strings.TrimSuffix(w.run(0, "pair", "notes", "--token"), "\n")
	d.atDoor(token).request("GET", "/v1/whoami", "").wants(http.StatusOK)
	w.run(2, "pair", "another", "--identity", file)
	w.run(2, "pair", "notes", "--authority", "./another.sock")
	if w.read(file) != kept {
		t.Error("the identity has changed")
	}
	w.wantIn(w.run(0, "pair", "notes", "--tcp"), d.doorURL()+"/mcp")

	w.run(0, "actors", "remove", "jotter")
	third := w.start("pair", "notes", "--token")
	w.run(0, "actors", "approve", third.showsCode())
	d.atDoor(strings.TrimSpace(third.exits(0))).request("GET", "/v1/whoami", "").wants(http.StatusOK)
	d.atDoor(token).request("GET", "/v1/whoami", "").wants(http.StatusUnauthorized)
}

func TestPairFromAnotherMachineOverTLS(t *testing.T) {
	w := newWorld(t)
	d := w.serveTLS(`authority: {listen: "127.0.0.1:0"}`)
	away, url := d.remote(""), d.doorURL()
	away.env = append(away.env, "SEQUESTER_CA=")
	for _, refused := range []struct {
		code int
		why  string
		args []string
	}{
		{3, "certificate", []string{"--authority", url}},
		{2, "speaks TLS", []string{"--authority", strings.Replace(url, "https", "http", 1)}},
		{3, "the actors' door", []string{"--authority", d.url, "--ca", d.caFile}},
		{3, "only the owner", []string{"--authority", url, "--ca", d.caFile, "--tcp"}},
		{2, "malformed", []string{"--authority", strings.Replace(url, "//", "//me:secret@", 1)}},
	} {
		p := away.start(append([]string{"pair", "voice"}, refused.args...)...)
		if p.exits(refused.code); !strings.Contains(p.stderr.String(), refused.why) || strings.Contains(p.stderr.String(), "secret") {
			t.Errorf("%v: %s", refused.args, p.stderr.String())
		}
	}

	away.env = append(away.env, "SEQUESTER_CA="+d.caFile)
	p := away.start("pair", "voice", "--authority", url+"/", "--json", "--token")
	w.run(0, "actors", "approve", p.showsCode())
	var paired actorclient.Paired
	w.must(json.Unmarshal([]byte(p.exits(0)), &paired))
	d.atDoorURL(paired.Token).request("GET", "/v1/whoami", "").wants(http.StatusOK)
	if self := w.overStdio(nil, "--identity", paired.File).call("identity_whoami", "{}", "own_tool"); self.Name != "voice" || paired.URL != url {
		t.Errorf("%+v, %+v", self, paired)
	}
}

func TestPairLeavesAloneAFileThatIsNoIdentity(t *testing.T) {
	w := newWorld(t)
	file := filepath.Join(t.TempDir(), "notes.json")
	w.must(os.WriteFile(file, []byte(`{"notes":"mine"}`), 0o600))
	w.run(2, "pair", "notes", "--identity", file)
	w.wantIn(w.read(file), "mine")
}

func TestPairSendsNothingInTheClearUnlessTold(t *testing.T) {
	w := newWorld(t)
	d := w.serve("serve: {hosts: [0.0.0.0]}")
	// This address is not one of loopback, and yet leads only to this test's own daemon.
	args := []string{"pair", "box", "--authority", strings.Replace(d.doorURL(), "127.0.0.1", "0.0.0.0", 1)}
	refused := w.start(args...)
	refused.exits(2)
	w.wantIn(refused.stderr.String(), "in the clear", "--allow-http")

	p := w.start(append(args, "--allow-http")...)
	w.run(0, "actors", "approve", p.showsCode())
	p.exits(0)
	w.wantIn(w.run(0, "pair", "box"), "Paired as box.")
}
