package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/internal/testkit/tilelog"
)

const servedRepository = "example.com/acme/app"

// servedJob is a job as the API tells of it.
type servedJob struct {
	ID                     string `json:"job"`
	State, Commit, Lineage string
	Result                 struct {
		Verdict, Job   string
		Stored         bool
		Attempt, Round int
		Reasons        []string
	}
	Error struct{ Detail string }
}

// serveRepository starts a daemon whose builtin reviewer knows the world's repository.
func (w *world) serveRepository(extraConfig string) *daemonProcess {
	w.Helper()
	w.mergeConfig(fmt.Sprintf("{host: builtin, repositories: {%q: %s}}", w.repo.Dir, servedRepository))
	return w.serve(extraConfig)
}

// offer submits a range of the configured repository.
func (c apiCaller) offer(revisions string) apiAnswer {
	c.world.Helper()
	return c.request("POST", "/v1/jobs", fmt.Sprintf(`{"repository":%q,"range":%q}`, servedRepository, revisions))
}

func (c apiCaller) queue(revisions string) string {
	c.world.Helper()
	var job servedJob
	c.offer(revisions).into(http.StatusCreated, &job)
	return job.ID
}

// queueNew commits a change and submits it.
func (c apiCaller) queueNew(name string) string {
	c.world.Helper()
	c.world.commit(name+".py", "name = '"+name+"'\n")
	return c.queue("HEAD")
}

// ends waits for a job's end, and demands its verdict or else its state, and its reasons.
func (c apiCaller) ends(id, how string, reasons ...string) (job servedJob) {
	c.world.Helper()
	c.request("GET", "/v1/jobs/"+id+"/events", "").wants(http.StatusOK)
	c.request("GET", "/v1/jobs/"+id, "").into(http.StatusOK, &job)
	if job.Result.Verdict != how && job.State != how || !slices.Equal(job.Result.Reasons, reasons) {
		c.world.Fatalf("want %s for %v, got %+v", how, reasons, job)
	}
	return job
}

func (c apiCaller) fileOf(id, name string) apiAnswer {
	c.world.Helper()
	return c.request("GET", "/v1/jobs/"+id+"/files/"+name, "")
}

// heldAtModel has the job that start submits wait for the model's approval until release.
func (w *world) heldAtModel(start func() string) (id string, release func()) {
	w.Helper()
	asked, released := make(chan struct{}), make(chan struct{})
	w.model(func(r provider.Request) provider.Reply {
		w.model(approves)
		close(asked)
		select {
		case <-released:
		case <-w.Context().Done():
		}
		return approves(r)
	})
	id = start()
	select {
	case <-asked:
	case <-time.After(time.Minute):
		w.Fatal("the model was never asked")
	}
	return id, func() { close(released) }
}

func (d *daemonProcess) signal(sig syscall.Signal, logs string) {
	d.w.Helper()
	d.w.must(d.Process.Signal(sig))
	d.w.eventually("the daemon logs "+logs, func() bool { return strings.Contains(d.stderr.String(), logs) })
}

func TestDaemonReviewsAndKeepsItsPathsToItself(t *testing.T) {
	w := newWorld(t)
	w.model(revises)
	d := w.serveRepository("")
	ci := d.as(d.token("ci", "operator"))
	first := ci.ends(ci.queue("main..work"), "revise", "not_approved")
	second := ci.ends(ci.queue("main..work"), "revise", "not_approved")
	if first.Lineage != "work" || first.Commit != w.repo.Git("rev-parse", "work") || !second.Result.Stored || second.Result.Job != first.ID {
		t.Errorf("%+v, then %+v", first, second)
	}
	w.wantRequests(1)

	told := ci.offer("main..absent").wants(http.StatusBadRequest) + ci.request("GET", "/v1/info", "").wants(http.StatusOK)
	for name, want := range map[string]string{"change.diff": "+    return a - b", "report.md": "it subtracts", "report.sarif": "it subtracts",
		"report.json": `"stored": true`, "evidence.json": `"submitter": "token:ci"`, "receipt.tlog-proof": "tlog-proof"} {
		text := ci.fileOf(second.ID, name).wants(http.StatusOK)
		w.wantIn(text, want)
		told += text
	}
	w.run(0, "verify", w.newFile(ci.fileOf(second.ID, "receipt.tlog-proof").body), "--key", strings.TrimSpace(w.run(0, "ledger", "key")),
		"--evidence", w.newFile(ci.fileOf(second.ID, "evidence.json").body))

	w.must(os.Rename(filepath.Join(w.repo.Dir, ".git"), filepath.Join(w.repo.Dir, "moved")))
	told += ci.offer("main..work").wants(http.StatusBadRequest)
	if strings.Contains(told, w.state) || strings.Contains(told, w.repo.Dir) {
		t.Errorf("a submitter was told a path:\n%s", told)
	}
	metrics := ci.request("GET", "/metrics", "").wants(http.StatusOK)
	w.wantIn(metrics, `sequester_verdicts_total{authorizes="no",verdict="revise"} 2`, `sequester_jobs_refused_total{cause="input"} 2`, "sequester_ready 1")
	log := d.stop()
	w.wantIn(log, `"msg":"job ended","job":"`+first.ID)
	if strings.Contains(log+metrics, "subtracts") || strings.Contains(log+metrics, "a - b") || strings.Contains(metrics, "acme") {
		t.Errorf("source or a model's text is in\n%s%s", log, metrics)
	}
}

func TestDaemonTiesLineagesToTheSubmitter(t *testing.T) {
	w := newWorld(t)
	w.model(revises)
	d := w.serveRepository("")
	ci := d.as(d.token("ci", "operator"))
	for i, turn := range []struct {
		caller apiCaller
		round  int
	}{{ci, 1}, {d.apiCaller, 1}, {ci, 2}} {
		w.commit("edit.py", fmt.Sprintf("edit = %d\n", i))
		if job := d.ends(turn.caller.queue("main..work"), "revise", "not_approved"); job.Result.Round != turn.round {
			t.Errorf("job %d is round %d, want %d", i, job.Result.Round, turn.round)
		}
	}
}

func TestKilledDaemonGoesOnAndReplaysNothing(t *testing.T) {
	w := newWorld(t)
	d := w.serveRepository("{budget: {tokens: 500000}, serve: {concurrency: 1, daily: {tokens: 1200000}}}")
	running, _ := w.heldAtModel(func() string { return d.queueNew("running") })
	queued := d.queueNew("queued")
	w.commit("moved.py", "the_branch = 'moved on'\n")
	sandbox := descendants(strconv.Itoa(d.Process.Pid))
	d.kill()
	w.eventually("the sandbox is gone", func() bool { return !anyAlive(sandbox) })

	d = w.serve("")
	d.ends(running, "incomplete", "interrupted")
	if job := d.ends(queued, "approve"); job.Commit != w.repo.Git("rev-parse", "HEAD~") {
		t.Errorf("the queued job reviewed %s", job.Commit)
	}
	d.fileOf(running, "receipt.tlog-proof").wants(http.StatusOK)
	w.wantRequests(2)

	// The interrupted job was charged in full, so a second one leaves too little.
	running, _ = w.heldAtModel(func() string { return d.queueNew("again") })
	d.kill()
	w.run(0, "ledger", "log") // Its recovery closes the attempt before any daemon does.
	d = w.serve("")
	d.ends(running, "incomplete", "interrupted")
	w.wantIn(d.offer("HEAD~").wants(http.StatusTooManyRequests), "budget of tokens")
	w.wantRequests(3)
}

func TestKilledJobThatReservedNothingRuns(t *testing.T) {
	w := newWorld(t)
	d := w.serveRepository("")
	first, _ := w.heldAtModel(func() string { return d.queue("main..work") })
	second := d.queue("main..work")
	w.eventually("it waits its turn", func() bool { return strings.Contains(d.request("GET", "/v1/jobs/"+second, "").body, "waiting for") })
	d.kill()

	d = w.serve("")
	d.ends(first, "incomplete", "interrupted")
	if job := d.ends(second, "approve"); job.Result.Attempt != 2 {
		t.Errorf("%+v", job)
	}
	w.wantRequests(2)
}

func TestDrainFinishesRunningJobsAndKeepsQueuedOnes(t *testing.T) {
	w := newWorld(t)
	d := w.serveRepository("serve: {concurrency: 1, drain: 10m}")
	running, release := w.heldAtModel(func() string { return d.queueNew("running") })
	queued := d.queueNew("queued")
	d.signal(syscall.SIGTERM, "draining")
	d.request("GET", "/readyz", "").wants(http.StatusServiceUnavailable)
	d.request("GET", "/healthz", "").wants(http.StatusOK)
	d.offer("main..work").wants(http.StatusServiceUnavailable)
	release()
	d.exits(0)
	w.wantRequests(1)

	d = w.serve("")
	d.ends(running, "approve")
	d.ends(queued, "approve")
}

func TestDrainInterruptsInTimeOrAtASecondSignal(t *testing.T) {
	w := newWorld(t)
	d := w.serveRepository("serve: {drain: 10ms}")
	late, _ := w.heldAtModel(func() string { return d.queueNew("late") })
	d.stop()

	d = w.serve("serve: {drain: 10h}")
	hurried, _ := w.heldAtModel(func() string { return d.queueNew("hurried") })
	d.signal(syscall.SIGTERM, "draining")
	d.signal(syscall.SIGINT, "stopped")
	d.exits(0)

	d = w.serve("")
	for _, id := range []string{late, hurried} {
		d.ends(id, "incomplete", "interrupted", "diff_unread")
		w.wantIn(d.fileOf(id, "report.json").wants(http.StatusOK), "the daemon stopped")
	}
}

func TestDaemonCancelsQueuedAndRunningJobs(t *testing.T) {
	w := newWorld(t)
	d := w.serveRepository("serve: {concurrency: 1}")
	running, _ := w.heldAtModel(func() string { return d.queueNew("running") })
	queued := d.queueNew("queued")
	for _, id := range []string{queued, running} {
		d.request("POST", "/v1/jobs/"+id+"/cancel", "").wants(http.StatusOK)
	}
	d.ends(queued, "cancelled")
	d.ends(running, "incomplete", "cancelled", "diff_unread")
	w.wantRequests(1)
}

func TestDaemonSaysWhyItCannotStart(t *testing.T) {
	w := newWorld(t)
	refuses := func(code int, parts ...string) {
		t.Helper()
		p := w.start("serve")
		p.exits(code)
		w.wantIn(p.stderr.String(), append(parts, "hint: ")...)
	}
	d := w.serve("")
	refuses(3, "another daemon")
	d.request("GET", "/readyz", "").wants(http.StatusOK)
	d.stop()

	w.configure("{host: builtin, provider: own, providers: {own: {api: anthropic, base_url: 'http://127.0.0.1:1', model: m, key_env: UNSET_KEY}}}")
	refuses(2, "UNSET_KEY")
	w.configure("{host: builtin, serve: {daily_for: {'token:ci': {money: 5}}}}")
	refuses(2, "cannot be enforced", "budget.money")
	w.configure("repositories: {absent: app}")
	refuses(2, `repository "app"`)

	w.configure("")
	backup := filepath.Join(t.TempDir(), "backup")
	w.run(0, "ledger", "backup", backup)
	w.must(os.RemoveAll(filepath.Join(w.state, "ledger")))
	w.run(0, "ledger", "restore", backup)
	refuses(3, "sealed")

	w.onlyGitAnd("echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1")
	refuses(3, "no review could run", "AppArmor")
}

func TestDeadWitnessDelaysNoJob(t *testing.T) {
	w := newWorld(t)
	witness := tilelog.NewWitness(t, "a")
	witness.Misbehave(tilelog.Down)
	w.witnessedBy(witness.Line, "quorum a")
	d := w.serveRepository("")
	d.ends(d.queue("main..work"), "approve")
	w.eventually("the fault is logged", func() bool { return strings.Contains(d.stderr.String(), "does not cosign") })

	witness.Misbehave(nil)
	d.ends(d.queueNew("next"), "approve")
	w.eventually("all is cosigned", func() bool {
		return strings.Contains(d.request("GET", "/metrics", "").body, fmt.Sprintf("sequester_ledger_witnessed_entries %d\n", w.ledgerSize()))
	})
	w.wantIn(d.request("GET", "/log/checkpoint", "").wants(http.StatusOK), "a.example")

	witness.Misbehave(tilelog.Hang)
	d.ends(d.queueNew("last"), "approve")
	d.stop()
}

func TestDaemonTellsSystemdAndLinksItsSocket(t *testing.T) {
	w := newWorld(t)
	dir, err := os.MkdirTemp("", "run") // A socket's path must be short.
	w.must(err)
	defer os.RemoveAll(dir)
	manager, err := net.ListenPacket("unixgram", filepath.Join(dir, "notify"))
	w.must(err)
	defer manager.Close()
	w.must(manager.SetDeadline(time.Now().Add(time.Minute)))
	hears := func(state string) {
		for buffer := make([]byte, 100); ; {
			n, _, err := manager.ReadFrom(buffer)
			if w.must(err); string(buffer[:n]) == state {
				return
			}
		}
	}
	w.env = append(w.env, "NOTIFY_SOCKET="+filepath.Join(dir, "notify"), "WATCHDOG_USEC=900000")
	d := w.serve(fmt.Sprintf("serve: {socket: %q}", filepath.Join(dir, "api.sock")))
	hears("READY=1")
	hears("WATCHDOG=1")
	w.run(0, "jobs")
	w.must(d.Process.Signal(syscall.SIGTERM))
	hears("STOPPING=1")
	d.exits(0)
	if _, err := os.Lstat(filepath.Join(w.state, "daemon.sock")); err == nil {
		t.Error("the link outlived the daemon")
	}
}

func TestEvidenceHasNoPathOfTheDaemons(t *testing.T) {
	w := newWorld(t)
	isolationtest.Need(t, "bwrap")
	link := filepath.Join(w.pathWith("git", "bwrap"), "bwrap")
	d := w.serveRepository("backend: bubblewrap")
	w.must(os.Remove(link))
	w.writeProgram(link, "#!/bin/sh\n[ \"$1\" = --version ] && { echo bubblewrap 0.11.0; exit; }\necho 'bwrap: cannot bind "+w.state+"/running' >&2; exit 1")
	id := d.queue("main..work")
	d.ends(id, "incomplete", "sandbox_failed")
	evidence := d.fileOf(id, "evidence.json").wants(http.StatusOK)
	if w.wantIn(evidence, "cannot bind [path]"); strings.Contains(evidence, w.state) {
		t.Errorf("the evidence has a path:\n%s", evidence)
	}
}
