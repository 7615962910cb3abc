package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/internal/testkit/tilelog"
	"github.com/sequester/sequester/orchestrator"
)

const oneModel = "host: builtin\nserve: {concurrency: 1}"

func (w *world) submitJob(args ...string) string {
	w.Helper()
	return strings.TrimSpace(w.run(0, append([]string{"submit"}, args...)...))
}

func (w *world) listJobs(args ...string) (page orchestrator.JobPage) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.run(0, append([]string{"jobs", "--json"}, args...)...)), &page))
	return page
}

// complains demands an exit code, nothing on standard output, and these words on standard error.
func (p *process) complains(code int, words ...string) {
	p.w.Helper()
	if printed := p.exits(code); printed != "" {
		p.w.Errorf("%v printed %s", p.Args, printed)
	}
	p.w.wantIn(p.stderr.String(), words...)
}

func (p *process) says(words string) {
	p.w.Helper()
	p.w.eventually("it says "+words, func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), words) })
}

// holdModel keeps the model from answering until release is called. It then approves.
func (w *world) holdModel() (asked, release func()) {
	released, before := make(chan struct{}), len(w.provider.Requests())
	w.model(func(r provider.Request) provider.Reply {
		select {
		case <-w.Context().Done():
		case <-released:
		}
		return approves(r)
	})
	return func() { w.eventually("the model is asked", func() bool { return len(w.provider.Requests()) > before }) }, func() { close(released) }
}

func TestReviewIsTheSameWithADaemon(t *testing.T) {
	w := newWorld(t)
	w.configure(oneModel)
	w.model(revises)
	w.run(1, "review")
	w.repo.Write("add.py", "uncommitted\n")

	// A stored verdict has the same evidence each time, so only the receipt's checkpoint could differ.
	out := filepath.Join(t.TempDir(), "out")
	gives := func(w *world) map[string]string {
		all := map[string]string{"text": w.run(1, "review", "--out", out), "json": w.run(1, "review", "--out", out, "--json")}
		for _, name := range []string{"evidence.json", "report.md", "report.sarif"} {
			all[name] = w.read(out, name)
		}
		all["statement"], _, _ = strings.Cut(w.read(out, "receipt.tlog-proof"), "\nindex ")
		return all
	}
	want, wantPlain := gives(w), w.run(1, "review")
	w.wantIn(want["text"], "uncommitted changes were not reviewed", "stored verdict", "it subtracts")

	d := w.serveTLS("")
	remote := d.remote(d.token("boss", "owner"))
	for _, got := range []map[string]string{gives(w), gives(remote)} {
		for _, name := range slices.Sorted(maps.Keys(want)) {
			if got[name] != want[name] {
				t.Errorf("%s is\n%s\nwant\n%s", name, got[name], want[name])
			}
		}
	}
	if got := w.run(1, "review"); got != wantPlain {
		t.Errorf("got\n%s\nwant\n%s", got, wantPlain)
	}
	if n := len(w.listJobs().Jobs); n != 5 {
		t.Errorf("the daemon ran %d jobs", n)
	}

	first := remote.startReview().concludes(1, "revise", "not_approved")
	if !strings.HasPrefix(first.Receipt, remote.state) {
		t.Errorf("the receipt %s is not on the remote machine", first.Receipt)
	}
	w.repo.Git("checkout", "-q", "--force", "main")
	w.commit("README", "main moves on\n")
	w.repo.Git("rebase", "-q", "main", "work")
	w.wantIn(strings.Join(remote.startReview().concludes(1, "revise", "not_approved").Notes, "\n"), "the receipt is for commit "+first.Commit)
	w.wantRequests(1)
}

func TestRemoteReviewAuthorizesAndItsLogIsRead(t *testing.T) {
	w := newWorld(t)
	packet := strings.TrimSpace(w.run(0, "packet", "--out", filepath.Join(t.TempDir(), "packet")))
	trust := w.witnessedBy(tilelog.NewWitness(t, "north").Line, "quorum north")
	d := w.serveTLS(oneModel)
	token := d.token("ci", "operator")
	ci := d.remote(token)

	o := ci.authorizes("--authorizing")
	w.wantIn(w.read(o.Evidence), packet, `#work"`, "token:ci")
	ci.run(0, "review", "--host", "checks")
	ci.run(3, "review", "--host", "checks", "--authorizing")
	w.repo.Write("new.py", "x = 1\n")
	ci.startReview("--worktree").concludes(3, "approve", "worktree")
	w.wantIn(ci.run(0, "doctor"), "answers at "+d.url, "token:ci")
	if _, err := os.Stat(filepath.Join(ci.state, "ledger")); err == nil {
		t.Error("the remote machine made a ledger")
	}

	log := d.url + "/log"
	verify := []string{"verify", o.Receipt, "--key", o.Key, "--authorizing", "--onto", "main", "--log", log}
	w.wantIn(ci.run(0, verify...), "not superseded")
	ci.run(0, "ledger", "audit", log, "--key", o.Key)
	w.eventually("the witness has caught up", func() bool {
		return strings.Contains(d.request("GET", "/log/checkpoint", "").body, "north")
	})
	ci.run(0, "receipt", "refresh", o.Receipt, "--key", trust, "--log", log)
	ci.run(0, "verify", o.Receipt, "--key", trust)

	ci.env = append(ci.env, "SEQUESTER_DAEMON="+d.url+"/another")
	ci.start(verify...).complains(3, "401")
	ci.env = append(ci.env, "SEQUESTER_DAEMON="+d.url, "SEQUESTER_TOKEN=")
	ci.start("review").complains(3, "SEQUESTER_TOKEN")
	file := filepath.Join(t.TempDir(), "token")
	w.must(os.WriteFile(file, []byte("\ufeff"+token+"\r\n"), 0o600))
	ci.run(0, "jobs", "--token-file", file)
	ci.env = append(ci.env, "SEQUESTER_CA=")
	ci.start("review", "--token-file", file).complains(3, "SEQUESTER_CA")
}

func TestSubmitListShowAndCancel(t *testing.T) {
	w := newWorld(t)
	w.serve(oneModel + fmt.Sprintf("\nrepositories: {%q: shop}", w.repo.Dir))
	asked, release := w.holdModel()
	feed := w.start("watch", "--json")

	first := w.submitJob("--idempotency-key", "run-1")
	if again := w.submitJob("--idempotency-key", "run-1"); again != first || !regexp.MustCompile(`^[0-9a-f]{16}$`).MatchString(first) {
		t.Errorf("one key gave %q and %q", first, again)
	}
	w.start("submit", "--idempotency-key", "run-1", "--again").complains(2, "key")
	asked()
	second, third := w.submitJob("--repository", "shop", "main..work", "--lineage", "pr-7"), w.submitJob()

	page := w.listJobs("--limit", "2")
	rest := w.listJobs("--limit", "2", "--after", page.Next)
	if len(page.Jobs) != 2 || page.Jobs[0].ID != third || len(rest.Jobs) != 1 || rest.Jobs[0].ID != first || rest.Next != "" {
		t.Errorf("the pages are %+v and %+v", page, rest)
	}
	for want, filter := range map[string][]string{first: {"--state", "Running", "--repository", "shop"}, second: {"--lineage", "pr-7"}} {
		if jobs := w.listJobs(filter...).Jobs; len(jobs) != 1 || jobs[0].ID != want {
			t.Errorf("%v gave %+v", filter, jobs)
		}
	}
	w.wantIn(w.run(0, "jobs"), "SUBMITTER", second, "queued", "pr-7")
	w.wantIn(w.run(0, "show", third), "queued")
	w.run(3, "show", third, "--out", t.TempDir())

	w.run(0, "cancel", third)
	w.run(0, "cancel", third)
	w.start("watch", third).complains(3, "was cancelled")
	impatient := w.start("watch", first)
	impatient.says("running")
	w.must(impatient.Process.Signal(os.Interrupt))
	impatient.complains(3, "may still be running")

	watcher := w.start("watch", first, "--json")
	release()
	watcher.concludes(0, "approve")
	w.start("watch", second, "--json").concludes(0, "approve")
	w.start("submit", "--wait", "--json", "--repository", "shop", w.repo.Git("rev-parse", "work")).concludes(0, "approve")
	w.start("cancel", first).complains(3, "ended before")

	out := t.TempDir()
	var shown struct {
		ID     string `json:"job"`
		State  string
		Report outcome
	}
	w.must(json.Unmarshal([]byte(w.run(0, "show", strings.ToUpper(first), "--json", "--out", out)), &shown))
	if shown.ID != first || shown.State != "done" || !shown.Report.Authorizes || filepath.Dir(shown.Report.Receipt) != out {
		t.Errorf("shown: %+v", shown)
	}
	w.run(0, "verify", shown.Report.Receipt, "--key", shown.Report.Key, "--repository", "shop")

	feed.says(`"job":"` + second + `","state":"done"`)
	w.must(feed.Process.Signal(os.Interrupt))
	for line := range strings.Lines(feed.exits(0)) {
		w.must(json.Unmarshal([]byte(line), new(orchestrator.Job)))
	}
}

func TestWhatADaemonsClientRefuses(t *testing.T) {
	w := newWorld(t)
	w.start("submit").complains(3, "sequester serve")
	d := w.serve("serve: {max_upload: 1KiB}")
	for want, args := range map[string][]string{
		"--config has no say":  {"review", "--config", "other.yaml"},
		"--backend has no say": {"review", "--backend", "userns"},
		"checks":               {"review", "--host", "builtin", "--model", "dear"},
		"nobody":               {"submit", "--reviewer", "nobody"},
		"unknown revision":     {"submit", "absent"},
		"needs a range":        {"submit", "--repository", "shop"},
		"shop":                 {"submit", "--repository", "shop", "main"},
		"leave out one":        {"submit", "--repository", "shop", "--worktree"},
		"need --wait":          {"submit", "--authorizing"},
		"not one word":         {"submit", "--idempotency-key", "a\nb"},
		"need a JOB":           {"watch", "--authorizing"},
		"not the id of a job":  {"cancel", "../tokens"},
		"00112233aabbccdd":     {"show", "00112233aabbccdd"},
		"state":                {"jobs", "--state", "lost"},
	} {
		w.start(args...).complains(2, want)
	}
	w.commit("table", manyLines(5000))
	w.start("review").complains(2, "limit of 1024 bytes", "serve.max_upload")
	if jobs := w.listJobs().Jobs; len(jobs) > 0 {
		t.Errorf("it made %+v", jobs)
	}

	d.kill()
	w.start("review", "--daemon", d.socket).complains(3, "does not answer")
	w.wantIn(w.run(3, "doctor", "--daemon", d.socket), "does not answer")
	w.run(0, "review") // The socket is stale.
}

func TestInterruptCancelsADaemonsJob(t *testing.T) {
	w := newWorld(t)
	w.serve(oneModel)
	running := w.stallAfter()
	queued := w.startReview("--again")
	w.eventually("the second job is queued", func() bool { return len(w.listJobs().Jobs) == 2 })

	w.must(queued.Process.Signal(os.Interrupt))
	queued.complains(3, "cancelled")
	w.must(running.Process.Signal(os.Interrupt))
	running.concludes(3, "incomplete", "cancelled", "diff_unread")
	if jobs := w.listJobs().Jobs; jobs[0].State != "cancelled" || jobs[1].State != "done" {
		t.Errorf("the jobs are %+v", jobs)
	}
}

func TestReviewOutlastsARestartOfTheDaemon(t *testing.T) {
	w := newWorld(t)
	d := w.serve(oneModel)
	running := w.stallAfter()
	queued, abandoned := w.startReview(), w.start("review", "--host", "checks")
	w.eventually("all jobs are queued", func() bool { return len(w.listJobs().Jobs) == 3 })

	d.kill()
	queued.says("trying again")
	w.must(abandoned.Process.Signal(os.Interrupt))
	abandoned.complains(3, "may still be running")
	w.serve("")
	running.concludes(3, "incomplete", "interrupted")
	queued.concludes(0, "approve")
	if n := len(w.listJobs().Jobs); n != 3 {
		t.Errorf("there are %d jobs", n)
	}
}

func TestReviewThatWaitsForTheLedgerTurnsToANewDaemon(t *testing.T) {
	w := newWorld(t)
	w.configure(oneModel)
	holder := w.stallAfter()
	waiter := w.startReview()
	waiter.says("waiting for its turn")
	w.must(waiter.Process.Signal(syscall.SIGSTOP)) // so that the daemon gets the ledger first
	w.must(holder.Process.Signal(os.Interrupt))
	holder.exits(3)
	w.serve("")
	w.must(waiter.Process.Signal(syscall.SIGCONT))

	if o, jobs := waiter.concludes(0, "approve"), w.listJobs().Jobs; len(jobs) != 1 || jobs[0].ID != o.Job {
		t.Errorf("job %s is not among %+v", o.Job, jobs)
	}
}

func TestReviewRunsHereOnceAStoppingDaemonHasGone(t *testing.T) {
	w := newWorld(t)
	d := w.serve(oneModel)
	asked, release := w.holdModel()
	draining := w.startReview()
	asked()
	w.must(d.Process.Signal(syscall.SIGTERM))
	w.eventually("the daemon drains", func() bool { return d.request("GET", "/readyz", "").status != http.StatusOK })

	late := w.startReview("--host", "checks")
	late.says("waiting for its turn")
	release()
	draining.concludes(0, "approve")
	d.exits(0)
	late.concludes(0, "checked", "no_model")
}

func TestALimitOfZeroListsEveryPage(t *testing.T) {
	w := newWorld(t)
	pages := map[string]string{"": `{"jobs":[{"job":"0c"}],"next":"x"}`, "x": `{"jobs":[],"next":"y"}`, "y": `{"jobs":[{"job":"0a"}]}`}
	daemon := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(answer, pages[r.FormValue("after")])
	}))
	defer daemon.Close()
	var all orchestrator.JobPage
	if w.runJSON(&all, "jobs", "--daemon", daemon.URL, "--limit", "0"); len(all.Jobs) != 2 || all.Jobs[1].ID != "0a" || all.Next != "" {
		t.Errorf("%+v", all)
	}
}
