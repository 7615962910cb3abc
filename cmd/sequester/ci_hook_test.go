package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
)

func TestPrePushHook(t *testing.T) {
	f := &gitForge{world: newWorld(t)}
	f.configure("host: builtin\n")
	f.model(rejectsChangeTo("bad.py"))
	remote := gitrepo.New(t, "--bare")
	f.repo.Git("remote", "add", "origin", remote.Dir)
	hooks, err := filepath.Abs("../../contrib/hooks")
	f.must(err)

	// push demands the number of new reviews, and the names that the remote has afterwards.
	reviews := 0
	push := func(more int, names string, refspecs ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "core.hooksPath=" + hooks, "push", "origin"}, refspecs...)...)
		cmd.Dir, cmd.Env = f.repo.Dir, f.env
		printed, _ := cmd.CombinedOutput()
		reviews += more
		got := strings.Join(strings.Fields(remote.Git("for-each-ref", "--format=%(refname:lstrip=2)")), " ")
		if got != names || len(f.provider.Requests()) != reviews {
			t.Fatalf("after %v the remote has %q, and there were %d reviews; want %q and %d\n%s", refspecs, got, len(f.provider.Requests()), names, reviews, printed)
		}
		return string(printed)
	}

	f.branch("main", "main", "second.py")
	push(2, "main", "main") // to an empty remote: the first commit, and the rest
	push(1, "main work", "work")
	push(0, "main same work", "main:same")
	push(0, "main work", ":same")

	// One refusal stops them all, though it is below the tip and neither first nor last.
	f.branch("a", "main", "a.py")
	f.branch("bad", "main", "bad.py", "cover.py")
	f.branch("z", "main", "z.py")
	f.wantIn(push(3, "main work", "a", "bad", "z", ":work"), "pre-push: bad did not pass")
	push(0, "a main z", "a", "z", ":work")

	f.repo.Git("tag", "-a", "-m", "v1", "v1", "bad")
	f.repo.Git("notes", "add", "-m", "note", "a")
	push(0, "a main z", "v1")
	push(0, "a main z commits", "refs/notes/commits")

	push(0, "a main z commits", "bad:main")
	if remote.Git("rev-parse", "main") != f.id("main") {
		t.Error("the rejected change reached main")
	}
	push(0, "a main z commits", "a:main")
	if remote.Git("rev-parse", "main") != f.id("a") {
		t.Error("the approved change did not reach main")
	}
}
