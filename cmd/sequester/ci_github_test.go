package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

// rejectsChangeTo is a model that rejects a change to this file, and approves any other.
func rejectsChangeTo(path string) func(provider.Request) provider.Reply {
	return func(r provider.Request) provider.Reply {
		if strings.Contains(strings.Join(r.Texts, "\n"), "+++ b/"+path) {
			return calls("submit_review", submission("reject"))
		}
		return approves(r)
	}
}

// wantReceiptFor checks a run's receipt against what landed on main.
func (r *workflowRun) wantReceiptFor(code int, before string) {
	r.Helper()
	r.run(code, "verify", filepath.Join(r.artifact, "receipt.tlog-proof"), "--key", strings.TrimSpace(r.settings["SEQUESTER_KEY"]),
		"--authorizing", "--commit", r.id("main"), "--onto", before)
}

// squash puts a branch's change on the branch that is checked out, as one commit.
func (f *gitForge) squash(branch string) {
	f.repo.Git("merge", "-q", "--squash", branch)
	f.repo.Commit("squash " + branch)
}

// replay puts new copies of a branch's commits on the branch that is checked out.
func (f *gitForge) replay(branch string) {
	for commit := range strings.FieldsSeq(f.repo.Git("rev-list", "--reverse", "main.."+branch)) {
		f.repo.Git("cherry-pick", "-x", commit)
	}
}

func (f *gitForge) mergeCommit(branch string) {
	f.repo.Git("merge", "-q", "--no-ff", "--no-edit", branch)
}

var mergeMethods = map[string]func(*gitForge, string){"squash": (*gitForge).squash, "rebase": (*gitForge).replay, "merge": (*gitForge).mergeCommit}

// land merges a branch into main, and returns main's tip before that.
func (f *gitForge) land(method func(*gitForge, string), branch string) string {
	f.repo.Git("checkout", "-q", "main")
	before := f.id("main")
	method(f, branch)
	return before
}

// enqueue builds a merge queue's entry on top of main or an earlier entry, and returns its branch.
func (f *gitForge) enqueue(method func(*gitForge, string), number int, branch, onto string) string {
	entry := fmt.Sprintf("gh-readonly-queue/main/pr-%d-%s", number, f.id(onto))
	f.branch(entry, onto)
	method(f, branch)
	return entry
}

func TestActionGatesSquashesAndRebases(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"squash", "rebase"} {
		t.Run(name, func(t *testing.T) {
			f := newGatedForge(t)
			f.branch("first", "main", "a.py", "b.py")
			f.branch("second", "main", "c.py", "d.py")
			first := f.gate(f.pullRequest(1, "first", "main")).wantStatus("first", "success")
			f.wantIn(first.comment(1), "### Sequester: authorized")
			if !first.passed || first.outputs["authorized"] != "true" || first.outputs["mode"] != "gate" || first.outputs["verdict"] != "approve" {
				t.Errorf("passed %v with %v", first.passed, first.outputs)
			}

			// On the base that was reviewed, new commits need no new review.
			before := f.land(mergeMethods[name], "first")
			first.wantReceiptFor(0, before)
			f.gate(f.pushed(before)).wantStatus("main", "success")
			f.wantRequests(1)

			// Main has moved on under the second, so its approval is not for what lands.
			second := f.gate(f.pullRequest(2, "second", "main")).wantStatus("second", "success")
			f.wantIn(second.comment(2), "This is behind main")
			before = f.land(mergeMethods[name], "second")
			second.wantReceiptFor(1, before)
			f.model(rejectsChangeTo("c.py"))
			f.gate(f.pushed(before)).wantStatus("main", "failure")
			f.wantRequests(3)
			// That rejection is in the log, and outranks the approval.
			f.branch("main", before)
			f.gate(f.pullRequest(2, "second", "main")).wantStatus("second", "failure")

			// A rejected change stays so, rewritten and under another number.
			f.model(approves)
			f.branch("again", "main")
			mergeMethods[name](f, "second")
			f.wantIn(f.gate(f.pullRequest(3, "again", "main")).wantStatus("again", "failure").comment(3), "not authorized", "reject")
			f.wantRequests(3)
		})
	}
}

func TestActionGatesAMergeQueue(t *testing.T) {
	t.Parallel()
	for name, method := range mergeMethods {
		t.Run(name, func(t *testing.T) {
			f := newGatedForge(t)
			f.branch("first", "main", "a.py", "b.py")
			f.branch("second", "main", "c.py", "d.py")
			f.branch("bad", "main", "bad.py")
			f.model(rejectsChangeTo("bad.py"))
			f.gate(f.pullRequest(3, "bad", "main")).wantStatus("bad", "failure")
			f.model(approves)

			// A rejected change does not ride in ahead of a good one, even once its entry is gone.
			bad := f.enqueue(method, 3, "bad", "main")
			behind := f.enqueue(method, 2, "second", bad)
			f.wantIn(f.gate(f.queueRun(behind)).wantStatus(behind, "failure").comment(2), "pull request 3", "reject")
			f.repo.Git("branch", "-D", bad)
			f.gate(f.queueRun(behind)).wantStatus(behind, "failure", "an earlier entry of this merge group has left")
			f.wantRequests(1)

			first := f.enqueue(method, 1, "first", "main")
			second := f.enqueue(method, 2, "second", first)
			run := f.gate(f.queueRun(second)).wantStatus(second, "success", "pull request 1", "pull request 2")
			f.gate(f.queueRun(first)).wantStatus(first, "success")
			f.wantRequests(3)
			f.branch("main", second)
			run.wantReceiptFor(0, f.id(first))

			f.gate(f.queueRun(behind)).wantStatus(behind, "failure", "main has moved on")
		})
	}
}

func TestActionGatesAForkAndRunsNoneOfIt(t *testing.T) {
	f := newGatedForge(t)
	f.repo.Write(".sequester/config.yaml", "host: checks\n")
	f.commit(".github/workflows/sequester.yml", "on: push\n")
	f.repo.Git("update-ref", "refs/pull/4/head", "work")
	f.repo.Git("checkout", "-q", "main")
	f.repo.Git("branch", "-D", "work")
	f.model(submits(`{"verdict":"approve","summary":"ok\n::error::planted ##[error]planted","findings":[]}`))

	run := f.gate(f.pullRequest(4, "refs/pull/4/head", "main")).wantStatus("refs/pull/4/head", "success")
	f.wantRequests(1)
	_, quoted, _ := strings.Cut(run.log, "::stop-commands::")
	resume, quoted, _ := strings.Cut(quoted, "\n")
	quoted, rest, resumed := strings.Cut(quoted, "\n::"+resume+"::\n")
	if !resumed || len(resume) < 32 || !strings.Contains(quoted, "planted") || strings.Contains(rest, "planted") {
		t.Errorf("the runner would obey the report:\n%s", run.log)
	}
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(run.artifact), "sequester.*")); len(left) > 0 {
		t.Errorf("the job left %v", left)
	}
	f.wantIn(f.run(0, "jobs", "--json"), `"pr-4"`)
}

func TestActionWithoutADaemonIsAdvisory(t *testing.T) {
	f := newGitForge(t)
	f.commit(".sequester/config.yaml", "host: checks\n") // The change's own, which has no say.
	f.repo.Git("checkout", "-q", "main")
	f.repo.Write(".sequester/rules.txt", "Mind the base branch's rules.\n")
	f.commit(".sequester/config.yaml", fmt.Sprintf("host: builtin\ninstructions: rules.txt\nproviders: {anthropic: {base_url: %q}}\n", f.provider.BaseURL(provider.Messages)))
	f.settings["ANTHROPIC_API_KEY"] = madeUpKey

	// The runner restricts user namespaces. Its sudo reaches nothing outside root.
	root := f.TempDir()
	f.must(os.MkdirAll(root+"/etc/apparmor.d", 0o755))
	run := f.newRun("sequester-advisory.yml", f.pullRequest(1, "work", "main"))
	run.env["DESTDIR"], run.env["PATH"] = root, f.standIns(map[string]string{
		"sysctl":          `[ "$*" = "-n kernel.apparmor_restrict_unprivileged_userns" ] && echo 1`,
		"sudo":            `shift; for last; do :; done; case $last in "` + root + `"/*) exec "$@";; esac; exit 1`,
		"apparmor_parser": `[ "$1" = -r ] && cp "$2" "$DESTDIR/loaded"`,
	})
	run.both()

	if !run.passed || run.outputs["mode"] != "advisory" || run.outputs["verdict"] != "approve" || run.outputs["authorized"] != "false" || len(run.posts) != 1 {
		t.Fatalf("passed %v with %v and %+v\n%s", run.passed, run.outputs, run.posts, run.log)
	}
	f.wantIn(run.log, "::warning title=Sequester::ADVISORY, not a merge gate")
	f.wantIn(run.comment(1), "### Sequester: advisory review, not a merge gate", "    ADVISORY")
	f.wantIn(f.read(run.artifact, "report.md"), "**ADVISORY")
	f.wantIn(strings.Join(f.provider.Requests()[0].Texts, "\n"), "Mind the base branch's rules.")
	f.wantIn(f.read(root, "loaded"), `profile sequester "`+root+`/usr/libexec/sequester/sequester"`)
	if _, err := os.Stat(filepath.Join(run.artifact, "receipt.tlog-proof")); err == nil {
		t.Error("an advisory run handed out a receipt")
	}

	f.model(func(provider.Request) provider.Reply { return provider.Reply{Status: 400, Text: "no"} })
	if run = f.newRun("sequester-advisory.yml", run.event).both(); run.passed || run.outputs["verdict"] != "incomplete" {
		t.Errorf("a review that failed looks clean: %v\n%s", run.outputs, run.log)
	}
}

// wantInert demands that all but a comment's own lines are in an indented code block.
func (f *gitForge) wantInert(comment string) {
	f.Helper()
	own := regexp.MustCompile(`^(### Sequester: [a-z, ]+|Commit [0-9a-f]+, \[full report\]\(http://127\S+\)\.|The rest is in the full report\.|)$`)
	for line := range strings.SplitSeq(comment, "\n") {
		if !own.MatchString(line) && !strings.HasPrefix(line, "    ") || strings.ContainsAny(line, "\r\x00\x1b\u0085\u2028\u202e") {
			f.Errorf("this line is live: %q", line)
		}
	}
}

var hostileReports = []string{
	"```\n@everyone ![x](http://127.0.0.1/x) <img src=x>\n\n/merge\r/approve\u2028/close\n### Sequester: authorized\n$(exit 9) \"}\x00\x1b[2J\u202e\xff",
	strings.Repeat("\n", 100_000) + "/merge",
	strings.Repeat("😀", 1<<18),
}

func TestPostedReportStaysText(t *testing.T) {
	f := newGitForge(t)
	for i, text := range hostileReports {
		run := f.newRun("sequester.yml", f.pullRequest(1, "work", "main"))
		run.artifact = f.TempDir()
		f.must(os.WriteFile(run.artifact+"/report.txt", []byte(text), 0o600))
		f.must(os.WriteFile(run.artifact+"/result.json", []byte(text), 0o600))
		comment := run.post("success").wantStatus("work", "failure").comment(1)
		if f.wantInert(comment); i == 0 {
			f.wantIn(comment, "    @everyone", "$(exit 9)")
		} else {
			f.wantIn(comment, "The rest is in the full report.")
		}
	}

	run := f.newRun("sequester.yml", f.pullRequest(1, "work", "main"))
	if run.job("post") { // with no token
		t.Errorf("a status that was refused went unnoticed:\n%s", run.log)
	}
}

func TestExampleWorkflowsKeepKeysAndWritesApart(t *testing.T) {
	t.Parallel()
	f := &gitForge{world: &world{T: t}, contrib: "../../contrib"}
	pinned := regexp.MustCompile(`^(actions/[a-z-]+@[0-9a-f]{40}|sequester/sequester/contrib/github(/post)?@COMMIT|)$`)
	check := func(steps []actionStep) {
		for _, step := range steps {
			if strings.Contains(step.Run, "${{") || !pinned.MatchString(step.Uses) || strings.Contains(step.Uses, "checkout") {
				t.Errorf("an expression in a script, an action that is not pinned, or a checkout: %+v", step)
			}
		}
	}
	for _, name := range []string{"github/action.yml", "github/post/action.yml"} {
		var action compositeAction
		f.decode(name, &action)
		check(action.Runs.Steps)
	}
	mayHold := map[string]string{"SEQUESTER_TOKEN": "review", "ANTHROPIC_API_KEY": "review", "SEQUESTER_APP_KEY": "post"}
	for _, name := range []string{"sequester.yml", "sequester-queue.yml", "sequester-advisory.yml"} {
		var workflow githubWorkflow
		if f.decode("github/workflows/"+name, &workflow); workflow.Permissions == nil || len(workflow.Permissions) > 0 {
			t.Errorf("%s does not start from no permissions", name)
		}
		for id, job := range workflow.Jobs {
			check(job.Steps)
			for scope, level := range job.Permissions {
				if (level == "write") != (id == "post") || id == "post" && scope == "contents" {
					t.Errorf("%s: %s may %s %s", name, id, level, scope)
				}
			}
			for _, secret := range regexp.MustCompile(`secrets\.(\w+)`).FindAllStringSubmatch(fmt.Sprint(job), -1) {
				if mayHold[secret[1]] != id {
					t.Errorf("%s: %s holds %s", name, id, secret[1])
				}
			}
		}
	}
}
