//go:build interop

package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sequester/sequester/internal/testkit/natscluster"
	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/ledger"
)

var (
	spreadJobs = flag.Int("spread", 1200, "the `number` of jobs that go to workers")
	heldJobs   = flag.Int("held", 300, "the `number` of them that the workers hold at once")
)

// BenchmarkWorkers has three NATS servers, three workers and their daemon on this machine.
// All jobs first wait for a worker, some are then held while their model thinks, and in the
// end all are answered at once. Each phase gives a cost that docs/scaling.md multiplies.
func BenchmarkWorkers(b *testing.B) {
	changes, jobs, held := smallChanges(b, *spreadJobs), float64(*spreadJobs), float64(*heldJobs)
	var asked atomic.Int64
	thought := make(chan struct{})
	model := provider.Start(b, func(provider.Request) provider.Reply {
		asked.Add(1)
		select {
		case <-thought:
		case <-b.Context().Done():
		}
		return provider.Reply{Calls: []provider.Call{{Name: "submit_review", Input: `{"verdict":"approve","summary":"fine","findings":[]}`}}}
	})
	address := "ANTHROPIC_BASE_URL=" + model.BaseURL(provider.Messages)
	d, startWorkers := startCrew(b, address)
	pid := d.cmd.Process.Pid
	idleMB, idleDescriptors := memoryOf(b, pid).rss, d.descriptors(0)

	var clients errgroup.Group
	done := make([][]string, *daemonClients)
	for i := range done {
		token := d.token(fmt.Sprintf(`{"name":"client%d","role":"operator"}`, i))
		clients.Go(func() (err error) {
			done[i], err = d.reviewAll(token, changes[i*len(changes)/len(done):(i+1)*len(changes)/len(done)])
			return err
		})
	}
	start := time.Now()
	await(b, func() bool {
		var roll struct{ Waiting int }
		mustPass(b, d.ask("", "GET", "/v1/workers", nil, &roll))
		return roll.Waiting == len(changes)
	})
	took := time.Since(start)
	perJob := func(what, result string) { printRow("workers: "+what, "", "", result, "") }
	perJob("the daemon's memory and descriptors for each of "+exact(len(changes))+" jobs",
		figure((memoryOf(b, pid).rss-idleMB)*1000/jobs)+" kB; "+figure(float64(d.descriptors(0)-idleDescriptors)/jobs))

	waiting := cpuOverThreeBeats(b, pid)

	start = time.Now()
	workers := startWorkers(*heldJobs / 3)
	await(b, func() bool { return asked.Load() >= int64(*heldJobs) })
	took += time.Since(start)
	holding := cpuOverThreeBeats(b, pid)
	cores := func(used time.Duration, by float64) string {
		return figure(used.Seconds() / threeBeats.Seconds() * 1000 / by)
	}
	perJob("the daemon's cores for each 1,000 jobs: waiting; held", cores(waiting, jobs)+"; "+cores(holding-waiting, held))
	var workersMB float64
	children := childrenByParent(b)
	for _, w := range workers {
		workersMB += treePSS(b, children, w.Process.Pid)
	}
	perJob("a worker's memory for each `builtin` review, its sandbox included", figure(workersMB/held)+" MB")

	start = time.Now()
	close(thought)
	mustPass(b, clients.Wait())
	took += time.Since(start)
	for _, w := range workers {
		mustPass(b, w.Process.Signal(syscall.SIGTERM))
	}
	var workersCPU time.Duration
	for _, w := range workers {
		mustPass(b, w.Wait())
		workersCPU += w.ProcessState.UserTime() + w.ProcessState.SystemTime()
	}
	d.stop()
	each := func(total time.Duration) string { return milliseconds(total / time.Duration(len(changes))) }
	perJob("processor time for each small review: daemon with git; worker with sandbox",
		each(d.cmd.ProcessState.UserTime()+d.cmd.ProcessState.SystemTime()-waiting-holding)+"; "+each(workersCPU))

	var ids []string
	for _, share := range done {
		ids = append(ids, share...)
	}
	lost, twice := compareWithLedger(b, d.state, ids)
	run(b, d.state, "env", "SEQUESTER_HOME="+d.state, *sequester, "ledger", "audit")
	row("workers: "+exact(len(changes))+" jobs, all on these cores: lost or run twice", figure(jobs/took.Seconds())+" jobs/s", "", "",
		float64(lost+max(twice, int(asked.Load())-len(changes))), 0)
	entries, err := ledger.ReadSize(filepath.Join(d.state, "ledger"))
	mustPass(b, err)
	perJob("entries, and bytes in the ledger's folder, for each review of one call",
		figure(float64(entries)/jobs)+"; "+figure(float64(bytesIn(b, filepath.Join(d.state, "ledger")))/jobs/1000)+" kB")
}

func startCrew(b *testing.B, address string) (d *daemon, startWorkers func(slots int) []*exec.Cmd) {
	command := func(state string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(b.Context(), *sequester, args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + state, "SEQUESTER_HOME=" + state, address, "ANTHROPIC_API_KEY=made-up-key"}
		return cmd
	}
	ask := func(state string, args ...string) string {
		output, err := command(state, args...).Output()
		mustPass(b, err)
		return strings.TrimSpace(string(output))
	}
	configure := func(state, config string) {
		mustPass(b, os.WriteFile(filepath.Join(state, "config.yaml"), []byte(config), 0o600))
	}
	state, machines, keys := b.TempDir(), []string{b.TempDir(), b.TempDir(), b.TempDir()}, ""
	for i, machine := range machines {
		keys += fmt.Sprintf("w%d: %s, ", i, ask(machine, "worker", "key"))
	}
	configure(state, "workers: {keys: {"+keys+"}}")
	nats := natscluster.Start(b, natscluster.Options{Nodes: 3, Authorization: ask(state, "worker", "permissions")})
	queue := fmt.Sprintf("queue: %q, ca: %q", strings.Join(nats.URLs(), ","), nats.CA)
	d = startDaemon(b, state, fmt.Sprintf("host: builtin\nserve: {queue: 100000, concurrency: 100000}\nworkers: {%s, keys: {%s}}", queue, keys), address)
	return d, func(slots int) (workers []*exec.Cmd) {
		for _, machine := range machines {
			configure(machine, fmt.Sprintf("workers: {%s, daemon: %s, slots: %d}", queue, ask(state, "worker", "key"), slots))
			w := command(machine, "worker")
			mustPass(b, w.Start())
			workers = append(workers, w)
		}
		return workers
	}
}

func await(b *testing.B, holds func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatal("gave up waiting")
		}
	}
}

// treePSS returns the MB of a process and of all below it.
func treePSS(b *testing.B, children map[int][]int, pid int) float64 {
	mb := memoryOf(b, pid).pss
	for _, child := range children[pid] {
		mb += treePSS(b, children, child)
	}
	return mb
}

// threeBeats are those of the default lease.
const threeBeats = 9 * time.Second

func cpuOverThreeBeats(b *testing.B, pid int) time.Duration {
	before := ownCPU(b, pid)
	time.Sleep(threeBeats)
	return ownCPU(b, pid) - before
}

// ownCPU sums the time that a process's threads have run.
func ownCPU(b *testing.B, pid int) (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	mustPass(b, err)
	for _, path := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	if total == 0 {
		b.Fatalf("process %d has not run", pid)
	}
	return total
}
