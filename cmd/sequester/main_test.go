package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/orchestrator"
)

const madeUpKey = "made-up-provider-credential-for-tests"

var apis = []string{provider.Messages, provider.Responses, provider.Chat}

func TestMain(m *testing.M) {
	orchestrator.ServeSandbox()
	testscript.Main(m, map[string]func(){"sequester": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "HOME="+env.WorkDir, "SEQUESTER_HOME="+filepath.Join(env.WorkDir, "state"),
				"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com",
				"GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARGS... runs sequester and demands that exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "exit status 0"
				if err := ts.Exec("sequester", args[1:]...); err != nil {
					got = err.Error()
				}
				if got != "exit status "+args[0] {
					ts.Fatalf("%s, want %s", got, args[0])
				}
			},
			// keep NAME puts the last command's output in a variable.
			"keep": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
			},
		},
	})
}

// world is an operator with a repository whose branch "work" has one small
// change, and a scripted provider.
type world struct {
	*testing.T
	repo     *gitrepo.Repo
	state    string
	env      []string
	provider *provider.Server
	spoiled  bool // the ledger was damaged on purpose, and is not audited at the end

	mu     sync.Mutex
	script func(provider.Request) provider.Reply
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	holdUsualPort()
	w := &world{T: t, repo: gitrepo.New(t), state: t.TempDir(), script: approves}
	t.Cleanup(w.auditAtEnd)
	w.startProvider()
	w.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "SEQUESTER_HOME=" + w.state,
		"ANTHROPIC_API_KEY=" + madeUpKey, "ANTHROPIC_BASE_URL=" + w.provider.BaseURL(provider.Messages),
		"OPENAI_API_KEY=" + madeUpKey, "OPENAI_BASE_URL=" + w.provider.BaseURL(provider.Chat),
	}
	w.commit("add.py", "def add(a, b):\n    return a + b\n")
	w.repo.Git("checkout", "-q", "-b", "work")
	w.commit("add.py", "def add(a, b):\n    return a - b\n")
	return w
}

func (w *world) startProvider() {
	w.provider = provider.Start(w.T, func(r provider.Request) provider.Reply {
		w.mu.Lock()
		script := w.script
		w.mu.Unlock()
		return script(r)
	})
}

func (w *world) commit(path, content string) {
	w.repo.Write(path, content)
	w.repo.Commit("change " + path)
}

func (w *world) model(script func(provider.Request) provider.Reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.script = script
}

func (w *world) configure(yaml string) {
	w.Helper()
	w.must(os.WriteFile(filepath.Join(w.state, "config.yaml"), []byte(yaml), 0o600))
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) read(path ...string) string {
	w.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	w.must(err)
	return string(data)
}

// output is what a process has printed so far.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

type process struct {
	*exec.Cmd
	w              *world
	stdout, stderr output
}

func (w *world) start(args ...string) *process {
	w.Helper()
	p := &process{Cmd: exec.CommandContext(w.Context(), "sequester", args...), w: w}
	p.Dir, p.Env, p.Stdout, p.Stderr = w.repo.Dir, w.env, &p.stdout, &p.stderr
	w.must(p.Start())
	return p
}

// exits waits for the process, demands the exit code and returns its output.
func (p *process) exits(code int) string {
	p.w.Helper()
	_ = p.Wait()
	if got := p.ProcessState.ExitCode(); got != code {
		p.w.Fatalf("%v exited %d, want %d\n%s%s", p.Args, got, code, p.stdout.String(), p.stderr.String())
	}
	return p.stdout.String()
}

func (w *world) run(code int, args ...string) string {
	w.Helper()
	return w.start(args...).exits(code)
}

// outcome is what `review --json` prints.
type outcome struct {
	Job, Verdict, Commit, Base, Key, Receipt, Evidence, Summary string
	Authorizes, Stored                                          bool
	Attempt, Round                                              int
	Reasons, Hints, Notes                                       []string
	Findings                                                    []struct {
		Path, Severity, Message, Rule string
		Line                          int
		Anchored                      bool
	}
	Probes []struct{ Name, Outcome string }
}

func (w *world) startReview(args ...string) *process {
	w.Helper()
	return w.start(append([]string{"review", "--json", "--host", "builtin"}, args...)...)
}

// concludes demands an exit code, a verdict and exactly these reason codes.
func (p *process) concludes(code int, verdict string, reasons ...string) outcome {
	p.w.Helper()
	printed := p.exits(code)
	var o outcome
	p.w.must(json.Unmarshal([]byte(printed), &o))
	var codes []string
	for _, reason := range o.Reasons {
		code, _, _ := strings.Cut(reason, ":")
		codes = append(codes, code)
	}
	if o.Verdict != verdict || !slices.Equal(codes, reasons) || o.Authorizes != (len(reasons) == 0) {
		p.w.Fatalf("want %s for %v, got\n%s", verdict, reasons, printed)
	}
	p.w.run(0, "verify", o.Receipt, "--key", o.Key, "--evidence", o.Evidence)
	return o
}

func (w *world) authorizes(args ...string) outcome {
	w.Helper()
	return w.startReview(args...).concludes(0, "approve")
}

func (w *world) wantIn(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("%q is missing from\n%s", part, text)
		}
	}
}

func (w *world) wantAttempt(o outcome, attempt, round int) {
	w.Helper()
	if o.Attempt != attempt || o.Round != round {
		w.Errorf("attempt %d in round %d, want %d in %d", o.Attempt, o.Round, attempt, round)
	}
}

func (w *world) wantRequests(n int) {
	w.Helper()
	if got := len(w.provider.Requests()); got != n {
		w.Errorf("the provider got %d requests, want %d", got, n)
	}
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}

func calls(name, input string) provider.Reply {
	return provider.Reply{Calls: []provider.Call{{Name: name, Input: input}}}
}

func submission(verdict string, findings ...string) string {
	return fmt.Sprintf(`{"verdict":%q,"summary":"scripted","findings":[%s]}`, verdict, strings.Join(findings, ","))
}

func finding(severity string, line int, quote string) string {
	return fmt.Sprintf(`{"path":"add.py","line":%d,"quote":%q,"severity":%q,"message":"it subtracts"}`, line, quote, severity)
}

// submits is a model that reads every page and then submits.
func submits(input string) func(provider.Request) provider.Reply {
	return func(r provider.Request) provider.Reply {
		_, rest, paged := strings.Cut(strings.Join(r.Texts, "\n"), "The diff has ")
		if !paged || r.Turn > 0 {
			return calls("submit_review", input)
		}
		pages, _ := strconv.Atoi(strings.Fields(rest)[0])
		var reply provider.Reply
		for page := range pages {
			reply.Calls = append(reply.Calls, provider.Call{Name: "read_diff", Input: fmt.Sprintf(`{"page":%d}`, page+1)})
		}
		return reply
	}
}

var approves = submits(submission("approve"))

func manyLines(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "row %06d of a long and entirely harmless table of <words> & \"quotes\"\n", i)
	}
	return b.String()
}
