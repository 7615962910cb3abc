//go:build interop

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/provider"
)

func TestCIGateFailsClosed(t *testing.T) {
	f := newGatedForge(t)
	event := f.pullRequest(1, "work", "main")
	good := f.gate(event).wantStatus("work", "success")

	stranger, _ := f.auditor()
	for _, c := range []struct{ setting, value, want string }{
		{"vars.SEQUESTER_KEY", stranger.run(0, "ledger", "key"), "not verified"},
		{"vars.SEQUESTER_POLICY", strings.Repeat("0", 64), "not verified"},
		{"vars.SEQUESTER_POLICY", " \r\n", "the policy is empty"},
		{"vars.SEQUESTER_DAEMON", "", "the daemon is empty"},
		{"vars.SEQUESTER_CA_PEM", "", "certificate"},
		{"secrets.SEQUESTER_TOKEN", "", "the token is empty"},
		{"secrets.SEQUESTER_TOKEN", f.daemon.token("other", "operator", "example.com/other"), "may not submit"},
	} {
		run := f.newRun("sequester.yml", event)
		run.context[c.setting] = c.value
		if run.both().wantStatus("work", "failure", c.want); run.passed || run.outputs["authorized"] != "false" {
			t.Errorf("%s=%q passed", c.setting, c.value)
		}
	}
	several := f.newRun("sequester.yml", event)
	several.context["vars.SEQUESTER_POLICY"] = strings.Repeat("0", 64) + "\r\n" + f.settings["SEQUESTER_POLICY"]
	several.both().wantStatus("work", "success")

	// A gate that lost all its settings gives advice, which is no success.
	f.settings = nil
	f.gate(event).wantStatus("work", "failure", "ADVISORY")

	// Nor does the report of an earlier try, or of another commit, make one.
	good.post("cancelled").wantStatus("work", "error")
	good.post("skipped").wantStatus("work", "error")
	good.post("failure").wantStatus("work", "failure")
	f.commit("more.py", "more = 1\n")
	good.event = f.pullRequest(1, "work", "main")
	good.post("success").wantStatus("work", "failure")
	f.wantIn(f.newRun("sequester.yml", event).post("success").wantStatus("work~", "failure").comment(1), "left no report")
}

// The gate believes the receipt and the log, and not the command that fetched them.
func TestCIGateVerifiesForItself(t *testing.T) {
	f := newGatedForge(t)
	program, err := exec.LookPath("sequester")
	f.must(err)
	approved := f.gate(f.pullRequest(1, "work", "main")).wantStatus("work", "success")
	replay := func(head, repository string) *workflowRun {
		run := f.newRun("sequester.yml", f.pullRequest(1, head, "main"))
		run.env["PATH"] = f.standIns(map[string]string{"sequester": fmt.Sprintf(
			`[ "$1" = submit ] || exec %q "$@"; while [ "$1" != --out ]; do shift; done; cp %q/*.*proof %[2]q/evidence.json "$2"`, program, approved.artifact)})
		run.env["GITHUB_REPOSITORY"] = repository
		return run.both()
	}
	replay("work", "acme/app").wantStatus("work", "success")
	if run := replay("work", "acme/other"); run.passed || !strings.Contains(run.log, "not verified") {
		t.Errorf("another repository's receipt passed:\n%s", run.log)
	}
	f.branch("more", "work", "more.py")
	replay("more", "acme/app").wantStatus("more", "failure", "it is for commit")

	f.model(submits(submission("reject")))
	f.run(1, "review", "main..work", "--again")
	replay("work", "acme/app").wantStatus("work", "failure", "superseded")
}

// The next run meets the job while it is still going, as the runs of a queue do.
func TestCIGateThatIsCancelledSpendsNoAttempt(t *testing.T) {
	f := newGatedForge(t)
	program, err := exec.LookPath("sequester")
	f.must(err)
	dir := f.TempDir()
	event := f.pullRequest(1, "work", "main")
	f.model(func(r provider.Request) provider.Reply {
		_ = exec.Command("sh", "-c", `kill -TERM "$(cat "$0/pid")" && rm "$0/pid"`, dir).Run() // If not, the run never ends.
		for t.Context().Err() == nil {
			if _, err := os.Stat(dir + "/answer"); err == nil {
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
		return approves(r)
	})

	first := f.newRun("sequester.yml", event)
	first.env["PATH"] = f.standIns(map[string]string{"sequester": fmt.Sprintf(`[ "$1" != submit ] || echo $$ >%q/pid; exec %q "$@"`, dir, program)})
	first.both().wantStatus("work", "failure")

	// The model answers once the second run says that it is waiting.
	second := f.newRun("sequester.yml", event)
	second.env["PATH"] = f.standIns(map[string]string{"sequester": fmt.Sprintf(
		`{ %q "$@" || echo failed; } 2>&1 | while read -r line; do touch %q/answer; [ "$line" != failed ] || exit 1; done`, program, dir)})
	second.both().wantStatus("work", "success")
	f.wantRequests(1)
}

func TestCIGateRefusesWhatTheCandidateControls(t *testing.T) {
	f := newGatedForge(t)
	f.branch("decoy", "work")
	f.branch("harmless", "work", "a.py")
	run := f.gate(f.pullRequest(1, "harmless", "decoy"))
	if f.wantIn(run.log, "changes to decoy are not reviewed"); run.posts[0].State != "failure" || run.posts[0].Context != "sequester/gate/decoy" {
		t.Errorf("posted %+v", run.posts)
	}
	f.gate(f.pushed(f.id("work"))).wantStatus("main", "failure", "this push rewrote main")

	queued := f.queueRun(f.enqueue((*gitForge).squash, 1, "work", "main")).payload
	for event, want := range map[githubEvent]string{
		{"pull_request", f.pullRequest(1, "work", "main").payload}:                    "use pull_request_target",
		{"merge_group", `"merge_group":{}`}:                                           "use workflow_run",
		{"workflow_run", strings.Replace(queued, "merge_group", "pull_request", 1)}:   "not of this repository's merge queue",
		{"workflow_run", strings.Replace(queued, "acme/app", "fork/app", 1)}:          "not of this repository's merge queue",
		{"pull_request_target", `"pull_request":{"number":1,"head":{"sha":"--all"}}`}: "no commit",
		f.pullRequest(1, "work", "main:refs/x"):                                       "no branch",
	} {
		run := f.gate(event)
		if f.wantIn(run.log, want); run.passed || len(run.posts) > 0 {
			t.Errorf("%v passed or posted %+v", event, run.posts)
		}
	}
	f.wantRequests(0)
}
