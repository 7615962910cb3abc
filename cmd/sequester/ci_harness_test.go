package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"
)

const (
	forgeReadToken  = "made-up-token-that-reads"
	forgeWriteToken = "made-up-token-that-posts"
)

// gitForge stands in for GitHub and GitLab. It serves a world's repository as acme/app
// to one token, and takes statuses and comments from another.
type gitForge struct {
	*world
	url, contrib string
	daemon       *daemonProcess
	// settings are the CI's variables and secrets.
	settings map[string]string

	lock   sync.Mutex
	posted []forgePost
}

type forgePost struct{ Path, State, Context, Body string }

func newGitForge(t *testing.T) *gitForge {
	f := &gitForge{world: newWorld(t), settings: map[string]string{}}
	git, err := exec.LookPath("git")
	f.must(err)
	f.contrib, err = filepath.Abs("../../contrib")
	f.must(err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + f.repo.Dir, "GIT_HTTP_EXPORT_ALL=1"}}

	mux := http.NewServeMux()
	mux.HandleFunc("/acme/{repository}/{path...}", func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token != forgeReadToken {
			http.NotFound(w, r)
			return
		}
		r.URL.Path = "/.git/" + r.PathValue("path")
		backend.ServeHTTP(w, r)
	})
	mux.HandleFunc("POST /api/{path...}", func(w http.ResponseWriter, r *http.Request) {
		post := forgePost{Path: r.PathValue("path")}
		switch {
		case r.Header.Get("Authorization") != "Bearer "+forgeWriteToken && r.Header.Get("Private-Token") != forgeWriteToken:
			w.WriteHeader(http.StatusForbidden)
		case json.NewDecoder(r.Body).Decode(&post) != nil, len(post.Body) > 65536:
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			f.lock.Lock()
			defer f.lock.Unlock()
			f.posted = append(f.posted, post)
			w.WriteHeader(http.StatusCreated)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

// newGatedForge adds a daemon, and the settings that docs/ci.md asks for.
func newGatedForge(t *testing.T) *gitForge {
	f := newGitForge(t)
	f.configure("host: builtin\n")
	f.settings["SEQUESTER_KEY"] = f.run(0, "ledger", "key")
	f.settings["SEQUESTER_POLICY"] = f.run(0, "policy", "digest")
	f.daemon = f.serveTLS("")
	f.settings["SEQUESTER_DAEMON"], f.settings["SEQUESTER_CA_PEM"] = f.daemon.url, f.read(f.daemon.caFile)
	f.settings["SEQUESTER_TOKEN"] = f.daemon.token("ci", "operator", strings.TrimPrefix(f.url, "http://")+"/acme/app")
	return f
}

func (f *gitForge) takePosts() []forgePost {
	f.lock.Lock()
	defer f.lock.Unlock()
	posted := f.posted
	f.posted = nil
	return posted
}

func (f *gitForge) id(revision string) string { return f.repo.Git("rev-parse", revision) }

// branch makes a branch off another with one commit for each file.
func (f *gitForge) branch(name, from string, files ...string) {
	f.repo.Git("checkout", "-q", "-B", name, from)
	for _, file := range files {
		f.commit(file, "# "+file+"\n")
	}
}

// shell runs a job's step in a cleared environment.
func (f *gitForge) shell(dir, script string, env map[string]string) (log string, passed bool) {
	f.Helper()
	cmd := exec.CommandContext(f.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	printed, err := cmd.CombinedOutput()
	f.wantNoCredential("the log", string(printed))
	return string(printed), err == nil
}

func (f *gitForge) wantNoCredential(where, text string) {
	f.Helper()
	for _, credential := range []string{forgeReadToken, forgeWriteToken, madeUpKey, "sqtr_"} {
		if strings.Contains(text, credential) {
			f.Errorf("%s holds %s", where, credential)
		}
	}
}

// carry copies an artifact from one job to another.
func (f *gitForge) carry(from, to string) {
	f.Helper()
	f.must(os.CopyFS(to, os.DirFS(from)))
	files, err := fs.Glob(os.DirFS(to), "*")
	f.must(err)
	for _, name := range files {
		f.wantNoCredential(name, f.read(to, name))
	}
}

func (f *gitForge) decode(name string, v any) {
	f.Helper()
	f.must(yaml.Unmarshal([]byte(f.read(f.contrib, name)), v))
}

// githubEvent is an event's name and payload, of which the repository is filled in.
type githubEvent struct{ name, payload string }

func (f *gitForge) pullRequest(number int, head, target string) githubEvent {
	return githubEvent{"pull_request_target", fmt.Sprintf(
		`"action":"synchronize","pull_request":{"number":%d,"title":"$(exit 9)","head":{"sha":%q,"ref":"$(exit 9)"},"base":{"ref":%q}}`, number, f.id(head), target)}
}

func (f *gitForge) pushed(before string) githubEvent {
	return githubEvent{"push", fmt.Sprintf(`"before":%q,"after":%q`, before, f.id("main"))}
}

func (f *gitForge) queueRun(branch string) githubEvent {
	return githubEvent{"workflow_run", fmt.Sprintf(
		`"workflow_run":{"event":"merge_group","head_branch":%q,"head_sha":%q,"head_repository":{"full_name":"acme/app"}}`, branch, f.id(branch))}
}

type actionStep struct {
	If, Uses, Run string
	With, Env     map[string]string
}

type githubWorkflow struct {
	Permissions map[string]string
	Jobs        map[string]struct {
		Permissions map[string]string
		Steps       []actionStep
	}
}

type compositeAction struct {
	Inputs map[string]struct{ Default string }
	Runs   struct{ Steps []actionStep }
}

// workflowRun is one run of an example workflow. It follows the real YAML from the
// settings to the scripts, and plays the part of GitHub's own actions.
type workflowRun struct {
	*gitForge
	workflow githubWorkflow
	event    githubEvent
	// env is the runner's own, and context what expressions can name.
	env, context map[string]string

	passed        bool // the job that reviews
	log, artifact string
	outputs       map[string]string
	posts         []forgePost
}

func (f *gitForge) newRun(workflow string, event githubEvent) *workflowRun {
	r := &workflowRun{gitForge: f, event: event, env: map[string]string{}, outputs: map[string]string{}, context: map[string]string{}}
	f.decode("github/workflows/"+workflow, &r.workflow)
	for name, value := range f.settings {
		r.context["vars."+name], r.context["secrets."+name] = value, value
	}
	return r
}

// gate runs both jobs of the gate's workflow.
func (f *gitForge) gate(event githubEvent) *workflowRun {
	f.Helper()
	return f.newRun("sequester.yml", event).both()
}

func (r *workflowRun) both() *workflowRun {
	r.Helper()
	r.context["github.token"] = forgeReadToken
	if r.passed = r.job("review"); r.passed {
		return r.post("success")
	}
	return r.post("failure")
}

func (r *workflowRun) post(result string) *workflowRun {
	r.Helper()
	r.context["needs.review.result"], r.context["github.token"], r.context["steps.app.outputs.token"] = result, forgeWriteToken, forgeWriteToken
	r.job("post")
	r.posts = r.takePosts()
	return r
}

var (
	actionExpression = regexp.MustCompile(`\$\{\{ (\S+) \}\}`)
	inputCondition   = regexp.MustCompile(`^(inputs\.\S+) ([!=])= '(.*)'$`)
)

func (r *workflowRun) expand(text string) string {
	return actionExpression.ReplaceAllStringFunc(text, func(found string) string { return r.context[strings.Trim(found, "${ }")] })
}

func (r *workflowRun) job(name string) (passed bool) {
	r.Helper()
	steps := r.workflow.Jobs[name].Steps
	ours := steps[len(steps)-1]
	_, folder, _ := strings.Cut(strings.TrimSuffix(ours.Uses, "@COMMIT"), "/contrib/")
	var action compositeAction
	r.decode(folder+"/action.yml", &action)
	for input, declared := range action.Inputs {
		value, given := ours.With[input]
		if !given {
			value = declared.Default
		}
		r.context["inputs."+input] = r.expand(value)
	}
	temp, workspace := r.TempDir(), r.TempDir()
	r.context["inputs.build"], r.context["runner.temp"] = "false", temp
	env := map[string]string{
		"GITHUB_EVENT_NAME": r.event.name, "GITHUB_EVENT_PATH": temp + "/event.json", "GITHUB_REF": "refs/heads/main", "GITHUB_SHA": r.id("main"),
		"GITHUB_SERVER_URL": r.url, "GITHUB_API_URL": r.url + "/api", "GITHUB_REPOSITORY": "acme/app", "GITHUB_RUN_ID": "7",
		"GITHUB_ACTION_PATH": filepath.Join(r.contrib, folder), "GITHUB_OUTPUT": temp + "/output", "GITHUB_PATH": temp + "/path",
		"RUNNER_TEMP": temp, "PATH": r.standIns(map[string]string{"sysctl": "echo 0"}),
	}
	maps.Copy(env, r.env)
	r.must(os.WriteFile(env["GITHUB_EVENT_PATH"], []byte(`{"repository":{"default_branch":"main"},`+r.event.payload+"}"), 0o600))

	passed = true
	for _, step := range action.Runs.Steps {
		switch condition := inputCondition.FindStringSubmatch(step.If); {
		case condition != nil && (r.context[condition[1]] == condition[3]) != (condition[2] == "="):
		case strings.HasPrefix(step.Uses, "actions/upload-artifact@"):
			r.artifact = r.expand(step.With["path"])
		case strings.HasPrefix(step.Uses, "actions/download-artifact@") && r.artifact != "":
			r.carry(r.artifact, r.expand(step.With["path"]))
		case step.Run != "" && passed:
			passed = r.step(workspace, step, ours.Env, env)
		}
	}
	if left, _ := os.ReadDir(workspace); len(left) > 0 {
		r.Errorf("the job %s put %v in its workspace", name, left)
	}
	return passed
}

func (r *workflowRun) step(workspace string, step actionStep, inherited, job map[string]string) bool {
	r.Helper()
	env := maps.Clone(job)
	for _, declared := range []map[string]string{inherited, step.Env} {
		for name, value := range declared {
			env[name] = r.expand(value)
		}
	}
	log, passed := r.shell(workspace, step.Run, env)
	r.log += log

	outputs, _ := os.ReadFile(job["GITHUB_OUTPUT"]) // A step need not write either.
	for line := range strings.Lines(string(outputs)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		r.outputs[name], r.context["steps.review.outputs."+name] = value, value
	}
	added, _ := os.ReadFile(job["GITHUB_PATH"])
	job["PATH"] = strings.ReplaceAll(string(added), "\n", ":") + job["PATH"]
	return passed
}

// standIns returns a PATH that begins with these shell scripts.
func (f *gitForge) standIns(scripts map[string]string) string {
	dir := f.TempDir()
	for name, script := range scripts {
		// A file that this process has had open for writing may be busy in a forked child.
		cmd := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, filepath.Join(dir, name))
		cmd.Stdin = strings.NewReader("#!/bin/sh\n" + script + "\n")
		f.must(cmd.Run())
	}
	return dir + ":" + os.Getenv("PATH")
}

// wantStatus demands one status, on this commit, and that the log has these parts.
func (r *workflowRun) wantStatus(commit, state string, parts ...string) *workflowRun {
	r.Helper()
	want := forgePost{Path: "repos/acme/app/statuses/" + r.id(commit), State: state, Context: "sequester/gate/main"}
	if len(r.posts) == 0 || r.posts[0] != want || len(r.posts) > 1 && r.posts[1].State != "" {
		r.Fatalf("want %+v, got %+v\n%s", want, r.posts, r.log)
	}
	r.wantIn(r.log, parts...)
	return r
}

// comment returns the last post, which must be a comment on this pull request.
func (r *workflowRun) comment(number int) string {
	r.Helper()
	if len(r.posts) == 0 || r.posts[len(r.posts)-1].Path != fmt.Sprintf("repos/acme/app/issues/%d/comments", number) {
		r.Fatalf("no comment on %d in %+v\n%s", number, r.posts, r.log)
	}
	return r.posts[len(r.posts)-1].Body
}
