//go:build interop

package main

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sequester/sequester/ledger"
)

// startPeer starts a program of internal/testkit/peers in dir, with an empty environment.
func (w *world) startPeer(dir, name string, args ...string) *process {
	w.Helper()
	peers := os.Getenv("SEQUESTER_TEST_PEERS")
	if peers == "" {
		w.Fatal("SEQUESTER_TEST_PEERS is not set; run make test-peers")
	}
	p := &process{Cmd: exec.CommandContext(w.Context(), filepath.Join(peers, name), args...), w: w}
	p.Dir, p.Env, p.Stdout, p.Stderr = dir, []string{"HOME=" + dir}, &p.stdout, &p.stderr
	w.must(p.Start())
	w.Cleanup(func() { _ = p.Wait() })
	return p
}

// padLedger repeats a grant for a job, with varying counts, until the ledger has size entries.
func (w *world) padLedger(job string, size uint64) {
	w.Helper()
	w.run(0, "attempts", "grant", job)
	w.withLedger(func(l *ledger.Ledger) {
		var grant string
		for entry, err := range l.Entries(l.Size() - 1) {
			w.must(err)
			grant = string(entry.Data)
		}
		random := rand.New(rand.NewPCG(1, 2))
		for l.Size() < size {
			var batch ledger.Batch
			for range min(size-l.Size(), 1000) {
				batch.Entries = append(batch.Entries, []byte(strings.Replace(grant, "attempts 1", fmt.Sprint("attempts ", 1+random.IntN(100)), 1)))
			}
			_, err := l.Append(batch)
			w.must(err)
		}
	})
}

// tailOfLedger returns what the tailer must print, from the store itself.
func (w *world) tailOfLedger() string {
	w.Helper()
	sum := sha256.New()
	w.withLedger(func(l *ledger.Ledger) {
		for entry, err := range l.Entries(0) {
			w.must(err)
			sum.Write(entry.Data)
		}
	})
	return fmt.Sprintf("accepted %d %x", w.ledgerSize(), sum.Sum(nil))
}

func TestPeersReadOurLog(t *testing.T) {
	w := newWorld(t)
	key := w.authorizes().Key
	job := w.reviewChange("more").Job
	dir := t.TempDir()
	static := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer static.Close()
	_, url := w.serveLedger("--token-file", w.newFile(auditorToken))

	check := func(flips ...string) {
		t.Helper()
		w.run(0, "ledger", "export", dir)
		w.awaitServed(url + "/checkpoint")
		tail := w.tailOfLedger()
		for _, location := range [][]string{{key, dir}, {key, static.URL}, {key, url, auditorToken}} {
			w.wantIn(w.startPeer(dir, "fsck", location...).exits(0), "accepted")
			w.wantIn(w.startPeer(dir, "tailer", location...).exits(0), tail)
		}
		for _, name := range flips {
			sound := w.read(dir, name)
			flipped := []byte(sound)
			flipped[len(flipped)-2] ^= 1
			w.must(os.WriteFile(filepath.Join(dir, name), flipped, 0o644))
			for _, location := range []string{dir, static.URL} {
				w.wantIn(w.startPeer(dir, "fsck", key, location).exits(1), "refused")
				w.wantIn(w.startPeer(dir, "tailer", key, location).exits(1), "refused")
			}
			w.must(os.WriteFile(filepath.Join(dir, name), []byte(sound), 0o644))
		}
	}
	size := w.ledgerSize()
	check(fmt.Sprint("tile/entries/000.p/", size), fmt.Sprint("tile/0/000.p/", size))
	w.padLedger(job, 70_000)
	check("tile/entries/100", "tile/entries/273.p/112", "tile/0/272", "tile/1/001.p/17", "tile/2/000.p/1")
}

// startLitewitness returns the trust file's line for a new witness of the ledger.
func (w *world) startLitewitness() string {
	w.Helper()
	dir, key := w.TempDir(), strings.TrimSpace(w.run(0, "ledger", "key"))
	origin, _, _ := strings.Cut(key, "+")
	w.startPeer(dir, "witnessctl", "add-log", "-origin", origin).exits(0)
	w.startPeer(dir, "witnessctl", "add-key", "-origin", origin, "-key", key).exits(0)
	agent := w.startPeer(dir, "keyagent", "agent.sock")
	w.eventually("the agent listens", func() bool { return strings.HasSuffix(agent.stdout.String(), "\n") })

	// litewitness does not say which port it got, so one is chosen for it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	address := listener.Addr().String()
	w.must(listener.Close())
	witness := w.startPeer(dir, "litewitness", "-name", "lite.example", "-ssh-agent", "agent.sock",
		"-key", strings.TrimSpace(agent.stdout.String()), "-listen", address)
	w.eventually("litewitness listens", func() bool {
		if !strings.Contains(witness.stderr.String(), "listening") {
			return false
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return fmt.Sprintf("witness lite %s http://%s", regexp.MustCompile(`lite\.example\+[^\s"]+`).FindString(witness.stderr.String()), address)
}

func TestPeerWitnessCosignsAndRefusesAFork(t *testing.T) {
	w := newWorld(t)
	trust := w.witnessedBy(w.startLitewitness(), "quorum lite")
	w.run(0, "ledger", "witness") // The empty log.
	first := w.authorizes()
	w.run(1, "verify", first.Receipt, "--key", trust)
	w.wantIn(w.run(0, "receipt", "refresh", first.Receipt), "cosigned by lite")
	w.run(0, "verify", first.Receipt, "--key", trust, "--evidence", first.Evidence)

	// The copy has no cosignature that contradicts it, so each refusal is litewitness's.
	fork := w.copied()
	second := w.reviewChange("more")
	w.run(0, "ledger", "witness")
	fork.start("ledger", "witness").refuses(3, "a longer tree", "ROLLED BACK")
	forked := fork.reviewChange("other")
	if fork.ledgerSize() != w.ledgerSize() {
		t.Fatalf("the fork has %d entries, and the log %d", fork.ledgerSize(), w.ledgerSize())
	}
	fork.start("ledger", "witness").refuses(3, "another tree")
	fork.reviewChange("further")
	fork.start("receipt", "refresh", forked.Receipt).refuses(3, "another tree", "no checkpoint that covers")
	w.run(1, "verify", forked.Receipt, "--key", trust)

	// The true log goes on, over a long proof, and is read with its cosignature.
	w.padLedger(second.Job, 70_000)
	dir := t.TempDir()
	w.wantIn(w.run(0, "ledger", "export", dir), "70000 entries", "cosigned by lite")
	w.run(0, "receipt", "refresh", second.Receipt, "--log", dir, "--key", trust)
	w.run(0, "verify", second.Receipt, "--key", trust, "--evidence", second.Evidence)
	w.startPeer(dir, "fsck", first.Key, dir).exits(0)
	w.startPeer(dir, "tailer", first.Key, dir).exits(0)
}
