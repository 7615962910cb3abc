//go:build interop

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

// withCITools returns a shell whose PATH has what .ci/ci-tools installs.
func withCITools(f *gitForge) func(pass bool, dir, script string) string {
	tools := os.Getenv("SEQUESTER_TEST_CI_TOOLS")
	if tools == "" {
		f.Fatal("SEQUESTER_TEST_CI_TOOLS is not set; run make test-ci-examples")
	}
	env := map[string]string{"PATH": tools + "/bin:" + os.Getenv("PATH"), "TOOLS": tools, "CONTRIB": f.contrib}
	return func(pass bool, dir, script string) string {
		f.Helper()
		log, passed := f.shell(dir, script, env)
		if passed != pass {
			f.Errorf("%s: passed is %v\n%s", script, passed, log)
		}
		return log
	}
}

func TestToolsAcceptTheExamples(t *testing.T) {
	f := newGitForge(t)
	sh := withCITools(f)
	// As local actions, ours are read too, and the workflows are held to their inputs.
	sh(true, f.repo.Dir, `cp -R "$CONTRIB" contrib; mkdir .github; cp -R contrib/github/workflows .github
		sed -i -E 's|sequester/sequester/(.*)@COMMIT|./\1|' .github/workflows/*`)
	sh(true, f.repo.Dir, `actionlint`)
	sh(true, f.repo.Dir, `shellcheck --external-sources contrib/lib/* contrib/github/scripts/* contrib/gitlab/{review,post} contrib/hooks/*`)
	sh(true, f.repo.Dir, `check-jsonschema --builtin-schema github-actions contrib/github/{,post/}action.yml`)
	sh(true, f.repo.Dir, `check-jsonschema --builtin-schema gitlab-ci contrib/gitlab/gitlab-ci.yml`)

	spoiled := sh(false, f.repo.Dir, `sed -i 's/ policy:/ polcy:/; s/run: "true"/run: rm $1/' .github/workflows/*; actionlint`)
	f.wantIn(spoiled, `"polcy" is not defined`, "SC2086")
}

func TestToolsReadTheSARIF(t *testing.T) {
	f := newGitForge(t)
	sh := withCITools(f)
	const validate = `check-jsonschema --schemafile "$TOOLS/sarif-2.1.0.json" `
	reports := f.TempDir()
	reviewed := func(name string, code int, args ...string) string {
		t.Helper()
		out := filepath.Join(reports, name)
		f.run(code, append([]string{"review", "--out", out}, args...)...)
		return sh(true, f.repo.Dir, fmt.Sprintf(`reviewdog -f=sarif -reporter=rdjsonl -diff='git diff main work' -filter-mode=file <%q |
			jq -r '"\(.location.path):\(.location.range.start.line): \(.severity) \(.message)"'`, out+"/report.sarif"))
	}

	if shown := reviewed("checked", 0) + reviewed("approve", 0, "--host", "builtin"); shown != "" {
		t.Errorf("clean reviews show\n%s", shown)
	}
	f.model(func(provider.Request) provider.Reply { return provider.Reply{Status: 400, Text: "no"} })
	f.wantIn(reviewed("incomplete", 3, "--host", "builtin", "--again"), "provider_fault")

	f.commit("docs/naïve #1.py", "x = 1\n")
	odd := `{"path":"docs/naïve #1.py","line":1,"quote":"x = 1","severity":"minor","message":"an odd name"}`
	f.model(submits(submission("reject", finding("blocker", 2, "return a - b"), finding("note", 99, "not there"), odd)))
	shown := reviewed("reject", 1, "--host", "builtin")
	f.wantIn(shown, "add.py:2: ERROR it subtracts", "docs/naïve #1.py:1: INFO an odd name", "add.py:1: ERROR reject, does not authorize")
	if lines := strings.Count(shown, "\n"); lines != 4 {
		t.Errorf("want the verdict and three findings, got\n%s", shown)
	}

	sh(true, reports, validate+"{checked,approve,incomplete,reject}/report.sarif")
	f.wantIn(sh(false, reports, `jq '.runs[0].results[0].level = "fatal"' reject/report.sarif >spoiled.json; `+validate+"spoiled.json"), "'fatal' is not one of")
}

func TestToolsBuildTheActionsProgram(t *testing.T) {
	f := newGitForge(t)
	env := map[string]string{"RUNNER_TEMP": f.TempDir(), "GITHUB_PATH": f.TempDir() + "/path", "CONTRIB": f.contrib, "GOPROXY": "off"}
	env["GOCACHE"], env["GOMODCACHE"] = goEnv(f, "GOCACHE"), goEnv(f, "GOMODCACHE")
	if log, passed := f.shell(f.repo.Dir, `"$CONTRIB/github/scripts/build"; "$(cat "$GITHUB_PATH")/sequester" review`, env); !passed {
		t.Error(log)
	}
}

func goEnv(f *gitForge, name string) string {
	value, err := exec.Command("go", "env", name).Output()
	f.must(err)
	return strings.TrimSpace(string(value))
}
