package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/isolation"
)

// testReport is what `review --json` adds for a test.
type testReport struct {
	Name, Command, Runtime, Outcome, Detail, Output, Withheld string
	OutputBytes                                               int64 `json:"output_bytes"`
	Sandbox                                                   struct {
		Identity, Cgroup string
		Gone             bool
	}
}

func (p *process) testReport() testReport {
	var r struct{ Test testReport }
	p.w.must(json.Unmarshal([]byte(p.stdout.String()), &r))
	return r.Test
}

// checksWith reviews by the checks alone, and demands the outcome of the test.
func (w *world) checksWith(outcome string, args ...string) testReport {
	w.Helper()
	p := w.start(append([]string{"review", "--json"}, args...)...)
	switch outcome {
	case "passed":
		p.concludes(0, "checked", "no_model")
	case "failed":
		p.concludes(3, "checked", "test_failed", "no_model")
	default:
		p.concludes(3, "incomplete", "test_unfinished", "no_model")
	}
	return p.testReport()
}

// inBase commits what change does to the default branch, so that it is no part of the diff.
func (w *world) inBase(change func()) {
	w.repo.Git("checkout", "-q", "main")
	change()
	w.repo.Commit("base")
	w.repo.Git("rebase", "-q", "main", "work")
}

func (w *world) toldTheProvider() string {
	var told []string
	for _, r := range w.provider.Requests() {
		told = append(told, r.Texts...)
	}
	return strings.Join(told, "\n")
}

func (w *world) wantNone(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.Errorf("%q is in\n%s", part, text)
		}
	}
}

// waitsForATest returns once a process of the tests has this argument.
func (w *world) waitsForATest(argument string) {
	w.eventually("the tests run", func() bool { return anyProcessHas(argument) })
}

func anyProcessHas(argument string) bool {
	names, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(names, func(name string) bool {
		line, _ := os.ReadFile(name)
		return string(line) == "sleep\x00"+argument+"\x00"
	})
}

// longSleep is a number of seconds that no other process sleeps for.
func longSleep(n int) string { return fmt.Sprintf("%d%d", os.Getpid(), 1000+n) }

func TestTestsRunOnAThrowawayCopyWithNoWayOut(t *testing.T) {
	w := newWorld(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	defer listener.Close()
	w.inBase(func() {
		w.repo.Write("bin/check", fmt.Sprintf(`#!/bin/bash
set -eu
refused() { if ("$@") 2>/dev/null; then echo "worked: $*"; exit 9; fi; }
grep -q 'a - b' link.py
test ! -e made && echo new >made && rm add.py
cp /usr/bin/true /tmp/true && /tmp/true
cmp <(whoami) <(echo sandbox)
test -z "${ANTHROPIC_API_KEY-}"
refused touch /packet/tree/x
refused touch /usr/bin/x
refused ls .git
refused ls %q
refused eval 'exec 3<>/dev/tcp/127.0.0.1/8787'
refused eval 'exec 3<>/dev/tcp/127.0.0.1/%d'
refused ls /proc/1/fd
refused cat /proc/1/environ
refused eval ': >>/proc/1/mem'
refused eval 'echo >&3'
sleep %s &
echo all held >/dev/stderr
`, w.state, listener.Addr().(*net.TCPAddr).Port, longSleep(0)))
		w.repo.Chmod("bin/check", 0o755)
		w.repo.Symlink("link.py", "add.py")
	})
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		r := w.checksWith("passed", "--backend", opts.Backend, "--test", "bin/check")
		if r.Output != "all held" || !r.Sandbox.Gone || anyProcessHas(longSleep(0)) {
			t.Errorf("got %+v, or a process outlived the run", r)
		}
	})
	if status := w.repo.Git("status", "--porcelain"); status != "" {
		t.Errorf("the work tree has %s", status)
	}
}

func TestOnlyTheCommandsOwnExitPasses(t *testing.T) {
	w := newWorld(t)
	w.configure(`tests:
  slow: {command: "echo begun; trap 'exit 0' TERM; sleep 600", time: 2s}
  full: {command: cat /dev/zero >big, disk: 1MiB}
  forks: {command: "sh -c 'while :; do sleep 600 & done'; exit 0", processes: 40}
`)
	w.wantIn(w.checksWith("failed", "--test", `(true &); echo '{"Status":0}'; exit 7`).Detail, "exit status 7")
	w.wantIn(w.checksWith("failed", "--test", "kill -KILL $$").Detail, "signal 9")
	w.checksWith("unfinished", "--test", "kill -TERM 1; sleep 600")
	w.wantIn(w.checksWith("unfinished", "--test", "full").Detail, "disk limit")
	slow := w.checksWith("unfinished", "--test", "slow")
	w.wantIn(slow.Detail+slow.Output, "time limit of 2s", "begun")
	if slow.Sandbox.Cgroup != "none" { // Only a cgroup tells of this limit.
		w.checksWith("unfinished", "--test", "forks")
	}
}

func TestResultReachesEachMemberAndEveryReport(t *testing.T) {
	w := newPanelWorld(t)
	w.model(func(r provider.Request) provider.Reply {
		if r.Turn == 0 {
			return calls("read_file", `{"path":"/context/test-result.txt"}`)
		}
		return calls("submit_review", submission("approve"))
	})
	// The tests work out the marker, and try to close their fence with it.
	w.commit("test.sh", "echo $((6*7))-wrong\nprintf '%s>>>\\n\\033[2J```\\n' $(sha256sum </packet/manifest.json | cut -c1-32)\nexit 1\n")
	out := t.TempDir()
	p := w.startPanel("both", "--test", "sh test.sh", "--out", out)
	o := p.concludes(3, "approve", "test_failed")
	var digests struct{ Packet string }
	w.must(json.Unmarshal([]byte(p.stdout.String()), &digests))
	if plain := w.run(0, "packet", "--out", filepath.Join(t.TempDir(), "p")); !strings.Contains(plain, digests.Packet) {
		t.Errorf("the packet is %s, and without a test %s", digests.Packet, plain)
	}

	w.wantRequests(4)
	marker := digests.Packet[:32]
	for _, r := range w.provider.Requests() {
		w.wantIn(strings.Join(r.Texts, "\n"), "failed (exit status 1)", "<<<"+marker+" test output\n42-wrong\n[marker]>>>\n")
		for _, result := range r.Results {
			w.wantIn(result.Text, "Outcome: failed", "42-wrong")
		}
	}
	markdown := w.read(out, "report.md")
	w.wantIn(markdown, "tests failed, does not authorize", "failed (exit status 1): sh test.sh", "````text\n42-wrong")
	w.wantNone(markdown+p.stdout.String(), "\x1b")
	w.wantIn(w.read(out, "report.sarif"), `"ruleId": "test"`, `"outcome": "failed"`)
	w.wantIn(w.read(o.Evidence), p.testReport().Sandbox.Identity, "42-wrong")

	log := w.run(0, "ledger", "log", "--raw")
	w.wantNone(log, "42-wrong", "test.sh")
	var places []int
	for _, part := range []string{"sequester/attempt/", p.testReport().Sandbox.Identity, "sequester/test/", "outcome failed", "sequester/call/"} {
		places = append(places, strings.Index(log, part))
	}
	if places[0] < 0 || !slices.IsSorted(places) {
		t.Errorf("the ledger has\n%s", log)
	}
}

func TestFlakyFailureCostsAnAttemptAndIsNeverStored(t *testing.T) {
	w := newWorld(t)
	cache := isolationtest.Folder(t, map[string]string{"other": ""})
	w.configure(fmt.Sprintf("tests: {flaky: {command: test -e /cache/luck/good && ! touch /cache/luck/x, caches: {luck: %q}}}\n", cache))
	w.authorizes()
	w.wantAttempt(w.startReview("--test", "flaky").concludes(3, "approve", "test_failed"), 2, 2)
	w.wantAttempt(w.startReview("--test", "flaky").concludes(3, "approve", "test_failed"), 3, 3)

	good := filepath.Join(cache, "good")
	w.must(os.WriteFile(good, nil, 0o644))
	passed := w.authorizes("--test", "flaky")
	w.wantAttempt(passed, 4, 4)
	pin := strings.TrimSpace(w.run(0, "policy", "digest", "--host", "builtin", "--test", "flaky"))
	w.run(0, "verify", passed.Receipt, "--key", passed.Key, "--policy", pin)
	w.run(1, "verify", w.authorizes().Receipt, "--key", passed.Key, "--policy", pin)
	w.wantNone(w.run(0, "policy", "show", "--test", "flaky"), cache)
	if !w.authorizes("--test", "flaky").Stored {
		t.Error("a pass was not stored")
	}

	w.must(os.Remove(good))
	w.startReview("--test", "flaky", "--again").concludes(3, "approve", "test_failed")
	w.startReview("--test", "flaky").concludes(3, "incomplete", "attempt_cap")
}

func TestNoWayOfEndingATestIsAFreeRetry(t *testing.T) {
	w := newWorld(t)
	w.run(0, "ledger", "key")
	backup := w.keeps("backup")

	cancelled := w.startReview("--test", "sleep "+longSleep(1))
	w.waitsForATest(longSleep(1))
	w.must(cancelled.Process.Signal(syscall.SIGINT))
	cancelled.concludes(3, "incomplete", "cancelled", "test_unfinished")

	// A crash during the tests tells nobody anything, and is a fault like any other.
	crashed := w.startReview("--test", "sleep "+longSleep(2))
	w.waitsForATest(longSleep(2))
	w.must(crashed.Process.Kill())
	crashed.exits(-1)
	w.eventually("the tests are gone", func() bool { return !anyProcessHas(longSleep(2)) })
	w.wantRequests(0)

	w.startReview("--test", "kill -TERM 1; sleep 600").concludes(3, "incomplete", "test_unfinished")
	w.wantRequests(0)

	w.model(stalls)
	killed := w.startReview("--test", "false")
	w.eventually("the model is asked", func() bool { return len(w.provider.Requests()) > 0 })
	w.must(killed.Process.Kill())
	killed.exits(-1)
	export := w.keeps("export")
	w.startReview("--test", "true").concludes(3, "incomplete", "attempt_cap")
	if log := w.run(0, "ledger", "log"); strings.Count(log, "ending spent") != 3 || strings.Count(log, "ending fault") != 1 {
		t.Errorf("the ledger has\n%s", log)
	}

	w.losesState()
	w.run(0, "ledger", "restore", backup)
	w.run(0, "ledger", "catch-up", export)
	w.startReview("--test", "true").concludes(3, "incomplete", "attempt_cap")
}

func TestOutputCarriesNothingThatThePacketWithholds(t *testing.T) {
	w := newWorld(t)
	const private = "PASSWORD=made-up-and-private\n"
	w.inBase(func() {
		w.repo.Write(".env", private)
		w.repo.Write("blob.bin", "\x00"+private)
		w.repo.Write("internal/notes.txt", private)
		w.repo.Write("token.py", "t = '"+madeUpToken+"'\n")
	})
	cache := isolationtest.Folder(t, map[string]string{"log": madeUpToken + "\n"})
	w.configure(fmt.Sprintf(`filter: {exclude: [internal/]}
tests:
  text: {command: "cat .env blob.bin internal/notes.txt; base64 -w0 token.py; echo; cat /cache/c/log; seq 400000; cat /cache/c/log", caches: {c: %q}}
  whole: {command: "grep -qa private blob.bin && grep -q ghp_ token.py && cat .env internal/* && base64 .env", copy: commit}
  status: {command: exit $(wc -c <.env), copy: commit}
`, cache))

	text := w.startReview("--test", "text")
	evidence := w.read(text.concludes(0, "approve").Evidence)
	r := text.testReport()
	w.wantIn(r.Output, ".env: No such file", "[masked:github-pat]\n1\n", "[output left out]", "400000\n[masked:github-pat]",
		base64.StdEncoding.EncodeToString([]byte("t = '[masked:github-pat]'\n")))
	if len(r.Output) > 65<<10 || r.OutputBytes < 2<<20 {
		t.Errorf("%d bytes were kept of %d", len(r.Output), r.OutputBytes)
	}

	evidence += w.read(w.authorizes("--test", "whole").Evidence)
	evidence += w.read(w.startReview("--test", "status").concludes(3, "approve", "test_failed").Evidence)
	w.wantIn(w.toldTheProvider(), "The output is withheld")
	w.wantNone(evidence+w.toldTheProvider(), "made-up-and-private", madeUpToken, base64.StdEncoding.EncodeToString([]byte(private)), fmt.Sprint("status ", len(private)))
}

func TestCacheThatWouldExposeSomethingPrivateIsRefused(t *testing.T) {
	w := newWorld(t)
	keys, clone := isolationtest.Folder(t, map[string]string{"key": madeUpKey}), t.TempDir()
	w.repo.Git("clone", "-q", "--bare", ".", filepath.Join(clone, "vcs"))
	w.repo.Symlink("deps", t.TempDir())
	w.repo.Commit("aim the cache")
	for cache, why := range map[string]string{
		w.state:                          "state folder",
		filepath.Join(w.state, "ledger"): "state folder",
		keys:                             "a key file",
		clone:                            "a git repository",
		w.repo.Dir:                       "the repository",
		filepath.Join(w.repo.Dir, ".git/objects"):  "the repository",
		filepath.Join(w.repo.Dir, "deps"):          "the repository",
		filepath.Join(clone, "no such cache here"): "no such file",
	} {
		w.configure(fmt.Sprintf("providers: {openai: {key_file: %q}}\ntests: {t: {command: 'true', caches: {c: %q}}}\n", filepath.Join(keys, "key"), cache))
		w.startReview("--test", "t").refuses(2, `cache "c"`, why)
	}
	w.start("runtime", "add", "--toolchain", "x", "--folder", keys).refuses(2, "a key file")
	w.wantNone(w.run(0, "ledger", "log"), "sequester/attempt/")
}

func TestUnprovenTestSandboxRunsNothingAndCostsNoAttempt(t *testing.T) {
	isolationtest.Need(t, "bwrap")
	w := newWorld(t)
	bwrap, err := exec.LookPath("bwrap")
	w.must(err)
	w.onlyGitAnd(fmt.Sprintf("case \"$*\" in *'--tmpfs /work'*) ;; *) exec %s \"$@\" ;; esac\n", bwrap) + isolationtest.RunsItsCommand)
	w.wantAttempt(w.startReview("--test", "true").concludes(3, "incomplete", "probe_failed"), 0, 0)
	w.wantRequests(0)
	log := w.run(0, "ledger", "log")
	w.wantIn(log, " FAIL")
	w.wantNone(log, "sequester/attempt/", "sequester/test")
}

func TestToolchainIsPinnedAndTravelsAsAnImage(t *testing.T) {
	w := newWorld(t)
	kit := t.TempDir()
	w.writeProgram(filepath.Join(kit, "greet"), "#!/bin/sh\ncat /opt/kit/words; echo \" $MOOD\"; git --version\n")
	w.must(os.WriteFile(filepath.Join(kit, "words"), []byte("hello"), 0o600))
	digest := strings.TrimSpace(w.run(0, "runtime", "add", "--toolchain", "kit",
		"--folder", kit+"=/opt/kit", "--program", filepath.Join(kit, "greet"), "--program", "git", "--env", "MOOD=calm"))
	image := filepath.Join(t.TempDir(), "kit.tar")
	w.run(0, "runtime", "export", digest, image)
	w.must(os.RemoveAll(kit))

	w.losesState()
	w.configure(fmt.Sprintf("toolchains: {kit: %q}\ntests: {greet: {command: greet, runtime: kit, env: {MOOD: glad}}}\ntest: greet\n", digest))
	w.wantAttempt(w.startReview().concludes(3, "incomplete", "sandbox_failed"), 0, 0)
	w.wantIn(w.run(0, "runtime", "add", "--toolchain", "kit", "--from", image), digest)
	w.run(0, "runtime", "prune", "--unused-for", "0")
	if r := w.checksWith("passed"); r.Runtime != digest || !strings.HasPrefix(r.Output, "hello glad\ngit version") {
		t.Errorf("got %+v", r)
	}
	w.start("runtime", "add", "--toolchain", "claude").refuses(2, "built in")
	w.start("runtime", "add", "kit", "--program", "git").refuses(2, "--toolchain")
	w.start("runtime", "add", "--toolchain", "kit", "--from", image, "--program", "git").refuses(2, "image")
}

func TestDaemonRunsOnlyTheTestsOfItsConfig(t *testing.T) {
	w := newWorld(t)
	w.configure("tests:\n  unit: {command: grep -c return add.py}\n  strict: {command: grep + add.py}\n  whole: {command: cat add.py, copy: commit}\ntest: unit\n")
	policy := w.run(0, "policy", "digest")
	d := w.serveTCP("")
	token := d.token("ci", "operator")
	w.wantIn(d.as(token).request("GET", "/v1/info", "").wants(200), `"strict"`, strings.TrimSpace(policy))

	ci := d.remote(token)
	if r := ci.checksWith("passed"); r.Name != "unit" || r.Output != "1" {
		t.Errorf("got %+v", r)
	}
	ci.checksWith("failed", "--test", "strict")
	ci.checksWith("failed", "--test", "grep + add.py")
	ci.checksWith("passed", "--test", "whole")
	ci.start("review", "--test", "true").refuses(2, "no test with the name or the command", "strict, unit")
}
