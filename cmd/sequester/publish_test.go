package main

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	tlogproof "github.com/transparency-dev/formats/proof"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sequester/sequester/internal/testkit/tilelog"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/witness"
)

const auditorToken = "made-up-token-for-auditors"

// witnessedBy configures witnesses, in a file as Windows would save it, and returns
// the path of a verifier's trust file.
func (w *world) witnessedBy(lines ...string) string {
	w.Helper()
	text := strings.Join(lines, "\r\n") + "\r\n"
	w.must(os.WriteFile(filepath.Join(w.state, "witnesses.txt"), []byte("\ufeff"+text), 0o600))
	w.configure("witnesses: witnesses.txt\n")
	return w.newFile(text + w.run(0, "ledger", "key"))
}

// reviewChange has a new change approved.
func (w *world) reviewChange(name string) outcome {
	w.Helper()
	w.commit(name+".py", "name = '"+name+"'\n")
	return w.authorizes()
}

// copied returns the world with a copy of its state folder, as after a restore by hand.
func (w *world) copied() *world {
	w.Helper()
	c := &world{T: w.T, repo: w.repo, provider: w.provider, state: w.TempDir()}
	c.env = append(slices.Clone(w.env), "SEQUESTER_HOME="+c.state)
	w.must(filepath.Walk(w.state, func(path string, info os.FileInfo, err error) error {
		to := filepath.Join(c.state, strings.TrimPrefix(path, w.state))
		switch {
		case err != nil:
			return err
		case info.Name() == "cache":
			return filepath.SkipDir
		case info.IsDir():
			return os.MkdirAll(to, info.Mode())
		}
		return os.WriteFile(to, []byte(w.read(path)), info.Mode())
	}))
	return c
}

func (w *world) ledgerSize() uint64 {
	w.Helper()
	size, err := ledger.ReadSize(filepath.Join(w.state, "ledger"))
	w.must(err)
	return size
}

// serveLedger returns the server and its URL.
func (w *world) serveLedger(args ...string) (*process, string) {
	w.Helper()
	p := w.start(append([]string{"ledger", "serve", "--listen", "127.0.0.1:0"}, args...)...)
	w.Cleanup(func() { _ = p.Wait() })
	w.eventually("the server listens", func() bool { return strings.HasSuffix(p.stdout.String(), "\n") })
	return p, strings.TrimSpace(strings.TrimPrefix(p.stdout.String(), "Serving the ledger at "))
}

func (w *world) fetchFile(url, token string) (status int, cache, body string) {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, url, nil)
	w.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	w.must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	w.must(err)
	return response.StatusCode, response.Header.Get("Cache-Control"), string(data)
}

// awaitServed waits until a checkpoint file covers the whole ledger.
func (w *world) awaitServed(url string) {
	w.Helper()
	w.eventually(url+" is up to date", func() bool {
		_, _, body := w.fetchFile(url, auditorToken)
		return strings.Contains(body, fmt.Sprintf("\n%d\n", w.ledgerSize()))
	})
}

func TestExportCommand(t *testing.T) {
	w := newWorld(t)
	dir := filepath.Join(t.TempDir(), "www", "log")
	w.wantIn(w.run(0, "ledger", "export", dir), "0 entries")
	o := w.authorizes()
	old := w.copied()
	w.reviewChange("more")
	w.run(0, "ledger", "export", dir)
	w.run(0, "ledger", "audit", dir, "--key", o.Key)

	published := w.read(dir, "checkpoint")
	oldLedger := filepath.Join(old.state, "ledger")
	w.failsWith(3, "longer log or a fork", "ledger", "export", dir, "--from", oldLedger)
	w.wantIn(w.run(0, "ledger", "export", t.TempDir(), "--from", oldLedger), fmt.Sprint(old.ledgerSize(), " entries"))
	backup, fromBackup := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	w.run(0, "ledger", "backup", backup)
	w.run(0, "ledger", "export", fromBackup, "--from", backup)
	if w.read(dir, "checkpoint") != published || w.read(fromBackup, "checkpoint") != published {
		t.Error("the export was rolled back, or that of the backup differs")
	}

	w.failsWith(2, "holds no ledger", "ledger", "export", t.TempDir(), "--from", t.TempDir())
	w.failsWith(2, "no file of a log", "ledger", "export", w.repo.Dir)
	w.failsWith(2, "private key", "ledger", "export", filepath.Join(w.state, "ledger", "www"))
	w.failsWith(2, "empty", "ledger", "export", "")
}

func TestServeFollowsTheLedgerAndKeepsNoReviewWaiting(t *testing.T) {
	w := newWorld(t)
	quick, stuck := tilelog.NewWitness(t, "quick"), tilelog.NewWitness(t, "stuck")
	trust, token := w.witnessedBy(quick.Line, stuck.Line, "quorum quick"), w.newFile(auditorToken+"\r\n")
	release := make(chan struct{})
	stuck.Misbehave(func(out http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
		tilelog.Down(out, r)
	})
	server, url := w.serveLedger("--token-file", token)
	w.eventually("the witness is asked", func() bool { return stuck.Requests() > 0 })

	// A server that waits for a witness holds neither the ledger nor what it serves.
	w.eventually("the ledger is free", func() bool {
		l, err := ledger.Open(t.Context(), ledger.Options{Dir: filepath.Join(w.state, "ledger"), NoWait: true})
		return err == nil && l.Close() == nil
	})
	o := w.authorizes()
	w.awaitServed(url + "/checkpoint")
	close(release)
	w.awaitServed(url + "/witnessed")
	w.wantIn(server.stderr.String(), "going on without the witness stuck")

	if status, _, body := w.fetchFile(url+"/checkpoint", "guess"); status != http.StatusUnauthorized || strings.Contains(body, "—") {
		t.Errorf("with a wrong token: %d %s", status, body)
	}
	if _, cache, _ := w.fetchFile(url+"/checkpoint", auditorToken); !strings.HasPrefix(cache, "private") {
		t.Errorf("Cache-Control: %s", cache)
	}
	stranger := &world{T: t, repo: w.repo, env: []string{"HOME=" + t.TempDir()}}
	stranger.failsWith(3, "401", "receipt", "refresh", o.Receipt, "--log", url, "--key", trust)
	stranger.run(0, "receipt", "refresh", o.Receipt, "--log", url, "--key", trust, "--token-file", token)
	stranger.run(0, "verify", o.Receipt, "--key", trust)

	// Auditors are served while a review has the ledger.
	review := w.stallAfter()
	stranger.run(0, "ledger", "audit", url, "--key", o.Key, "--token-file", token)
	w.must(server.Process.Signal(syscall.SIGTERM))
	server.exits(0)
	w.must(review.Process.Signal(syscall.SIGTERM))
	review.exits(3)
}

func TestServeOptions(t *testing.T) {
	w := newWorld(t)
	token := w.newFile(auditorToken)
	for want, args := range map[string][]string{
		"say who may read": {},
		"either":           {"--public", "--token-file", token},
		"at least 16":      {"--token-file", w.newFile("short")},
		"read token":       {"--token-file", token + ".absent"},
		"in the clear":     {"--token-file", token, "--listen", ":0"},
		"go together":      {"--public", "--tls-cert", token},
		"PEM":              {"--public", "--tls-cert", token, "--tls-key", token},
		"HOST:PORT":        {"--public", "--listen", "8477"},
	} {
		if !slices.Contains(args, "--listen") {
			args = append(args, "--listen", "127.0.0.1:0")
		}
		w.failsWith(2, want, append([]string{"ledger", "serve"}, args...)...)
	}

	server, url := w.serveLedger("--public")
	if status, cache, _ := w.fetchFile(url+"/checkpoint", ""); status != http.StatusOK || !strings.HasPrefix(cache, "public") {
		t.Errorf("%d, Cache-Control: %s", status, cache)
	}
	w.failsWith(3, "another address", "ledger", "serve", "--public", "--listen", strings.TrimPrefix(url, "http://"))

	lender := httptest.NewTLSServer(nil)
	lender.Close()
	private, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	w.must(err)
	certificate := w.newFile(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	_, url = w.serveLedger("--token-file", token, "--tls-cert", certificate, "--tls-key", w.newFile(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))))
	audit := []string{"ledger", "audit", url, "--key", w.newFile(w.run(0, "ledger", "key")), "--token-file", token}
	w.failsWith(3, "certificate", audit...)
	w.env = append(w.env, "SSL_CERT_FILE="+certificate)
	w.run(0, audit...)

	w.must(os.Rename(filepath.Join(w.state, "ledger"), filepath.Join(w.state, "old")))
	w.run(0, "ledger", "key")
	server.refuses(3, "another key")
}

func (w *world) witnessReport(code int, args ...string) (report witness.Report) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.run(code, append([]string{"ledger", "witness", "--json"}, args...)...)), &report))
	return report
}

func TestWitnessCommand(t *testing.T) {
	w := newWorld(t)
	w.failsWith(2, "has no witnesses", "ledger", "witness")
	digest := w.run(0, "policy", "digest")
	a, b := tilelog.NewWitness(t, "a"), tilelog.NewWitness(t, "b")
	w.witnessedBy(a.Line, b.Line)
	w.failsWith(2, "no quorum", "ledger", "witness")
	w.witnessedBy(a.Line, b.Line, "group both all a b", "quorum both")
	if w.run(0, "policy", "digest") != digest {
		t.Error("witnesses changed the policy digest")
	}

	w.authorizes()
	w.wantIn(w.run(3, "ledger", "witness", "--status"), "never", "NOT met")
	if a.Requests()+b.Requests() != 0 {
		t.Error("a review or --status contacted a witness")
	}
	b.Misbehave(tilelog.Down)
	w.wantIn(w.run(3, "ledger", "witness"), "down for repairs", "NOT met")
	dir := t.TempDir()
	export := w.start("ledger", "export", dir)
	w.wantIn(export.exits(0), "cosigned by a.")
	w.wantIn(export.stderr.String(), "going on without the witness b", "does not meet the quorum")

	b.Misbehave(nil)
	if report := w.witnessReport(0); report.WitnessedSize != w.ledgerSize() || report.Witnesses[1].Time.IsZero() || report.Witnesses[1].Fault != "" {
		t.Errorf("%+v", report)
	}
	old := w.copied()
	w.reviewChange("more")
	if report := w.witnessReport(3, "--status"); report.Size != w.ledgerSize() || report.WitnessedSize != old.ledgerSize() {
		t.Errorf("%+v", report)
	}
	w.run(0, "ledger", "export", dir)
	if w.read(dir, "witnessed") != w.read(dir, "checkpoint") {
		t.Error("the latest checkpoint was not witnessed")
	}

	old.start("ledger", "witness").refuses(3, "ALARM", "a longer tree", "ROLLED BACK")
	old.start("ledger", "witness", "--status").refuses(3, "ROLLED BACK")
	old.start("ledger", "export", t.TempDir()).refuses(3, "ROLLED BACK")
}

func TestRefreshNeverMakesAReceiptWorse(t *testing.T) {
	w := newWorld(t)
	o := w.authorizes()
	w.failsWith(2, "has no witnesses", "receipt", "refresh", o.Receipt)
	a, b := tilelog.NewWitness(t, "a"), tilelog.NewWitness(t, "b")
	trust := w.witnessedBy(a.Line, b.Line, "group one any a b", "quorum one")
	bare, early, fork := w.read(o.Receipt), t.TempDir(), w.copied()
	unchanged := func(path string, code int, text string, args ...string) {
		t.Helper()
		before, p := w.read(path), w.start(append([]string{"receipt", "refresh"}, args...)...)
		if w.wantIn(p.exits(code)+p.stderr.String(), text); w.read(path) != before {
			t.Errorf("%v changed the file", args)
		}
	}

	a.Misbehave(tilelog.Down)
	b.Misbehave(tilelog.Down)
	unchanged(o.Receipt, 3, "no checkpoint that covers", o.Receipt)
	w.run(1, "verify", o.Receipt, "--key", trust)
	a.Misbehave(nil)
	b.Misbehave(nil)
	out := filepath.Join(t.TempDir(), "fresh.tlog-proof")
	unchanged(o.Receipt, 0, "cosigned by a, b", o.Receipt, "--out", out)
	w.run(0, "verify", out, "--key", trust, "--evidence", o.Evidence)
	w.run(0, "ledger", "export", early)

	// A later checkpoint with fewer cosigners replaces only a receipt that has none.
	later := w.reviewChange("more")
	b.Misbehave(tilelog.Down)
	unchanged(out, 0, "Kept", out)
	unchanged(out, 0, "Kept", o.Receipt, "--out", out)
	w.wantIn(w.run(0, "receipt", "refresh", o.Receipt), "cosigned by a.")
	w.run(0, "verify", o.Receipt, "--key", trust, "--evidence", o.Evidence)

	unchanged(later.Receipt, 3, "another statement", o.Receipt, "--out", later.Receipt)
	unchanged(trust, 2, "no receipt of this log", o.Receipt, "--out", trust)
	unchanged(later.Receipt, 3, "the log shows", later.Receipt, "--log", early, "--key", trust)
	unchanged(out, 2, "names no witness", out, "--log", early, "--key", o.Key)
	unchanged(out, 2, "both --log and --key", out, "--log", early)
	forged := w.newFile(strings.Replace(bare, "\nindex ", "\nindex 1", 1))
	unchanged(forged, 1, "not in the signed log", forged)
	foreign := w.newFile(bare + tilelog.NewWitness(t, "foreign").Cosignature([]byte(bare[strings.Index(bare, "\n\n")+2:])))
	unchanged(foreign, 3, "a cosignature that the refreshed receipt lacks", foreign)
	forked := fork.reviewChange("other").Receipt
	w.reviewChange("most")
	unchanged(forked, 1, "conflicts", forked)
	w.failsWith(1, "not of this ledger's history", "ledger", "consistency", "1", "--to", forked)
}

func TestProofCommands(t *testing.T) {
	w := newWorld(t)
	first := w.authorizes()
	a := tilelog.NewWitness(t, "a")
	trust, err := receipt.ParseTrust(w.read(w.witnessedBy(a.Line, "quorum a")))
	w.must(err)
	w.run(0, "receipt", "refresh", first.Receipt)
	old, err := trust.Verify([]byte(w.read(first.Receipt)))
	w.must(err)
	second := w.reviewChange("more")

	for _, c := range [][2]uint64{{0, 1}, {1, 3}, {0, w.ledgerSize()}, {w.ledgerSize() - 1, w.ledgerSize()}} {
		var proof tlogproof.TLogProof
		w.must(proof.Unmarshal([]byte(w.run(0, "ledger", "prove", fmt.Sprint(c[0]), "--size", fmt.Sprint(c[1])))))
		checkpoint, err := trust.OpenCheckpoint(proof.Checkpoint)
		w.must(err)
		var path tlog.RecordProof
		for _, hash := range proof.Hashes {
			path = append(path, hash)
		}
		w.must(tlog.CheckRecord(path, int64(c[1]), checkpoint.Root, int64(c[0]), tlog.RecordHash(proof.ExtraData)))
	}
	oldSize := fmt.Sprint(old.TreeSize)
	if w.run(0, "ledger", "prove", fmt.Sprint(old.Index), "--size", oldSize) != w.read(first.Receipt) {
		t.Error("the proof of a verdict at its witnessed size is not its receipt")
	}

	unwitnessed := w.start("ledger", "consistency", oldSize)
	if _, err := trust.Follow(old.Checkpoint, []byte(unwitnessed.exits(0))); err == nil {
		t.Error("a checkpoint that no witness saw was followed")
	}
	w.wantIn(unwitnessed.stderr.String(), "does not meet the quorum")
	w.run(0, "receipt", "refresh", second.Receipt)
	w.reviewChange("most")
	w.run(0, "ledger", "witness")
	latest, err := trust.Follow(old.Checkpoint, []byte(w.run(0, "ledger", "consistency", oldSize)))
	w.must(err)
	middle, err := trust.Follow(old.Checkpoint, []byte(w.run(0, "ledger", "consistency", oldSize, "--to", second.Receipt)))
	w.must(err)
	if latest.Size != w.ledgerSize() || middle.Size == latest.Size || !strings.HasSuffix(w.read(second.Receipt), "\n\n"+string(middle.Signed)) {
		t.Errorf("led to\n%s\nand\n%s", latest.Signed, middle.Signed)
	}

	w.failsWith(2, "no entry 3 among 3", "ledger", "prove", "3", "--size", "3")
	w.failsWith(2, "no entry 0 among 0", "ledger", "prove", "0", "--size", "0")
	w.failsWith(2, "not 9999", "ledger", "prove", "0", "--size", "9999")
	w.failsWith(2, "in digits", "ledger", "prove", "0x1")
	w.failsWith(2, "does not extend", "ledger", "consistency", "9999")
	w.failsWith(2, "give one of them", "ledger", "consistency", "1", "--size", "2", "--to", second.Receipt)
}
