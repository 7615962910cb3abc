package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/isolation/runtimes"
)

// standInAgent takes an agent program's place: it runs its task as a script. ask MODEL and
// post PATH BODY make one call through the door, and print the status.
const standInAgent = `#!/bin/bash
ask() { post /model/anthropic/v1/messages '{"model":"'$1'","max_tokens":100,"messages":[{"role":"user","content":"AUTHORS-CONVERSATION"}]}'; }
post() {
	local status
	exec 3<>/dev/tcp/127.0.0.1/8787
	printf 'POST %s HTTP/1.0\r\nHost: 127.0.0.1:8787\r\nx-api-key: none\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s' "$1" ${#2} "$2" >&3
	read -r _ status _ <&3
	cat <&3 >/dev/null
	echo "$status"
}
eval "$(tail -n +3)"
`

// mends is a task for the stand-in.
const mends = "# Mend add\nsed -i 's/a - b/b + a/' add.py"

// newRunWorld pins the stand-in as claude, and makes that the author, with the model "writer".
func newRunWorld(w *world, extraConfig string) *world {
	w.Helper()
	program := filepath.Join(w.TempDir(), "agent")
	w.must(os.WriteFile(program, []byte(standInAgent), 0o755))
	store, err := runtimes.Open(runtimes.Options{Dir: filepath.Join(w.state, "runtimes")})
	w.must(err)
	agent, err := store.Collect(w.Context(), runtimes.Source{
		Name: "claude", Trees: []runtimes.Item{{From: program, To: "/opt/agent"}}, Entry: []string{"/opt/agent"},
	})
	w.must(err)
	agent.Close()
	w.mergeConfig(fmt.Sprintf("runtimes: {claude: %q}\nrun: {host: claude, model: writer}", agent.Digest))
	w.mergeConfig(extraConfig)
	return w
}

// ran is what `run --json` prints.
type ran struct {
	Run, Outcome, Detail, Words, Base, Content, Branch, Commit, Patch string
	Finished                                                          bool
	Tokens                                                            int
	Notes                                                             []string
	Files                                                             []struct{ Path, Status string }
	Dropped                                                           []struct{ Path string }
	Review                                                            *outcome
}

func (w *world) startRun(args ...string) *process {
	w.Helper()
	return w.start(append([]string{"run", "--json"}, args...)...)
}

// endsAs demands an exit code and an outcome, in the report and in the ledger.
func (p *process) endsAs(code int, want string) (r ran) {
	w := p.w
	w.Helper()
	printed := p.exits(code)
	w.must(json.Unmarshal([]byte(printed), &r))
	if r.Outcome != want || r.Finished != (want == "finished") {
		w.Fatalf("want %s, got\n%s", want, printed)
	}
	w.wantIn(w.run(0, "ledger", "log", "--job", r.Run), "sequester/run/v1", "outcome "+want)
	return r
}

// wantAuthors demands these runs, in order, in a review's statement and in its evidence.
func (w *world) wantAuthors(o outcome, want ...ran) {
	w.Helper()
	var ids, inEvidence []string
	for _, r := range want {
		ids = append(ids, r.Run)
	}
	var stated struct{ Authors []string }
	w.must(json.Unmarshal([]byte(w.run(0, "verify", o.Receipt, "--key", o.Key, "--evidence", o.Evidence, "--json")), &stated))
	var kept struct{ Authors []struct{ Run string } }
	w.must(json.Unmarshal([]byte(w.read(o.Evidence)), &kept))
	for _, author := range kept.Authors {
		inEvidence = append(inEvidence, author.Run)
	}
	if all := fmt.Sprint(ids); fmt.Sprint(stated.Authors) != all || fmt.Sprint(inEvidence) != all {
		w.Errorf("the statement names %v and the evidence %v, want %v", stated.Authors, inEvidence, ids)
	}
}

// wantNoRunLeft demands that each run has ended, and that its actor is gone.
func (w *world) wantNoRunLeft() {
	w.Helper()
	if actors := w.run(0, "actors"); strings.Contains(actors, "run-") {
		w.Errorf("an actor is left:\n%s", actors)
	}
	if log := w.run(0, "ledger", "log"); strings.Count(log, "sequester/run/v1") != strings.Count(log, "sequester/run-end/v1") {
		w.Errorf("a run is open:\n%s", log)
	}
}

// checkout is all that a run must leave as it is.
func (w *world) checkout() string {
	return strings.Join([]string{
		w.repo.Git("status", "--porcelain", "--branch", "--ignored"), w.repo.Git("diff", "HEAD"), w.repo.Git("rev-parse", "HEAD"),
		w.read(w.repo.Dir, ".git", "config"),
	}, "\n")
}

// wantPatchGivesBranch applies the patch to the base, in an index of its own.
func (w *world) wantPatchGivesBranch(r ran) {
	w.Helper()
	tree := filepath.Join(w.TempDir(), "tree")
	w.repo.Git("worktree", "add", "-q", "--detach", tree, r.Base)
	w.repo.Git("-C", tree, "am", "-q", r.Patch)
	if got, want := w.repo.Git("-C", tree, "rev-parse", "HEAD^{tree}"), w.repo.Git("rev-parse", r.Branch+"^{tree}"); got != want {
		w.Errorf("the patch gives the tree %s, and the branch has %s", got, want)
	}
}
