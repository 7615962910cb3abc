package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
)

func TestProbeShowsTwoIdentitiesAndBothTeardowns(t *testing.T) {
	for _, backend := range backends(t) {
		t.Run(backend, func(t *testing.T) {
			w := newWorld(t)
			var got struct {
				Passed  bool
				Sandbox struct{ Backend string }
				Probes  []struct{ Name, Outcome string }
				Trials  []struct {
					Identity, Refusal string
					Admitted, Gone    bool
				}
			}
			w.must(json.Unmarshal([]byte(w.run(0, "probe", "--backend", backend, "--json")), &got))
			sound, leaky := got.Trials[0], got.Trials[1]
			if !got.Passed || got.Sandbox.Backend != backend || len(got.Probes) < 11 || sound.Identity == leaky.Identity ||
				!sound.Admitted || leaky.Admitted || !sound.Gone || !leaky.Gone {
				t.Errorf("%+v", got)
			}
			w.wantIn(leaky.Refusal, "packet is FAIL")
			w.wantIn(w.run(0, "doctor", "--backend", backend), "ok    probes")
		})
	}
}

// pathWith leaves only these programs on PATH, and returns its one folder.
func (w *world) pathWith(programs ...string) string {
	dir, err := os.MkdirTemp("", "path")
	w.must(err)
	w.Cleanup(func() { os.RemoveAll(dir) })
	w.must(os.Chmod(dir, 0o755))
	for _, name := range programs {
		path, err := exec.LookPath(name)
		w.must(err)
		w.must(os.Symlink(path, filepath.Join(dir, name)))
	}
	w.env = append(w.env, "PATH="+dir)
	return dir
}

// writeProgram has a child write the file: a descriptor of ours, caught by
// another test's fork, would make the program busy.
func (w *world) writeProgram(path, content string) {
	write := exec.Command("/bin/sh", "-c", `/bin/cat >"$0" && /bin/chmod 755 "$0"`, path)
	write.Env, write.Stdin = []string{}, strings.NewReader(content)
	w.must(write.Run())
}

// onlyGitAnd leaves nothing on PATH but git and a bwrap that runs the script.
func (w *world) onlyGitAnd(script string) {
	w.writeProgram(filepath.Join(w.pathWith("git"), "bwrap"), "#!/bin/sh\n[ \"$1\" = --version ] && { echo bubblewrap 0.11.0; exit; }\n"+script)
}

func TestNothingNeedsToBeInstalledButGit(t *testing.T) {
	w := newWorld(t)
	w.pathWith("git")
	w.wantIn(w.read(w.authorizes().Evidence), `"backend": "userns"`)
}

func TestMissingBackendIsNotReplaced(t *testing.T) {
	w := newWorld(t)
	w.pathWith("git")
	w.wantAttempt(w.startReview("--backend", "bubblewrap").concludes(3, "incomplete", "sandbox_failed"), 0, 0)
	w.wantRequests(0)
	w.run(3, "probe", "--backend", "bubblewrap")
	w.run(3, "doctor", "--backend", "bubblewrap")
}

func TestBlockedBackendIsDiagnosed(t *testing.T) {
	w := newWorld(t)
	w.onlyGitAnd("echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1")
	o := w.startReview().concludes(3, "incomplete", "sandbox_failed")
	w.wantIn(o.Reasons[0]+strings.Join(o.Hints, "\n"), "AppArmor", "--apparmor-profile")
	w.wantRequests(0)
	w.wantIn(w.run(3, "doctor"), "AppArmor")
	w.wantIn(w.run(0, "doctor", "--apparmor-profile"), "userns,")
}

func TestDamagedLedgerBlocksAttempts(t *testing.T) {
	w := newWorld(t)
	w.spoiled = true
	w.model(rejects)
	w.startReview().concludes(1, "reject", "not_approved")
	logs, err := filepath.Glob(filepath.Join(w.state, "ledger", "*", "*.log"))
	w.must(err)
	tables, err := filepath.Glob(filepath.Join(w.state, "ledger", "*", "*.sst"))
	w.must(err)
	for _, path := range append(logs, tables...) {
		w.must(os.Truncate(path, 20))
	}

	w.model(approves)
	for range 2 {
		p := w.startReview("--again")
		p.exits(3)
		w.wantIn(p.stderr.String(), "damaged", "hint: ")
	}
	w.wantRequests(1)
}

func TestUnprovenSandboxGetsNoAttemptAndNoKey(t *testing.T) {
	w := newWorld(t)
	w.onlyGitAnd(isolationtest.RunsItsCommand)
	w.wantAttempt(w.startReview().concludes(3, "incomplete", "probe_failed"), 0, 0)
	w.wantRequests(0)
	if log := w.run(0, "ledger", "log"); !strings.Contains(log, " FAIL") || strings.Contains(log, "sequester/attempt/") {
		t.Errorf("the ledger has\n%s", log)
	}
}
