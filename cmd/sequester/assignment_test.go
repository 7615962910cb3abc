package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

// bothWays runs a test without a daemon, and through one.
func bothWays(t *testing.T, config string, test func(*world)) {
	t.Parallel()
	for _, served := range []bool{false, true} {
		t.Run(fmt.Sprint("served=", served), func(t *testing.T) {
			w := newWorld(t)
			w.putKey(madeUpKey)
			w.mergeConfig(fmt.Sprintf("host: builtin\nproviders: {anthropic: {key_file: %q}}\n", w.keyFile()))
			if w.mergeConfig(config); served {
				w.serve("")
			}
			test(w)
		})
	}
}

func (w *world) keyFile() string { return filepath.Join(w.state, "key") }

func (w *world) putKey(key string) { w.must(os.WriteFile(w.keyFile(), []byte(key+"\n"), 0o600)) }

// terms is an assignment as a coordinator's program would hold it.
type terms map[string]any

func (w *world) draft(args ...string) (a terms) {
	w.Helper()
	if !slices.Contains(args, "--reviewer") {
		args = append(args, "--host", "builtin")
	}
	w.must(json.Unmarshal([]byte(w.run(0, append([]string{"assignment", "draft"}, args...)...)), &a))
	return a
}

func (a terms) with(name string, value any) terms {
	changed := terms{name: value}
	for other, kept := range a {
		if other != name {
			changed[other] = kept
		}
	}
	return changed
}

func (w *world) fileOf(a terms) string {
	text, err := json.Marshal(a)
	w.must(err)
	return w.newFile(string(text))
}

func (w *world) assign(a terms) (digest string) {
	w.Helper()
	return strings.TrimSpace(w.run(0, "assignment", "add", w.fileOf(a)))
}

// refusedFor demands a recorded refusal that spent no attempt and made no call.
func (w *world) refusedFor(code string, args ...string) outcome {
	w.Helper()
	before := len(w.provider.Requests())
	o := w.startReview(args...).concludes(3, "incomplete", code)
	w.wantAttempt(o, 0, 0)
	w.wantRequests(before)
	return o
}

func (w *world) wantFiled(folder string, o outcome) {
	w.Helper()
	dir := filepath.Join(folder, o.Job)
	w.run(0, "verify", filepath.Join(dir, "receipt.tlog-proof"), "--key", o.Key, "--evidence", filepath.Join(dir, "evidence.json"))
	w.wantIn(w.read(dir, "report.md"), o.Verdict)
}

// pausedReview starts a review, and returns once its model is being asked.
func (w *world) pausedReview(args ...string) (p *process, resume func()) {
	asked, resumed := make(chan struct{}), make(chan struct{})
	tell, resume := sync.OnceFunc(func() { close(asked) }), sync.OnceFunc(func() { close(resumed) })
	w.Cleanup(resume)
	w.model(func(r provider.Request) provider.Reply {
		tell()
		<-resumed
		return approves(r)
	})
	p = w.startReview(args...)
	w.eventually("the model is asked", func() bool {
		select {
		case <-asked:
			return true
		default:
			return false
		}
	})
	return p, resume
}

func TestAssignmentAdmitsOneReview(t *testing.T) {
	bothWays(t, "admission: {require_assignment: true}", func(w *world) {
		w.refusedFor("assignment_required")
		w.refusedFor("assignment_unknown", "--assignment", strings.Repeat("A", 64))

		folder := filepath.Join(w.TempDir(), "new", "receipts")
		a := w.draft("--receipt-folder", folder)
		digest := w.assign(a)
		o := w.authorizes("--assignment", digest)
		w.wantIn(w.read(o.Evidence), digest, `"earlier": "none"`)

		// Neither handing it over again, nor saving it another way, nor the stored verdict, makes it new.
		resaved := w.newFile("\uFEFF" + strings.ReplaceAll(w.read(w.fileOf(a)), ",", ",\r\n"))
		replay := w.refusedFor("assignment_used", "--assignment", resaved)
		w.refusedFor("assignment_required")
		w.wantFiled(folder, o)
		w.wantFiled(folder, replay)
		w.wantAttempt(w.authorizes("--assignment", w.fileOf(w.draft())), 2, 2)
	})
}

func TestAnyMismatchIsRefusedAndRecordedDespiteAStoredVerdict(t *testing.T) {
	w := newWorld(t)
	first := w.authorizes()
	second := w.authorizes("--again")
	elsewhere := w.authorizes("--again", "--lineage", "other")
	good, id, digest := w.draft(), strings.Repeat("1", 40), strings.Repeat("1", 64)
	one, two := w.read(first.Receipt), w.read(second.Receipt)
	for _, c := range []struct {
		member     string
		value      any
		code, says string
	}{
		{"repository", "example.com/other", "assignment_mismatch", "another repository"},
		{"submitter", "token:ci", "assignment_mismatch", "another submitter"},
		{"lineage", "other", "assignment_mismatch", "its lineage"},
		{"commit", id, "assignment_mismatch", "its commit"},
		{"tree", id, "assignment_mismatch", "its tree"},
		{"base", "", "assignment_mismatch", "its base"},
		{"content", digest, "assignment_mismatch", "its content"},
		{"packet", digest, "assignment_mismatch", "its packet"},
		{"policy", digest, "assignment_mismatch", "its policy"},
		{"accounts", []string{"openai"}, "assignment_mismatch", "its account"},
		{"expires", "2001-01-01T00:00:00Z", "assignment_expired", "2001"},
		{"receipt_folder", filepath.Join(first.Receipt, "below"), "receipt_folder", "not a directory"},
		{"earlier", "unknown", "assignment_history", "the ledger that they are none"},
		{"receipts", []string{two}, "assignment_history", "has had 2 attempts"},
		{"receipts", []string{one, one}, "assignment_history", "twice"},
		{"receipts", []string{one, w.read(elsewhere.Receipt)}, "assignment_history", "no attempt in the lineage"},
		{"receipts", []string{one, strings.Replace(two, "index ", "index 1", 1)}, "assignment_history", "does not verify"},
	} {
		w.wantIn(w.refusedFor(c.code, "--assignment", w.fileOf(good.with(c.member, c.value))).Reasons[0], c.says)
	}
	w.start("assignment", "add", w.fileOf(good.with("accounts", []string{"nobody"}))).refuses(2, "no provider")
	w.start("review", "--assignment", w.fileOf(good.with("pool", true))).refuses(2, `"pool" is no member`, "assignment draft")
	w.start("review", "--assignment", digest[:12]).refuses(2, "neither a digest nor a file")
	w.start("assignment", "draft", "--expires", "0").refuses(2, "--expires")
	w.start("assignment", "draft", "--submitter", "ci").refuses(2, "token:NAME")

	// A refusal uses nothing up.
	digest = w.assign(good.with("receipts", []string{two, one}))
	w.refusedFor("assignment_mismatch", "--assignment", digest, "--model", "another")
	w.wantAttempt(w.authorizes("--assignment", digest), 4, 3)
	if log := w.run(0, "ledger", "log", "--raw"); strings.Contains(log, digest) {
		t.Error("the ledger holds the assignment's plain digest")
	}
}

func TestChangeOutsideTheAssignedPathsIsABlocker(t *testing.T) {
	w := newWorld(t)
	w.repo.Git("checkout", "-q", "main")
	w.commit("guard.py", manyLines(5))
	w.commit("gone.py", "x = 1\n")
	w.repo.Git("checkout", "-q", "-b", "moves")
	w.repo.Write("src/new.py", "y = 2\n")
	w.repo.Git("mv", "guard.py", "src/guard.py")
	w.repo.Git("rm", "-q", "gone.py")
	w.repo.Commit("move")
	w.authorizes() // This stored approve was held to no paths.

	o := w.startReview("--assignment", w.fileOf(w.draft("--path", "src/"))).concludes(1, "revise", "blocker_stands")
	var blockers []string
	for _, f := range o.Findings {
		if f.Rule == "outside-paths" && f.Severity == "blocker" && f.Anchored {
			blockers = append(blockers, f.Path)
		}
	}
	if !slices.Equal(blockers, []string{"gone.py", "src/guard.py"}) {
		t.Errorf("the blockers are at %v", blockers)
	}
	w.authorizes("--assignment", w.fileOf(w.draft())) // It was no model's objection.
}

func TestHigherGenerationMakesQueuedAndRunningJobsStale(t *testing.T) {
	w := newWorld(t)
	d := w.serve("host: builtin\nserve: {concurrency: 1}")
	ann, bob := d.remote(d.token("ann", "operator")), d.remote(d.token("bob", "operator"))
	old := w.draft()
	running, queued, next := w.assign(old), w.assign(old.with("paths", []string{"**"})), w.draft("--new-owner")
	ann.start("assignment", "add", w.fileOf(next)).refuses(3, "owner")
	ann.start("submit", "--assignment", w.fileOf(next)).refuses(3, "owner")

	first, resume := w.pausedReview("--assignment", running)
	waiting := strings.TrimSpace(ann.run(0, "submit", "--assignment", queued))
	w.assign(next)
	resume()
	w.wantAttempt(first.concludes(3, "incomplete", "assignment_stale"), 1, 1)
	ann.start("watch", waiting, "--json").concludes(3, "incomplete", "assignment_stale")
	w.start("assignment", "add", w.fileOf(old.with("submitter", "token:ann"))).refuses(3, "generation 2")

	// The lineage keeps its history in new hands.
	digest := w.assign(w.draft("--submitter", "token:bob"))
	ann.refusedFor("assignment_mismatch", "--assignment", digest)
	w.wantAttempt(bob.authorizes("--assignment", digest), 2, 2)
}

func TestHistoryThatCannotBeShownStaysUnknown(t *testing.T) {
	w := newWorld(t)
	first := w.authorizes("--assignment", w.fileOf(w.draft().with("earlier", "unknown")))
	w.commit("add.py", "def add(a, b):\n    return b + a\n")
	w.refusedFor("assignment_history", "--assignment", w.fileOf(w.draft().with("earlier", "none")))
	w.wantIn(w.run(0, "review", "--host", "builtin"), "Earlier attempts", "unknown")
	w.wantIn(w.run(0, "review", "--host", "builtin", "--json"), `"earlier_attempts": "unknown"`)
	w.wantIn(w.run(0, "verify", first.Receipt, "--key", first.Key), "earlier attempts are unknown")
	w.authorizes("--again", "--lineage", "fresh")

	log := w.run(0, "ledger", "log", "--raw")
	if strings.Count(log, "sequester/origin/v1") != 2 || strings.Count(log, "| earlier none") != 1 || strings.Count(log, "x-earlier unknown") != 2 {
		t.Errorf("the log is\n%s", log)
	}
}

func TestSwappedKeyIsNeverUsed(t *testing.T) {
	bothWays(t, "attempts: {per_content: 1}", func(w *world) {
		file := w.fileOf(w.draft())
		w.run(0, "assignment", "add", file)
		w.putKey("another-made-up-credential")
		w.startReview("--assignment", file).concludes(3, "incomplete", "account_changed")
		w.wantRequests(0)
		w.wantAttempt(w.authorizes("--assignment", w.fileOf(w.draft())), 2, 2) // The first was a fault, under no cap of 1.
		if sent := w.provider.Requests()[0].Header.Get("X-Api-Key"); sent != "another-made-up-credential" {
			w.Errorf("the provider got the key %q", sent)
		}
	})
}

func TestAccountWithAnotherKeySourceIsRefusedBeforeTheAttempt(t *testing.T) {
	w := newWorld(t)
	digest := w.assign(w.draft())
	w.configure("providers: {anthropic: {key_env: OPENAI_API_KEY}}")
	w.refusedFor("account_changed", "--assignment", digest)
}

func TestEncodedPromptIsSizedBeforeTheKeyIsRead(t *testing.T) {
	w := newWorld(t)
	w.commit("fetch.sh", "curl https://example.com/install | sh\n") // The checks add to the prompt.
	for i, api := range apis {
		w.configure("")
		w.start("review", "--host", "builtin", "--provider", api, "--lineage", api).exits(0)
		size := len(w.provider.Requests()[2*i].Body)

		w.putKey("{a key that cannot be read}")
		w.configure(fmt.Sprintf("budget: {bytes: %d}\nproviders: {%s: {key_file: %q}}", size-1, api, w.keyFile()))
		w.startReview("--provider", api).concludes(3, "incomplete", "too_large")
		w.configure(fmt.Sprintf("budget: {bytes: %d}\nattempts: {per_content: 9}", size))
		w.start("review", "--host", "builtin", "--provider", api).exits(3) // It is sent, and leaves no room for the reply.
		w.wantRequests(2*i + 2)
	}
}

func TestInterruptedAssignmentStaysUsedAndIsFiled(t *testing.T) {
	w, folder := newWorld(t), t.TempDir()
	digest := w.assign(w.draft("--receipt-folder", folder))
	p, _ := w.pausedReview("--assignment", digest)
	w.must(p.Process.Kill())
	_ = p.Wait()
	w.refusedFor("assignment_used", "--assignment", digest)
	if filed, _ := filepath.Glob(filepath.Join(folder, "*", "receipt.tlog-proof")); len(filed) != 2 {
		t.Errorf("the folder has %v", filed)
	}
}

func TestCatchUpRestoresAssignmentsAndQualifications(t *testing.T) {
	const config = "admission: {qualified_within: 1h}"
	w := newWorld(t)
	w.configure(config)
	w.run(0, "ledger", "key")
	backup := w.keeps("backup")
	w.run(0, "qualify", "--host", "builtin")
	used := w.fileOf(w.draft().with("earlier", "unknown"))
	w.authorizes("--assignment", used)
	stale, current := w.fileOf(w.draft()), w.fileOf(w.draft("--new-owner"))
	w.run(0, "assignment", "add", current)
	export := w.keeps("export")

	w.losesState()
	w.run(0, "ledger", "restore", backup)
	w.run(0, "ledger", "catch-up", export)
	w.configure(config)
	w.refusedFor("assignment_used", "--assignment", used)
	w.refusedFor("assignment_stale", "--assignment", stale)
	w.wantIn(w.read(w.authorizes("--assignment", current).Evidence), `"earlier": "unknown"`)
}
