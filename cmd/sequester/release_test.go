package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/ledger/receipt"
)

func (w *world) newFile(content string) string {
	w.Helper()
	path := filepath.Join(w.TempDir(), "app.bin")
	w.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// refuses demands an exit code, and that the error says all of parts.
func (p *process) refuses(code int, parts ...string) {
	p.w.Helper()
	p.exits(code)
	p.w.wantIn(p.stderr.String(), parts...)
}

func TestReleaseBindsAnArtifactToAVerdict(t *testing.T) {
	w := newWorld(t)
	o, first, second := w.authorizes(), w.newFile("one"), w.newFile("two")
	w.run(0, "release", o.Receipt, "--artifact", first)
	w.run(0, "release", first+".tlog-proof", "--artifact", second, "--out", second+".receipt")

	reviewed, err := receipt.Verify([]byte(w.read(o.Receipt)), o.Key)
	w.must(err)
	for path, content := range map[string]string{first + ".tlog-proof": "one", second + ".receipt": "two"} {
		released, err := receipt.Verify([]byte(w.read(path)), o.Key)
		w.must(err)
		want := reviewed.Statement
		want.Artifact, want.Time = fmt.Sprintf("%x", sha256.Sum256([]byte(content))), released.Statement.Time
		if fmt.Sprint(released.Statement) != fmt.Sprint(want) || released.Index <= reviewed.Index {
			t.Errorf("got %+v, want %+v", released, want)
		}
		w.run(0, "verify", path, "--key", o.Key, "--evidence", o.Evidence, "--authorizing", "--onto", "main")
	}
	w.wantIn(w.run(0, "ledger", "log", "--job", o.Job), fmt.Sprintf("| of %d | artifact %x | role owner", reviewed.Index, sha256.Sum256([]byte("two"))))
}

func TestReleaseRefusesWhatDoesNotAuthorize(t *testing.T) {
	w, stranger := newWorld(t), t.TempDir()
	artifact := w.newFile("one")
	release := func(receipt string, more ...string) *process {
		return w.start(append([]string{"release", receipt, "--artifact", artifact}, more...)...)
	}
	approved := w.authorizes()
	checked := w.start("review", "--json").concludes(0, "checked", "no_model")
	before := w.run(0, "ledger", "log")

	release(checked.Receipt).refuses(3, "checked, does not authorize")
	release(approved.Receipt, "--out", artifact).refuses(2, "would replace")
	release(approved.Receipt, "--out", approved.Receipt).refuses(2, "would replace")
	release(approved.Receipt, "--out", filepath.Join(stranger, "no", "folder")).refuses(2, "--out")
	release(approved.Receipt, "--out", filepath.Join(w.state, "ledger", "signing.key")).refuses(2, "the ledger's folder")
	w.start("release", approved.Receipt, "--artifact", stranger).refuses(2, "regular file")
	release(artifact).refuses(3, "not a tlog-proof")
	own := w.env
	w.env = slices.Concat(own, []string{"SEQUESTER_HOME=" + stranger})
	release(approved.Receipt).refuses(3, "there is no ledger", "release where the review ran")
	if made, _ := os.ReadDir(stranger); len(made) > 0 {
		t.Errorf("a mistaken state folder was given %v", made)
	}
	w.run(0, "ledger", "key")
	release(approved.Receipt).refuses(3, "is of the log", "release where the review ran")
	w.env = own
	if after := w.run(0, "ledger", "log"); after != before || w.read(artifact) != "one" {
		t.Errorf("a refusal changed something:\n%s", after)
	}

	w.model(submits(submission("reject")))
	w.startReview("--again").concludes(1, "reject", "not_approved")
	release(approved.Receipt).refuses(3, "superseded")
	if _, err := os.Stat(artifact + ".tlog-proof"); err == nil {
		t.Error("a receipt was written")
	}
}

func TestEachToolResultIsOnRecordBeforeItLeaves(t *testing.T) {
	w := newWorld(t)
	w.commit("table.txt", manyLines(3000))
	log := w.run(0, "ledger", "log", "--job", w.authorizes().Job)
	_, second, _ := strings.Cut(log, "result of tool call 1\n")
	before, _, sent := strings.Cut(second, "provider call 2 sent")
	if pages := strings.Count(log, "gate allowed read_diff"); !sent || pages < 2 || strings.Count(before, "result of tool call") != pages-1 {
		t.Errorf("got\n%s", log)
	}
}
