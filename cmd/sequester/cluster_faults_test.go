//go:build interop

package main

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/provider"
)

func TestClusterLosesNoJobAndRunsNoAttemptTwice(t *testing.T) {
	c := newCluster(t, 3, "alpha", "beta", "gamma")
	c.up("serve: {drain: 1s}")
	model := c.think()
	others := func(n int) (jobs []string) {
		for range n {
			c.change()
			jobs = append(jobs, c.submitJob())
		}
		return jobs
	}
	// Jobs beside the held one end before a fault that could catch them between an entry and its call.
	finish := func(jobs []string) {
		for _, job := range jobs {
			c.approved(job)
		}
	}
	replaced := func(lost midReview) workerOutcome {
		o := c.approved(lost.job)
		if o.Attempt != 2 || o.Job == lost.job {
			t.Errorf("%s was not lost: %+v", lost.mark, o)
		}
		c.wantIn(c.run(0, "show", lost.job), "interrupted", "Replaced by", o.Job)
		return o
	}

	t.Log("a worker is killed mid-review")
	killed := model.begin()
	killed.worker.process.kill()
	jobs := others(3)
	if o := replaced(killed); o.Worker.Name == killed.worker.name {
		t.Errorf("%s went on", o.Worker.Name)
	}
	finish(jobs)
	killed.worker.work()

	t.Log("a worker is frozen, and returns with an approval in hand")
	frozen := model.begin()
	c.must(frozen.worker.process.Process.Signal(syscall.SIGSTOP))
	frozen.answer()
	replaced(frozen)
	log := c.run(0, "ledger", "log", "--job", frozen.job)
	frozen.worker.process.signal(syscall.SIGCONT, "job lost")
	if after := c.run(0, "ledger", "log", "--job", frozen.job); after != log || strings.Contains(log, "submission") {
		t.Errorf("the fenced worker wrote:\n%s", after)
	}

	t.Log("each NATS node is killed in turn, mid-review")
	for node := range 3 {
		held := model.begin()
		c.nats.Kill(node)
		jobs := others(2)
		held.answer()
		if o := c.approved(held.job); o.Job != held.job {
			t.Errorf("the attempt was lost with node %d", node)
		}
		finish(jobs)
		c.nats.Restart(node)
	}

	t.Log("the daemon is killed, and then drained, with a job mid-review and one that waits")
	for _, end := range []func(){func() { c.daemon.kill() }, func() { c.daemon.stop() }} {
		held := model.begin()
		for _, m := range c.workers {
			if m != held.worker {
				m.process.stop()
			}
		}
		held.worker.process.signal(syscall.SIGTERM, "draining")
		waiting := others(2)
		end()
		c.daemon = c.serve("")
		held.worker.process.exits(0)
		for _, m := range c.workers {
			m.work()
		}
		replaced(held)
		finish(waiting)
	}

	c.wantEachCallOnRecord(c.changes)
	for _, m := range c.workers {
		m.wantTidy()
	}
}

func TestClusterWorkerThatIsCutOffShutsItsGate(t *testing.T) {
	c := newCluster(t, 1, "alpha")
	c.up("")
	asked, hungUp := make(chan struct{}), make(chan struct{})
	c.model(func(provider.Request) provider.Reply {
		c.model(approves)
		return provider.Reply{Raw: func(_ http.ResponseWriter, r *http.Request) {
			close(asked)
			<-r.Context().Done()
			close(hungUp)
		}}
	})
	job := c.submitJob()
	<-asked
	c.nats.Kill(0)
	<-hungUp
	c.workers["alpha"].process.says("cut off from the ledger")
	c.workers["alpha"].wantTidy()
	c.wantRequests(1)
	c.eventually("the job is replaced", func() bool { return strings.Contains(c.run(0, "show", job), "Replaced by") })

	c.nats.Restart(0)
	if o := c.approved(job); o.Attempt != 2 {
		t.Errorf("got %+v", o)
	}
	c.wantEachCallOnRecord(1)
	c.eventually("NATS has no packet and no ticket", func() bool { return c.nats.IsEmpty(0) })
}

// Its connections stay open, so only their silence tells. The lease is the default one.
func TestClusterOutlastsAFrozenNATSNode(t *testing.T) {
	c := newCluster(t, 3, "alpha", "beta")
	c.up("workers: {lease: 30s}")
	model := c.think()
	held := []midReview{model.begin(), model.begin(), model.begin()}
	c.nats.Freeze(0)
	for _, review := range held {
		review.answer()
	}
	c.change()
	c.approved(c.submitJob())
	for _, review := range held {
		if o := c.approved(review.job); o.Job != review.job {
			t.Errorf("the attempt at %s was lost", review.mark)
		}
	}
	c.nats.Kill(0)
}

func TestClusterWorkerWhoseSandboxBreaksLeaves(t *testing.T) {
	c := newCluster(t, 1, "alpha")
	alpha := c.workers["alpha"]
	alpha.mergeConfig("backend: bubblewrap")
	programs := alpha.pathWith("git", "bwrap")
	c.up("")
	c.must(os.Remove(filepath.Join(programs, "bwrap")))
	c.startReview().concludesOnWorker(3, "incomplete", "sandbox_failed")
	c.wantIn(alpha.process.exits(3), "no review could run in this sandbox")
	c.wantRequests(0)
}

func TestClusterStartThatASignalCutsShortIsNoFailure(t *testing.T) {
	c := newCluster(t, 1, "alpha")
	for command, w := range map[string]*world{"serve": c.world, "worker": c.workers["alpha"].world} {
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		c.must(err)
		defer silent.Close()
		c.must(silent.(*net.TCPListener).SetDeadline(time.Now().Add(time.Minute)))
		p := w.start(command, "--queue", "nats://"+silent.Addr().String())
		conn, err := silent.Accept()
		c.must(err)
		defer conn.Close()
		c.must(p.Process.Signal(syscall.SIGTERM))
		p.exits(0)
	}
}

func TestClusterOutlastsTheLossOfAllThatNATSStored(t *testing.T) {
	c := newCluster(t, 1, "alpha")
	c.daemon = c.serve("")
	job := c.submitJob()
	c.eventually("the job waits", func() bool { return strings.Contains(c.run(0, "show", job), "waiting for a worker") })
	c.nats.Wipe(0)
	c.nats.Restart(0)
	c.workers["alpha"].work()
	if o := c.approved(job); o.Attempt != 1 || o.Job == job {
		t.Errorf("got %+v", o)
	}
}

func TestClusterWorkerDrainsAndASecondSignalHandsItsJobsOn(t *testing.T) {
	c := newCluster(t, 1, "alpha", "beta")
	c.up("")
	model := c.think()

	held := model.begin()
	held.worker.process.signal(syscall.SIGTERM, "draining")
	c.awaitWorker(held.worker.name, func(w listedWorker) bool { return w.State == "draining" && w.Running == 1 })
	hurried := model.begin()
	if hurried.worker == held.worker {
		t.Fatal("a draining worker took a job")
	}
	held.answer()
	held.worker.process.exits(0)
	if o := c.approved(held.job); o.Attempt != 1 {
		t.Errorf("the drain cut a job short: %+v", o)
	}

	held.worker.work()
	hurried.worker.process.signal(syscall.SIGTERM, "draining")
	hurried.worker.process.stop()
	if o := c.approved(hurried.job); o.Attempt != 2 || o.Worker.Name != held.worker.name {
		t.Errorf("got %+v", o)
	}
	c.wantIn(c.run(0, "show", hurried.job), "the worker was stopped")
	c.wantEachCallOnRecord(2)
}

func TestClusterCancelReachesTheWorker(t *testing.T) {
	c := newCluster(t, 1, "alpha")
	c.up("")
	held := c.think().begin()
	c.run(0, "cancel", held.job)
	shown := c.run(0, "show", held.job)
	c.wantIn(shown, "cancelled: ")
	c.wantNone(shown, "interrupted", "Replaced by")
	held.worker.wantTidy()
}

func TestClusterWorkerThatIsStruckOffLosesItsJob(t *testing.T) {
	c := newCluster(t, 1, "alpha", "beta")
	c.up("")
	held := c.think().begin()
	c.configure(strings.Replace(c.read(c.state, "config.yaml"), held.worker.key, strings.TrimSpace(c.daemon.remote("").run(0, "worker", "key")), 1))
	if o := c.approved(held.job); o.Attempt != 2 || o.Worker.Name == held.worker.name {
		t.Errorf("got %+v", o)
	}
	held.worker.process.says("job lost")
}
