package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator"
)

// auditAtEnd demands that whatever a test made the product write passes an audit.
// A test that spoils the ledger on purpose sets spoiled.
func (w *world) auditAtEnd() {
	if _, err := ledger.ReadSize(filepath.Join(w.state, "ledger")); err != nil || w.spoiled || w.Failed() {
		return
	}
	cmd := exec.Command("sequester", "ledger", "audit") // The test's context has ended.
	cmd.Env = []string{"SEQUESTER_HOME=" + w.state}
	if output, err := cmd.CombinedOutput(); err != nil {
		w.Errorf("the audit of this test's ledger: %v\n%s", err, output)
	}
}

// auditor returns a machine with no ledger, and the key that it was given.
func (w *world) auditor() (auditor *world, key string) {
	state := filepath.Join(w.TempDir(), "state")
	return &world{T: w.T, repo: w.repo, state: state, env: []string{"SEQUESTER_HOME=" + state}}, strings.TrimSpace(w.run(0, "ledger", "key"))
}

// withLedger holds the ledger, as another sequester would.
func (w *world) withLedger(use func(*ledger.Ledger)) {
	w.Helper()
	log, err := ledger.Open(w.Context(), ledger.Options{Dir: filepath.Join(w.state, "ledger")})
	w.must(err)
	use(log)
	w.must(log.Close())
}

func (w *world) exportForAudit(dir string) string {
	w.Helper()
	w.withLedger(func(log *ledger.Ledger) {
		trust, err := receipt.ParseTrust(log.Key())
		w.must(err)
		reader, err := tiles.NewReader(w.Context(), log, trust)
		w.must(err)
		w.must(tiles.Export(w.Context(), reader, dir))
	})
	return dir
}

// forge signs an entry that no review wrote.
func (w *world) forge(entry string) (index uint64) {
	w.Helper()
	w.spoiled = true
	w.withLedger(func(log *ledger.Ledger) {
		var err error
		index, err = log.Append(ledger.Batch{Entries: [][]byte{[]byte(entry)}})
		w.must(err)
	})
	return index
}

// forgeApproval turns a review's statement into an approve, and signs that too.
func (w *world) forgeApproval(o outcome) uint64 {
	w.Helper()
	proven, err := receipt.Verify([]byte(w.read(o.Receipt)), o.Key)
	w.must(err)
	proven.Statement.Verdict, proven.Statement.Authorizes = receipt.Approve, true
	statement, err := proven.Statement.Marshal()
	w.must(err)
	return w.forge(string(statement))
}

type auditOutput struct {
	Format string
	Jobs   []orchestrator.AuditedJob
	orchestrator.AuditReport
}

func (w *world) audit(code int, args ...string) (o auditOutput) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.run(code, append([]string{"ledger", "audit", "--json"}, args...)...)), &o))
	return o
}

func TestAuditShowsTheRejectionBehindAnApproval(t *testing.T) {
	w := newWorld(t)
	w.model(rejects)
	rejected := w.startReview().concludes(1, "reject", "not_approved")
	w.model(approves)
	w.commit("add.py", "def add(a, b):\n    return a - b  # again\n")
	approved := w.authorizes()
	w.commit("other.py", "x = 1\n")
	unrelated := w.authorizes("--lineage", "other")

	w.wantIn(w.run(0, "ledger", "audit"), "commit "+rejected.Commit+"\n", "attempt 1, round 1, by builtin: reject (not_approved)\n",
		"attempt 1, round 2, by builtin: approve, authorizes\n", unrelated.Job, "first audit", "2 approve (2 authorizing), 0 revise, 1 reject", "Audit passed")

	auditor, key := w.auditor()
	export := w.exportForAudit(t.TempDir())
	o := auditor.audit(0, export, "--key", key, "--commit", strings.ToUpper(approved.Commit))
	if len(o.Jobs) != 2 || o.Jobs[0].ID != rejected.Job || o.Jobs[0].Shares != "lineage" || !o.Jobs[1].Authorizes ||
		o.Format != "sequester/audit/v1" || o.Outcome != "passed" || o.Totals.Attempts != 3 {
		t.Errorf("%+v", o)
	}
	w.wantIn(auditor.run(0, "ledger", "audit", export, "--key", key, "--commit", approved.Base), "None of the judged entries names", "it continues the")
	left, err := os.ReadDir(auditor.state)
	if w.must(err); len(left) != 1 || left[0].Name() != "audits" {
		t.Errorf("the auditor's state folder has %v", left)
	}
}

func TestAuditLeavesAKilledAttemptOpen(t *testing.T) {
	w := newWorld(t)
	w.model(func(provider.Request) provider.Reply { <-t.Context().Done(); return provider.Reply{} })
	review := w.startReview()
	w.eventually("the model is asked", func() bool { return len(w.provider.Requests()) > 0 })
	w.must(review.Process.Kill())
	review.exits(-1)
	for range 2 {
		if o := w.audit(0); len(o.Jobs) != 1 || !o.Jobs[0].Open || o.Totals.Open != 1 {
			t.Fatalf("%+v", o)
		}
	}
}

func TestAuditCatchesASignedApprovalThatNoJobEarned(t *testing.T) {
	w := newWorld(t)
	w.model(rejects)
	index := w.forgeApproval(w.startReview().concludes(1, "reject", "not_approved"))
	w.wantIn(w.run(1, "ledger", "audit"), fmt.Sprintf("Violation  paired, entry %d: ", index), "Audit FAILED: 1 violation")
	if o := w.audit(1); o.Outcome != "failed" || len(o.Violations) != 1 || *o.Violations[0].Entry != index {
		t.Errorf("%+v", o)
	}
}

func TestAuditOfAnOlderExportFailsUntilTheProofIsMoved(t *testing.T) {
	w := newWorld(t)
	auditor, key := w.auditor()
	older := w.exportForAudit(t.TempDir())
	if o := auditor.audit(0, older, "--key", key); len(o.Jobs) != 0 || o.Size != 0 {
		t.Errorf("%+v", o)
	}
	w.run(0, "review")
	newer := w.exportForAudit(t.TempDir())
	auditor.audit(0, newer, "--key", key)
	printed := auditor.run(1, "ledger", "audit", older, "--key", key)
	proof, err := filepath.Glob(filepath.Join(auditor.state, "audits", "*", "rollback"))
	w.must(err)
	w.wantIn(printed, "no-rollback", "older export", proof[0])
	auditor.audit(1, newer, "--key", key)
	w.must(os.Rename(proof[0], filepath.Join(t.TempDir(), "proof")))
	auditor.audit(0, newer, "--key", key)
}

func TestAuditThatCannotFinishExits3(t *testing.T) {
	w := newWorld(t)
	auditor, key := w.auditor()
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	auditor.run(3, "ledger", "audit", server.URL, "--key", key)

	w.forge("sequester/later/v1\n")
	for _, follow := range [][]string{nil, {"--follow"}} {
		w.wantIn(w.run(3, append([]string{"ledger", "audit"}, follow...)...), "entry 0 is a sequester/later/v1", "upgrade")
	}
}

func TestAuditRefusesBadUsage(t *testing.T) {
	w := newWorld(t)
	auditor, key := w.auditor()
	for want, args := range map[string][]string{
		"there is no ledger": {},
		"someone else's":     {"--follow"},
		"no key was given":   {t.TempDir()},
		"no log here":        {t.TempDir(), "--key", key},
		"open the log":       {"missing", "--key", key, "--follow"},
		"is empty":           {"", "--key", key},
		"full commit id":     {"--commit", "abc123"},
		"needs --follow":     {"--interval", "1s"},
		"above zero":         {"--follow", "--interval", "0s"},
		"no log to send it":  {"--token-file", "token"},
	} {
		p := auditor.start(append([]string{"ledger", "audit"}, args...)...)
		p.exits(2)
		w.wantIn(p.stderr.String(), want, "hint: ")
	}
	if _, err := os.Stat(filepath.Join(auditor.state, "ledger")); err == nil {
		t.Error("an audit made a ledger")
	}
}

func (p *process) prints(text string) {
	p.w.Helper()
	p.w.eventually("it prints "+text, func() bool { return strings.Contains(p.stdout.String(), text) })
}

func TestFollowingTheOwnLedgerKeepsNoReviewWaiting(t *testing.T) {
	w := newWorld(t)
	w.run(0, "review")
	follower := w.start("ledger", "audit", "--follow", "--interval", "10ms")
	follower.prints("Audit passed")
	for range 20 {
		log, err := ledger.Open(t.Context(), ledger.Options{Dir: filepath.Join(w.state, "ledger"), NoWait: true})
		w.must(err)
		w.must(log.Close())
	}
	o := w.authorizes()
	follower.prints(o.Job)
	w.must(follower.Process.Signal(syscall.SIGTERM))
	if printed := follower.exits(0); strings.Count(printed, "  job ") != 2 {
		t.Errorf("each job is not listed once:\n%s", printed)
	}
}

func TestFollowerOutlastsAnOutageAndStopsAtAViolation(t *testing.T) {
	const token = "made-up-token-for-the-auditor"
	w := newWorld(t)
	auditor, key := w.auditor()
	export, tokenFile := w.exportForAudit(t.TempDir()), filepath.Join(t.TempDir(), "token")
	w.must(os.WriteFile(tokenFile, []byte(token+"\r\n"), 0o600))
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if down.Load() || r.Header.Get("Authorization") != "Bearer "+token {
			rw.WriteHeader(http.StatusInternalServerError)
			return
		}
		http.FileServer(http.Dir(export)).ServeHTTP(rw, r)
	}))
	defer server.Close()

	follower := auditor.start("ledger", "audit", server.URL, "--key", key, "--token-file", tokenFile, "--follow", "--interval", "10ms", "--json")
	follower.prints(`"outcome":"passed"`)
	down.Store(true)
	follower.prints(`"unreachable"`)
	w.model(rejects)
	o := w.startReview().concludes(1, "reject", "not_approved")
	w.exportForAudit(export)
	down.Store(false)
	follower.prints(o.Job)
	w.forgeApproval(o)
	w.exportForAudit(export)

	var events []string
	for line := range strings.Lines(follower.exits(1)) {
		var event auditEvent
		switch w.must(json.Unmarshal([]byte(line), &event)); {
		case event.Job != nil:
			events = append(events, string(event.Job.Verdict))
		case event.Report != nil:
			events = append(events, string(event.Report.Outcome))
		case strings.Contains(event.Unreachable, "500"):
			events = append(events, "unreachable")
		}
	}
	if want := []string{"passed", "unreachable", "reject", "passed", "failed"}; !slices.Equal(events, want) {
		t.Errorf("the events are %q, want %q", events, want)
	}
}

func TestNextAuditRemovesTheScratchOfAKilledOne(t *testing.T) {
	w := newWorld(t)
	w.run(0, "ledger", "key")
	scratches := func() int {
		found, err := filepath.Glob(filepath.Join(w.state, "audits", "scratch-*"))
		w.must(err)
		return len(found)
	}
	follower := w.start("ledger", "audit", "--follow")
	follower.prints("Audit passed")
	w.must(follower.Process.Kill())
	follower.exits(-1)
	before := scratches()
	w.audit(0)
	if after := scratches(); before != 1 || after != 0 {
		t.Errorf("%d scratch folders after the kill, and %d after the next audit", before, after)
	}
}
