package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/internal/testkit/tilelog"
)

// What testdata/stored/v1 holds. Its README tells how it came about.
const (
	storedRoot        = "/srv/sample"
	storedDoor        = "127.0.0.1:44957"
	storedApproved    = "d2c889adad705d75"
	storedRejected    = "33214c5825710d4d"
	storedInterrupted = "3920f78963c3b9e2"
	storedWaiting     = "653791d43d6e0644"
	storedPacket      = "8cbf2b5b6033fc9916a6823fe6b86fb97a9ad9590546fe26ec0fa8cd5331a021"
	storedPolicy      = "a8d337a3cd9d56c8584c2151f8eb3a07dd72c62b17b9a6dff8371734d391a225"
	storedAssignment  = "6a596991c89e797a847251092247c533978d5117362f118287f22527a6cf8fef"
	storedRuntime     = "sha256:a67913b8ba074cf9d78d8caea40825454d8fd07fa846615f6cd86b5497d29884"
	storedGateway     = "npub19e4qj49rdh4g5tw8u7gx0cn94azs0whpflm55fglnymnncrxg9ms0lvwjs"
	storedQueueKey    = "UB4MB7XVTZEHQIGNB3MAWGZOVFDG4ONGOVNABAQRZDNRX4M7TGKY5JL2"
)

// storedWorld is a world that goes on from a copy of what the first release stored.
type storedWorld struct {
	*world
	root, doorAddress string
}

func newStoredWorld(t *testing.T) storedWorld {
	w := storedWorld{newWorld(t), t.TempDir(), fmt.Sprint("127.0.0.1:", unusedPort())}
	w.unpack(os.DirFS("testdata/stored/v1"))
	w.state, w.repo = w.path("state"), gitrepo.New(t)
	w.env = append(w.env, "SEQUESTER_HOME="+w.state, "HOME="+w.path("home"), "SEQUESTER_ETC="+t.TempDir())
	w.repo.Git("remote", "add", "origin", "https://example.com/acme/app")
	w.repo.Git("fetch", "-q", "--update-head-ok", w.path("kept/repository.bundle"), "refs/*:refs/*")
	w.repo.Git("checkout", "-q", "-f", "work")
	return w
}

// unpack gives files the modes that git does not keep. In those that are neither signed nor
// hashed, it puts this test's folder and port, and moves a token's end out of the clock's reach.
func (w storedWorld) unpack(samples fs.FS) {
	here := strings.NewReplacer(storedRoot, w.root, storedDoor, w.doorAddress, `"expires": "2025-`, `"expires": "2525-`)
	w.must(fs.WalkDir(samples, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(samples, name)
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o600)
		switch {
		case strings.Contains(name, "/opt/"), strings.Contains(name, "/bin/"):
			mode = 0o700
		case strings.HasSuffix(name, ".json"), name == "state/actors.address":
			data = []byte(here.Replace(string(data)))
		}
		w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
		return os.WriteFile(w.path(name), data, mode)
	}))
}

func (w storedWorld) path(name string) string { return filepath.Join(w.root, name) }

func (w storedWorld) kept(name string) string { return w.path("kept/" + name) }

func TestSampleLedgerCountsItsOldAttempts(t *testing.T) {
	w := newStoredWorld(t)
	if key := w.run(0, "ledger", "key"); key != w.read(w.kept("ledger.vkey")) {
		t.Errorf("the key is now %s", key)
	}
	repeated := w.startReview().concludes(1, "reject", "blocker_stands", "not_approved")
	if !repeated.Stored || repeated.Job != storedRejected || len(repeated.Findings) != 1 || repeated.Findings[0].Message != "it subtracts" {
		t.Errorf("the rejection is now %+v", repeated)
	}
	w.wantRequests(0)
	w.wantAttempt(w.startReview("--again").concludes(3, "approve", "earlier_objection", "ruled_out"), 2, 2)
	w.startReview("--again").concludes(3, "incomplete", "attempt_cap", "earlier_objection", "ruled_out") // The config's cap is 2.

	w.commit("add.py", "def add(a, b):\n    return sum((a, b))\n")
	w.wantAttempt(w.authorizes(), 1, 3)

	// This attempt was open, and had objected, when its process was killed.
	w.wantIn(w.read(w.state, "jobs", storedInterrupted, "evidence.json"), `"interrupted"`, "It is cut short.")
	w.startReview("main..cut").concludes(1, "revise", "interrupted", "not_approved")

	// The ledger still has the assignment, whose policy names the provider of its day.
	w.repo.Git("checkout", "-q", "good")
	w.wantIn(w.startReview("--assignment", storedAssignment).concludes(3, "incomplete", "assignment_mismatch").Reasons[0], storedPolicy)
	w.wantIn(w.run(0, "assignment", "add", w.kept("assignment.json")), storedAssignment)

	w.wantIn(w.run(0, "ledger", "audit"), storedApproved, "continues the 45 entries", "Audit passed")
	w.run(0, "ledger", "export", w.kept("export"))
	w.run(0, "verify", w.kept("receipt.tlog-proof"), "--key", w.kept("ledger.vkey"), "--log", w.kept("export"))
}

func TestSampleBackupCatchesUpWithTheStoredExport(t *testing.T) {
	w := newStoredWorld(t)
	w.wantIn(w.run(0, "ledger", "audit", w.kept("export"), "--key", w.kept("trust.txt")), "every rule holds in 45 entries")
	w.losesState()
	w.run(0, "ledger", "restore", w.kept("backup"))
	w.start("review").refuses(3, "ledger catch-up")
	w.run(0, "ledger", "catch-up", w.kept("export"))
	w.wantAttempt(w.startReview("--again").concludes(3, "approve", "earlier_objection", "ruled_out"), 2, 2)
	if got, want := w.run(0, "ledger", "consistency", "3", "--size", "45"), w.read(w.kept("update.consistency")); !strings.HasPrefix(want, got) {
		t.Errorf("the proof is now\n%s\nand was\n%s", got, want)
	}
}

func TestSampleCheckpointsHoldBackAShortLedger(t *testing.T) {
	w := newStoredWorld(t)
	w.spoiled = true
	short := filepath.Join(t.TempDir(), "export")
	w.run(0, "ledger", "export", short, "--from", w.kept("backup"))
	w.wantIn(w.run(1, "ledger", "audit", short, "--key", w.kept("ledger.vkey")), "no-rollback")

	for _, folder := range []string{"audits", "jobs"} { // Only released/ is left to tell.
		w.must(os.RemoveAll(filepath.Join(w.state, folder)))
	}
	w.restores(w.kept("backup"))
	w.start("ledger", "catch-up", short).refuses(3, "not complete", "45")
}

func TestSampleReceiptsVerify(t *testing.T) {
	w := newStoredWorld(t)
	key, receipt := w.kept("ledger.vkey"), w.kept("receipt.tlog-proof")
	gate := []string{"--commit", w.repo.Git("rev-parse", "good"), "--authorizing", "--onto", "main", "--repository", "example.com/acme/app", "--policy", storedPolicy}
	for _, args := range [][]string{
		{receipt, "--key", w.kept("trust.txt"), "--evidence", w.kept("evidence.json"), "--log", w.kept("export")},
		{w.kept("build.bin.tlog-proof"), "--key", key, "--artifact", w.kept("build.bin")},
		{"--key", key}, // from the git note
	} {
		w.run(0, slices.Concat([]string{"verify"}, args, gate)...)
	}
	w.wantIn(w.run(0, "actors", "verify", w.kept("payment.tlog-proof"), "--key", key, "--story", w.kept("payment.story.json")), "claude", "320.00 USD")

	// Nothing of ours reads an attestation, so the same receipt must give all that it gave.
	attested := filepath.Join(t.TempDir(), "review.intoto.jsonl")
	w.run(0, "receipt", "attest", filepath.Join(w.state, "jobs", storedApproved, "receipt.tlog-proof"), "--out", attested)
	if got, want := w.attested(attested), w.attested(w.kept("review.intoto.jsonl")); !bytes.Equal(got, want) {
		t.Errorf("the attestation is now\n%s\nand was\n%s", got, want)
	}
}

func TestSampleOfAWorkersJobNamesIt(t *testing.T) {
	w := newStoredWorld(t)
	kept := func(name string) string { return w.kept("workers/" + name) }
	w.run(0, "verify", kept("receipt.tlog-proof"), "--key", kept("ledger.vkey"), "--evidence", kept("evidence.json"), "--log", kept("export"), "--authorizing", "--any-base")
	jobs := w.audit(0, kept("export"), "--key", kept("ledger.vkey")).Jobs
	if len(jobs) != 2 || jobs[0].Authorizes || !jobs[1].Authorizes || jobs[0].Worker != jobs[1].Worker || jobs[1].Worker == "" {
		t.Fatalf("the jobs are now %+v", jobs)
	}
	w.wantIn(w.read(kept("evidence.json")), jobs[1].Worker)
}

func TestSampleCosignatureServesWhileItsWitnessIsDown(t *testing.T) {
	w := newStoredWorld(t)
	down := httptest.NewServer(http.HandlerFunc(tilelog.Down))
	defer down.Close()
	trust := w.newFile(regexp.MustCompile(`http://\S+`).ReplaceAllString(w.read(w.kept("trust.txt")), down.URL))
	w.mergeConfig("witnesses: " + trust)
	receipt := filepath.Join(w.state, "jobs", storedApproved, "receipt.tlog-proof")
	w.run(1, "verify", receipt, "--key", trust)
	w.run(0, "receipt", "refresh", receipt)
	w.run(0, "verify", receipt, "--key", trust)
	w.configure("")
}

func (w storedWorld) attested(path string) []byte {
	var envelope struct{ Payload string }
	w.must(json.Unmarshal([]byte(w.read(path)), &envelope))
	statement, err := base64.StdEncoding.DecodeString(envelope.Payload)
	w.must(err)
	return statement
}

func TestSamplePacketsAndRuntimesOpen(t *testing.T) {
	w := newStoredWorld(t)
	pulled := filepath.Join(t.TempDir(), "packet")
	w.run(0, "packet", "pull", w.kept("packet-artifact"), storedPacket, "--out", pulled)
	w.wantIn(w.read(pulled, "tree", "add.py"), "return b + a")
	uploaded := w.startReview("--packet", w.kept("packet")).concludes(3, "approve", "packet_origin")
	w.wantIn(w.read(uploaded.Evidence), storedPacket)

	w.wantIn(w.run(0, "runtime", "list"), "codex", "1.2.3", storedRuntime)
	w.run(0, "runtime", "export", storedRuntime, filepath.Join(t.TempDir(), "image")) // It hashes the files anew.
	if w.run(0, "runtime", "prune", storedRuntime); runtime.GOARCH == "amd64" {       // as the image is
		w.run(0, "runtime", "add", "codex", "--from", w.kept("runtime-image"), "--digest", storedRuntime)
	}
}

func TestSampleDaemonGoesOn(t *testing.T) {
	w := newStoredWorld(t)
	d := w.serve("")
	var waited outcome
	w.must(json.Unmarshal([]byte(w.run(0, "watch", storedWaiting, "--json")), &waited))
	w.wantIn(waited.Verdict+w.read(waited.Evidence), "checked", `"README"`)
	w.wantIn(w.run(0, "show", storedInterrupted), "revise")
	w.wantIn(w.run(0, "show", storedRejected), "it subtracts")

	ci := d.as(strings.TrimSpace(w.read(w.kept("ci.token"))))
	w.wantIn(ci.request("GET", "/v1/info", "").wants(http.StatusOK), "token:ci", "operator")
	w.wantIn(ci.request("GET", "/v1/jobs/"+storedRejected+"/decisions", "").wants(http.StatusOK), "It must add.")
	if job := w.run(0, "submit", "--reviewer", "model", "--idempotency-key", "first"); job != storedRejected+"\n" {
		t.Errorf("the idempotency key gave %s", job)
	}
	w.wantIn(w.run(0, "worker", "key"), storedQueueKey)

	w.wantIn(w.run(0, "terminal", "members", "list", "--identity", w.kept("owner.key")), storedGateway+"  gateway")
	w.wantIn(w.run(0, "terminal", "members", "undelegate", storedGateway, "--identity", w.kept("owner.key")), storedGateway+"  member")
}

func TestSampleAuthorityKeepsItsWord(t *testing.T) {
	w := newStoredWorld(t)
	d := w.serve("")
	w.wantIn(d.stderr.String(), w.doorAddress)
	client, err := actorclient.Open(w.path("state/wired/claude/identity.json"))
	w.must(err)
	defer client.Close()
	claude := &pairedAgent{Client: client, w: w.world}
	claude.hooks("Read", "{}", actor.Granted)
	claude.hooks("Bash", "{}", actor.ScopeRevoked)
	claude.hooks("pay", `{"amount":501,"currency":"USD"}`, actor.SpendCapExceeded)
	w.wantIn(w.run(0, "actors", "log", "claude"), "2024-12-31", "320.00 USD")
	w.wantIn(w.run(0, "memory", "get", "helper"), "Likes tea.")
}

func TestSampleWiringIsUndone(t *testing.T) {
	w := newStoredWorld(t)
	w.pathWith("sequester", "git")
	w.run(0, "unwire", "claude")
	if settings := w.read(w.path("home/.claude/settings.json")); settings != "{\"theme\": \"dark\"}\n" {
		t.Errorf("the settings are %s", settings)
	}
}

func TestSampleBotIsKnownAndRestored(t *testing.T) {
	w := newStoredWorld(t)
	w.pathWith("sequester", "git")
	w.wantIn(w.run(0, "bot", "fleet"), "hermes 0.19.0", "local/scripted-model", "proven 2024-12-31", "https://forge.example")
	w.wantIn(w.run(1, "bot", "render", "helper", "--check"), "stale") // and not edited
	w.wantIn(w.run(0, "bot", "uninstall", "helper"), "sequester-bot-helper.gateway.service")

	w.run(0, "bot", "restore", w.kept("helper.tar.gz"))
	work := w.path("home/.local/share/sequester/bots/helper/work")
	w.wantIn(w.read(work, "notes.txt"), "Buy milk.")

	// A snapshot keeps a secret out only if it can decrypt it.
	w.must(os.WriteFile(filepath.Join(work, "secret"), []byte("made-up-forge-token"), 0o644))
	w.must(os.WriteFile(filepath.Join(work, "key"), []byte("made-up-stored-key"), 0o644))
	w.wantIn(w.run(0, "bot", "snapshot", "helper", "--out", filepath.Join(t.TempDir(), "new.tar.gz")),
		"work/secret: it holds the secret forge-token", "work/key: it holds the key of local")
}
