//go:build interop

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/natscluster"
	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/orchestrator"
)

// testLease is long enough for a loaded machine, and is what each lost worker costs a test.
const testLease = 6 * time.Second

// cluster is a daemon that has no provider key, real NATS servers, and workers that each
// have a state folder and a key of their own.
type cluster struct {
	*world
	nats    *natscluster.Cluster
	daemon  *daemonProcess
	workers map[string]*workerMachine
	changes int
}

type workerMachine struct {
	*world
	name, key, providerKey string
	process                *daemonProcess
}

// newCluster starts only the NATS servers, with the permissions that Sequester prints.
func newCluster(t *testing.T, servers int, names ...string) *cluster {
	c := &cluster{world: newWorld(t), workers: map[string]*workerMachine{}}
	c.env = slices.DeleteFunc(c.env, func(variable string) bool { return strings.Contains(variable, "_API_KEY=") })
	daemonKey := strings.TrimSpace(c.run(0, "worker", "key"))
	for _, name := range names {
		m := &workerMachine{name: name, providerKey: madeUpKey + "-of-" + name, world: &world{T: t, repo: c.repo, state: t.TempDir(), provider: c.provider}}
		m.env = append(slices.Clone(c.env), "SEQUESTER_HOME="+m.state, "HOME="+t.TempDir(), "ANTHROPIC_API_KEY="+m.providerKey)
		m.key, c.workers[name] = strings.TrimSpace(m.run(0, "worker", "key")), m
		c.mergeConfig(fmt.Sprintf("workers: {keys: {%s: %s}}", name, m.key))
	}
	c.nats = natscluster.Start(t, natscluster.Options{Nodes: servers, Authorization: c.run(0, "worker", "permissions")})
	queue := fmt.Sprintf("queue: %q, ca: %q", strings.Join(c.nats.URLs(), ","), c.nats.CA)
	c.mergeConfig(fmt.Sprintf("host: builtin\nworkers: {%s, lease: %v}", queue, testLease))
	for _, m := range c.workers {
		m.mergeConfig(fmt.Sprintf("workers: {%s, daemon: %s, slots: 2}", queue, daemonKey))
	}
	return c
}

// up starts the daemon, and every worker.
func (c *cluster) up(extraConfig string) {
	c.Helper()
	c.daemon = c.serve(extraConfig)
	for _, m := range c.workers {
		m.work()
	}
	for name := range c.workers {
		c.awaitWorker(name, func(w listedWorker) bool { return slices.Contains(w.Reviewers, "checks") })
	}
}

func (m *workerMachine) work() {
	m.Helper()
	p := &daemonProcess{process: &process{Cmd: exec.Command("sequester", "worker"), w: m.world}, ended: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr, p.WaitDelay = m.TempDir(), m.env, &p.stdout, &p.stderr, time.Second
	m.must(p.Start())
	go func() {
		_ = p.Wait()
		close(p.ended)
	}()
	m.Cleanup(func() {
		_ = p.Process.Signal(syscall.SIGCONT) // It may have ended already.
		p.cleanUp()
	})
	m.process = p
}

type listedWorker struct {
	Name, Key, State string
	Running          int
	Reviewers        []string
}

func (c *cluster) awaitWorker(name string, fits func(listedWorker) bool) {
	c.Helper()
	c.eventually("the daemon's list shows "+name+" as wanted", func() bool {
		var list struct{ Workers []listedWorker }
		c.daemon.request("GET", "/v1/workers", "").into(200, &list)
		time.Sleep(20 * time.Millisecond)
		return slices.ContainsFunc(list.Workers, func(w listedWorker) bool { return w.Name == name && fits(w) })
	})
}

// change commits a change of its own on a branch of its own, and returns a word that is in its diff.
func (c *cluster) change() string {
	c.changes++
	mark := fmt.Sprintf("change_%03d", c.changes)
	c.repo.Git("checkout", "-q", "-b", mark, "main")
	c.commit("add.py", mark+" = 1\n")
	return mark
}

// asker returns the worker whose key a request has.
func (c *cluster) asker(r provider.Request) *workerMachine {
	for _, m := range c.workers {
		if r.Header.Get("X-Api-Key") == m.providerKey {
			return m
		}
	}
	c.Errorf("request %d has no worker's key", r.Number)
	return nil
}

func (c *cluster) requestsAbout(mark string) []provider.Request {
	return slices.DeleteFunc(c.provider.Requests(), func(r provider.Request) bool { return !strings.Contains(string(r.Body), mark) })
}

// thinker is a model that approves at once, but for the first request about a change that it is told to hold.
type thinker struct {
	*cluster
	held sync.Map // by mark, the channel that lets it answer
}

func (c *cluster) think() *thinker {
	model := &thinker{cluster: c}
	c.model(func(r provider.Request) provider.Reply {
		for mark, released := range model.held.Range {
			if !strings.Contains(string(r.Body), mark.(string)) {
				continue
			}
			if _, first := model.held.LoadAndDelete(mark); first {
				select {
				case <-c.Context().Done():
				case <-released.(chan struct{}):
				}
			}
		}
		return approves(r)
	})
	return model
}

// midReview is a job whose model is thinking.
type midReview struct {
	job, mark string
	worker    *workerMachine
	answer    func()
}

func (m *thinker) begin() midReview {
	m.Helper()
	mark, released := m.change(), make(chan struct{})
	m.held.Store(mark, released)
	job := m.submitJob()
	m.eventually("the model is asked about "+mark, func() bool { return len(m.requestsAbout(mark)) > 0 })
	return midReview{job: job, mark: mark, worker: m.asker(m.requestsAbout(mark)[0]), answer: func() { close(released) }}
}

// workerOutcome is what `review --json` prints of a worker's job.
type workerOutcome struct {
	outcome
	Worker struct {
		Name, Key  string
		Generation int
	}
}

func (p *process) concludesOnWorker(code int, verdict string, reasons ...string) (o workerOutcome) {
	p.w.Helper()
	p.concludes(code, verdict, reasons...)
	p.w.must(json.Unmarshal([]byte(p.stdout.String()), &o))
	return o
}

// approved waits for a job, or for the one that replaces it, and demands that it authorizes.
func (c *cluster) approved(job string) workerOutcome {
	c.Helper()
	c.run(0, "watch", job)
	for {
		var told orchestrator.Job
		if c.daemon.request("GET", "/v1/jobs/"+job, "").into(200, &told); told.ReplacedBy == "" {
			break
		}
		job = told.ReplacedBy
	}
	var o workerOutcome
	c.daemon.request("GET", "/v1/jobs/"+job+"/files/report.json", "").into(200, &o)
	if !o.Authorizes || c.workers[o.Worker.Name] == nil || c.workers[o.Worker.Name].key != o.Worker.Key {
		c.Fatalf("job %s: %+v", job, o)
	}
	return o
}

// wantEachCallOnRecord demands that the provider got one request for each attempt, with the
// key of the worker that the ledger names, and that no content has authorized twice.
func (c *cluster) wantEachCallOnRecord(marks int) {
	c.Helper()
	recorded, asked, authorized := map[string]int{}, map[string]int{}, map[string]int{}
	for _, job := range c.audit(0).Jobs {
		if job.Attempt > 0 {
			recorded[job.Worker]++
		}
		if job.Authorizes {
			authorized[job.Content]++
		}
	}
	for _, r := range c.provider.Requests() {
		asked[c.asker(r).key]++
	}
	if !maps.Equal(asked, recorded) {
		c.Errorf("the provider was asked %v, and the ledger has the attempts %v", asked, recorded)
	}
	if len(authorized) != marks || slices.Max(slices.Collect(maps.Values(authorized))) != 1 {
		c.Errorf("%d changes, and these approvals: %v", marks, authorized)
	}
}

// wantTidy demands that a worker has no ledger, and has kept nothing of any job.
func (m *workerMachine) wantTidy() {
	m.Helper()
	in := func(folder string) []string {
		found, _ := filepath.Glob(filepath.Join(m.state, folder, "[^.]*"))
		return found
	}
	m.eventually(m.name+" has removed its packets", func() bool {
		return len(in("running")) == 0
	})
	if kept := append(in("ledger"), in("jobs")...); len(kept) > 0 {
		m.Errorf("%s has %v", m.name, kept)
	}
}
