//go:build interop

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

func TestClusterReviewsAsOneMachineDoes(t *testing.T) {
	c := newCluster(t, 1, "alpha")
	alpha := c.workers["alpha"]
	alpha.env = append(alpha.env, "OPENAI_API_KEY="+alpha.providerKey)
	alpha.mergeConfig("host: checks\nfilter: {exclude: [add.py]}\nbudget: {requests: 1}") // Its own policy has no say.
	c.inBase(func() { c.repo.Write(".env", "WITHHELD=1\n") })
	c.up(panelConfig + `tests: {unit: {command: "echo from-the-packet; test ! -e .env"}, whole: {command: "test -e .env", copy: commit}}`)

	c.model(func(r provider.Request) provider.Reply {
		if r.Turn == 0 {
			return calls("read_file", `{"path":"/packet/tree/add.py"}`)
		}
		return revises(r)
	})
	first := c.startReview().concludesOnWorker(1, "revise", "not_approved")
	if first.Worker.Name != "alpha" || first.Worker.Key != alpha.key || first.Worker.Generation != 1 || !first.Findings[0].Anchored {
		t.Errorf("got %+v", first)
	}
	c.wantIn(c.read(first.Evidence), `"name": "alpha"`, `"results"`, `"gone": true`)
	c.wantIn(c.run(0, "ledger", "log", "--job", first.Job), alpha.key)
	c.wantIn(c.run(0, "ledger", "audit"), "on worker "+alpha.key)
	c.wantIn(c.run(1, "review"), "Worker", "alpha, generation 1", "stored verdict")

	c.model(approves)
	c.commit("add.py", "def add(a, b):\n    return b + a\n")
	c.wantAttempt(c.authorizes(), 1, 2)
	c.wantIn(string(c.provider.Requests()[2].Body), "it subtracts")

	c.change()
	c.members(approves, mumbles, approves)
	c.startPanel("most", "--test", "unit").concludesOnWorker(0, "approve")
	c.wantIn(c.toldTheProvider(), "from-the-packet")
	c.checksWith("passed", "--reviewer", "checks", "--test", "whole")
	c.wantIn(alpha.process.stderr.String(), "fetched a runtime")

	c.wantIn(c.run(0, "worker", "list"), "alpha", "ready", "0 of 2")
	c.wantIn(c.daemon.request("GET", "/metrics", "").wants(200), "sequester_workers_ready 1", "sequester_jobs_awaiting_worker 0")
	alpha.wantTidy()
}

func TestClusterWorkersTakeOnlyWhatTheyCanReview(t *testing.T) {
	c := newCluster(t, 1, "keyless", "elsewhere", "fit")
	keyless, elsewhere, fit := c.workers["keyless"], c.workers["elsewhere"], c.workers["fit"]
	keyless.env = append(keyless.env, "ANTHROPIC_API_KEY=")
	other := provider.Start(t, approves)
	elsewhere.env = append(elsewhere.env, "ANTHROPIC_BASE_URL="+other.BaseURL(provider.Messages))
	for _, m := range c.workers {
		m.pathWith("git", "bwrap")
	}
	delete(c.workers, "fit")
	c.up("reviewers: {agent: {host: claude}}")
	keyless.process.says("ANTHROPIC_API_KEY")
	elsewhere.process.says("has no such provider")

	unhosted := c.submitJob("--reviewer", "agent")
	c.change()
	waiting := c.submitJob()
	c.start("review", "--json", "--reviewer", "checks").concludesOnWorker(0, "checked", "no_model")
	c.awaitWorker("keyless", func(w listedWorker) bool { return slices.Equal(w.Reviewers, []string{"checks"}) })
	c.wantRequests(0)

	c.workers["fit"] = fit
	fit.work()
	if o := c.approved(waiting); o.Worker.Name != "fit" || o.Worker.Generation != 1 || len(other.Requests()) > 0 {
		t.Errorf("got %+v", o)
	}
	fit.process.says("claude is not installed")
	c.wantIn(c.run(0, "show", unhosted), "waiting for a worker that takes agent")
	c.run(0, "cancel", unhosted)
}

func TestClusterLeavesAnAssignedReviewWithItsKey(t *testing.T) {
	c := newCluster(t, 1, "alpha")
	c.env = append(c.env, "ANTHROPIC_API_KEY="+madeUpKey)
	c.up("")
	assignment := filepath.Join(t.TempDir(), "assignment.yaml")
	c.must(os.WriteFile(assignment, []byte(c.run(0, "assignment", "draft")), 0o600))
	o := c.startReview("--assignment", assignment).concludesOnWorker(0, "approve")
	if key := c.provider.Requests()[0].Header.Get("X-Api-Key"); o.Worker.Name != "" || key != madeUpKey {
		t.Errorf("worker %q reviewed it", o.Worker.Name)
	}
}

// The worker has no agent program, and the daemon no key.
func TestHostOnAWorkerIsTheRuntimeThatTheDaemonPins(t *testing.T) {
	c := newCluster(t, 1, "alpha")
	c.workers["alpha"].pathWith("git", "bwrap")
	c.pathWith("git", "bwrap")
	c.env[len(c.env)-1] += ":" + filepath.Join(hostsDir(t), "bin")
	pinned := strings.TrimSpace(c.run(0, "runtime", "add", "claude"))
	c.up(fmt.Sprintf("host: claude\nruntimes: {claude: %q}", pinned))
	c.model(plays([]provider.Call{realHosts[0].call("submit_review", submission("approve"))}))
	o := c.start("review", "--json").concludesOnWorker(0, "approve")
	if e := c.hostEvidence(o.outcome); o.Worker.Name != "alpha" || e.Host.Runtime != pinned || len(e.Hooks) == 0 {
		t.Errorf("%+v ran %+v", o.Worker, e)
	}
}
