package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

func TestLedgerCommandsWorkBesideARunningReview(t *testing.T) {
	w := newWorld(t)
	d := w.serve("host: builtin")
	o := w.authorizes()
	w.commit("more.py", "x = 1\n")
	asked, answer := make(chan struct{}), make(chan struct{})
	w.model(func(r provider.Request) provider.Reply {
		close(asked)
		select {
		case <-answer:
		case <-t.Context().Done():
		}
		return approves(r)
	})
	running := w.startReview()
	<-asked

	backup, artifact := w.keeps("backup"), w.newFile("one")
	w.wantIn(w.run(0, "ledger", "log", "--job", o.Job), `model submitted "approve"`, "sequester/verdict/v1")
	w.wantIn(w.run(0, "ledger", "audit"), "1 open")
	w.wantIn(w.run(0, "ledger", "prove", "0", "--size", "2"), "\nindex 0\n")
	w.wantIn(w.run(0, "ledger", "consistency", "1", "--to", o.Receipt), "\nold 1\n")
	w.wantIn(w.run(0, "receipt", "attest", o.Receipt), "payloadType")
	w.run(0, "attempts", "grant", o.Job)
	w.run(0, "release", o.Receipt, "--artifact", artifact)
	w.run(0, "verify", artifact+".tlog-proof", "--key", o.Key, "--artifact", artifact, "--log", w.keeps("export"))
	w.start("ledger", "witness").refuses(2, "no witnesses")
	for _, args := range [][]string{{"restore", backup}, {"catch-up", backup}, {"succeed", "--retire"}, {"serve", "--public"}} {
		w.start(append([]string{"ledger"}, args...)...).refuses(3, "holds the ledger")
	}
	close(answer)
	running.concludes(0, "approve")
	export := w.keeps("export")
	d.stop()

	w.losesState() // The backup was taken in the middle of an attempt.
	w.run(0, "ledger", "restore", backup)
	w.run(0, "ledger", "catch-up", export)
	w.model(approves)
	w.wantAttempt(w.authorizes("--again"), 2, 3)
}

func TestOnlyTheOwnerOrAReleaserReleases(t *testing.T) {
	w := newWorld(t)
	d := w.serveTLS("host: builtin")
	o, artifact := w.authorizes(), w.newFile("one")
	var e struct{ Candidate struct{ Repository string } }
	w.must(json.Unmarshal([]byte(w.read(o.Evidence)), &e))

	for _, token := range []string{d.token("o", "operator"), d.token("a", "auditor"), d.token("elsewhere", "releaser", "another")} {
		d.remote(token).start("release", o.Receipt, "--artifact", artifact).refuses(3, "not allowed")
		d.remote(token).start("receipt", "attest", o.Receipt).refuses(3, "not allowed")
	}
	d.remote(d.token("r", "releaser", e.Candidate.Repository)).run(0, "release", o.Receipt, "--artifact", artifact)

	auditor := d.remote(d.token("auditor", "auditor"))
	w.wantIn(auditor.run(0, "ledger", "log", "--job", o.Job), "role releaser", "sequester/submission/v1")
	w.wantIn(auditor.run(0, "ledger", "key"), o.Key)
	auditor.run(0, "ledger", "audit", "--key", o.Key)
	auditor.run(0, "ledger", "export", filepath.Join(t.TempDir(), "export"))
	d.remote(d.token("boss", "owner")).start("ledger", "backup", filepath.Join(t.TempDir(), "backup")).refuses(3, "own user")
}

func TestBrowserCannotCopyTheKey(t *testing.T) {
	w := newWorld(t)
	d := w.serveTCP("")
	var link struct{ Code string }
	d.request("POST", "/v1/session/links", "").into(http.StatusOK, &link)
	var session struct{ Secret string }
	login := d.as("").request("POST", "/v1/session", fmt.Sprintf(`{"code":%q}`, link.Code))
	login.into(http.StatusOK, &session)
	cookie, _, _ := strings.Cut(login.header.Get("Set-Cookie"), ";")

	dir := filepath.Join(t.TempDir(), "backup")
	answer := d.as("").request("POST", "/v1/ledger/backups", fmt.Sprintf(`{"folder":%q}`, dir), "Cookie", cookie, "X-Sequester-Session", session.Secret)
	w.wantIn(answer.wants(http.StatusForbidden), "browser's session")
	if _, err := os.Stat(dir); err == nil {
		t.Error("there is a backup")
	}
}

func TestBackupThatOnlyTheDaemonSeesIsNoBackup(t *testing.T) {
	w := newWorld(t)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(answer, `{"size":3}`) }))
	defer elsewhere.Close()
	w.env = append(w.env, "SEQUESTER_DAEMON="+elsewhere.URL)
	w.start("ledger", "backup", filepath.Join(t.TempDir(), "backup")).refuses(3, "does not see")
}

func TestAnAuditSendsItsTokenFileToANamedDaemon(t *testing.T) {
	w := newWorld(t)
	d := w.serveTCP("")
	away := d.remote("")
	away.start("ledger", "audit", "--daemon", d.url).complains(3, "--token-file")
	w.wantIn(away.run(0, "ledger", "audit", "--daemon", d.url, "--token-file", w.newFile(d.token("eve", "auditor"))), "Audit passed")
}
