package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/internal/testkit/tilelog"
)

// keeps runs a ledger command that writes a new folder, and returns the folder.
func (w *world) keeps(command string) string {
	w.Helper()
	dir := filepath.Join(w.TempDir(), command)
	w.run(0, "ledger", command, dir)
	return dir
}

// losesState goes on with an empty state folder, as after the loss of a disk.
func (w *world) losesState() {
	w.state = w.TempDir()
	w.env = append(slices.Clone(w.env), "SEQUESTER_HOME="+w.state)
}

func TestRestoredLedgerSignsNothingUntilItHasCaughtUp(t *testing.T) {
	w := newWorld(t)
	first := w.authorizes()
	backup, early := w.keeps("backup"), w.keeps("export")

	w.model(submits(submission("reject")))
	rejected := w.startReview("--again").concludes(1, "reject", "not_approved")
	w.run(0, "attempts", "grant", rejected.Job)
	w.repo.Git("checkout", "-q", "-b", "other", "main")
	w.commit("other.py", "x = 1\n")
	w.model(approves)
	other := w.authorizes()
	w.run(0, "release", other.Receipt, "--artifact", w.newFile("one"))
	export, log := w.keeps("export"), w.run(0, "ledger", "log")

	w.losesState()
	w.start("ledger", "catch-up", export).refuses(2, "no ledger", "ledger restore")
	w.run(0, "ledger", "restore", backup)
	w.start("ledger", "restore", backup).refuses(3)
	for _, args := range [][]string{{"review"}, {"review", "main..work", "--host", "builtin"}, {"release", first.Receipt, "--artifact", first.Evidence}, {"receipt", "attest", first.Receipt}} {
		w.start(args...).refuses(3, "ledger catch-up", "ledger succeed")
	}
	w.start("ledger", "catch-up", early, "--checkpoint", rejected.Receipt).refuses(3, "not complete")
	w.start("ledger", "catch-up", export, "--checkpoint", first.Evidence).refuses(2, "--checkpoint")
	w.start("review").refuses(3, "ledger catch-up")

	w.run(0, "ledger", "catch-up", export, "--checkpoint", rejected.Receipt)
	if got := w.run(0, "ledger", "log"); got != log {
		t.Errorf("got\n%s\nwant\n%s", got, log)
	}
	// The counts are back, for a lineage that the backup never knew too.
	w.commit("other.py", "x = 2\n")
	w.wantAttempt(w.authorizes(), 1, 2)
	stored := w.startReview("main..work").concludes(1, "reject", "not_approved")
	w.wantAttempt(stored, 2, 2)
	w.start("release", first.Receipt, "--artifact", first.Evidence).refuses(3, "superseded")
	for attempt := 3; attempt <= 5; attempt++ { // The cap of 3, and the grant.
		w.wantAttempt(w.startReview("main..work", "--again").concludes(3, "approve", "earlier_objection"), attempt, attempt)
	}
	w.startReview("main..work", "--again").concludes(3, "incomplete", "attempt_cap", "earlier_objection")
	w.run(0, "ledger", "export", export)
	w.run(0, "ledger", "audit", export, "--key", first.Key)
}

func TestCatchUpClosesAnAttemptThatTheExportLeavesOpen(t *testing.T) {
	w := newWorld(t)
	w.run(0, "ledger", "key")
	backup := w.keeps("backup")
	asked := make(chan struct{})
	w.model(func(r provider.Request) provider.Reply {
		if r.Turn == 0 {
			return calls("submit_review", submission("reject", `{"severity":"wrong"}`))
		}
		close(asked)
		<-t.Context().Done()
		return provider.Reply{}
	})
	review := w.startReview()
	<-asked
	w.must(review.Process.Signal(syscall.SIGKILL))
	review.exits(-1)
	export := w.keeps("export")

	w.losesState()
	w.run(0, "ledger", "restore", backup)
	w.run(0, "ledger", "catch-up", export)
	w.wantIn(w.run(0, "ledger", "log"), "reason interrupted", "verdict reject")
	if o := w.startReview().concludes(1, "reject", "interrupted", "not_approved"); !o.Stored {
		t.Error("the objection was forgotten")
	}
	w.run(0, "ledger", "audit")
}

func TestCatchUpKeepsNoStoredVerdictThatALaterOneReplaced(t *testing.T) {
	w := newWorld(t)
	w.authorizes()
	backup := w.keeps("backup")
	w.authorizes("--again")
	export := w.keeps("export")

	w.must(os.RemoveAll(filepath.Join(w.state, "ledger"))) // The evidence stays.
	w.run(0, "ledger", "restore", backup)
	w.run(0, "ledger", "catch-up", export)
	w.wantAttempt(w.authorizes(), 3, 3)
}

func TestFolderThatWasPutBackByHandIsHeldToItsReceipts(t *testing.T) {
	w := newWorld(t)
	w.authorizes()
	backup, early := w.keeps("backup"), w.keeps("export")
	later := w.authorizes("--again")
	ledger := filepath.Join(w.state, "ledger")
	w.must(os.RemoveAll(ledger))
	w.must(os.Rename(backup, ledger))

	w.start("review").refuses(3, "ledger catch-up")
	w.start("ledger", "catch-up", early).refuses(3, "not complete", later.Job)
	trust := w.newFile(w.run(0, "ledger", "succeed"))
	w.run(0, "verify", later.Receipt, "--key", trust)
}

func TestSuccessorNamesTheLastCheckpointAndKnowsNoCounts(t *testing.T) {
	w := newWorld(t)
	old := w.authorizes()
	w.start("ledger", "succeed").refuses(3, "--retire")
	w.losesState()
	w.start("ledger", "succeed").refuses(2, "--key")
	w.start("ledger", "succeed", "--key", old.Key).refuses(2, "--checkpoint")

	lines := w.run(0, "ledger", "succeed", "--key", old.Key, "--checkpoint", old.Receipt)
	next := w.authorizes()
	w.wantAttempt(next, 1, 1)
	w.wantIn(lines, "retired "+old.Key+" ", "\nlog "+next.Key+"\n")
	w.wantIn(w.run(0, "ledger", "log"), "0 sequester/succession/v1 | key "+old.Key, "x-earlier unknown")
	w.wantIn(w.run(0, "review", "--host", "builtin"), "Earlier attempts", "unknown")
	for _, o := range []outcome{old, next} {
		w.run(0, "verify", o.Receipt, "--key", w.newFile(lines))
	}
	w.start("verify", old.Receipt, "--key", w.newFile("distrusted "+old.Key+"\n"+next.Key)).refuses(1, "distrusted")
	w.run(0, "ledger", "audit")

	w.start("ledger", "succeed", "--key", old.Key, "--retire").refuses(2, "not the key")
	p := w.start("ledger", "succeed", "--retire")
	w.wantIn(p.exits(0), "retired "+next.Key)
	_, retired, _ := strings.Cut(strings.Split(p.stderr.String(), "\n")[0], " is in ")
	export := filepath.Join(t.TempDir(), "export")
	w.run(0, "ledger", "export", export, "--from", retired)
	w.run(0, "verify", next.Receipt, "--key", next.Key, "--log", export)
}

// restores puts a backup in the ledger's place, and keeps the rest of the state.
func (w *world) restores(backup string) {
	w.Helper()
	w.must(os.RemoveAll(filepath.Join(w.state, "ledger")))
	w.run(0, "ledger", "restore", backup)
}

func TestCheckpointThatHasLeftTheLedgerIsNotForgotten(t *testing.T) {
	for name, lets := range map[string]func(*world, outcome){
		"release": func(w *world, o outcome) { w.run(0, "release", o.Receipt, "--artifact", w.newFile("build")) },
		"export":  func(w *world, _ outcome) { w.keeps("export") },
		"prove":   func(w *world, _ outcome) { w.run(0, "ledger", "prove", "0") },
		"witness": func(w *world, _ outcome) {
			w.witnessedBy(tilelog.NewWitness(w.T, "a").Line, "quorum a")
			w.run(0, "ledger", "witness")
			w.configure("")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			o := w.authorizes()
			backup, early := w.keeps("backup"), w.keeps("export")
			w.run(0, "attempts", "grant", o.Job)
			lets(w, o)
			size := w.ledgerSize()

			w.restores(backup)
			w.start("ledger", "catch-up", early).refuses(3, "not complete")
			w.wantIn(w.run(0, "ledger", "succeed"), fmt.Sprintf("retired %s %d\n", o.Key, size))
		})
	}
}

func TestCheckpointOfAFailedCatchUpIsNotForgotten(t *testing.T) {
	w := newWorld(t)
	w.authorizes()
	backup, early := w.keeps("backup"), w.keeps("export")
	later, damaged := w.authorizes("--again"), w.keeps("export")
	w.must(os.RemoveAll(filepath.Join(damaged, "tile", "entries")))

	for _, failing := range [][]string{{damaged}, {early, "--checkpoint", later.Receipt}} {
		w.losesState()
		w.restores(backup)
		w.start(append([]string{"ledger", "catch-up"}, failing...)...).exits(3)
		w.start("ledger", "catch-up", early).exits(3)
		w.run(0, "verify", later.Receipt, "--key", w.newFile(w.run(0, "ledger", "succeed")))
	}
}

func TestRestoredLedgerIsNotTakenForTheWholeLog(t *testing.T) {
	w := newWorld(t)
	w.authorizes()
	backup := w.keeps("backup")
	later, export := w.authorizes("--again"), w.keeps("export")
	w.run(0, "ledger", "audit")

	w.restores(backup)
	w.start("ledger", "audit").refuses(3, "ledger catch-up")
	w.start("ledger", "export", t.TempDir()).refuses(3, "ledger catch-up", "--from")
	w.start("ledger", "serve", "--public", "--listen", "127.0.0.1:0").refuses(3, "ledger catch-up")
	w.run(0, "ledger", "catch-up", export)
	w.run(0, "ledger", "audit")

	const unchecked = "nothing but the export itself"
	for _, held := range [][]string{nil, {"--checkpoint", later.Receipt}} {
		w.losesState()
		w.restores(backup)
		p := w.start(append([]string{"ledger", "catch-up", export}, held...)...)
		if p.exits(0); strings.Contains(p.stderr.String(), unchecked) != (held == nil) {
			t.Errorf("with %q it says %q", held, p.stderr.String())
		}
	}
}

func TestCatchUpKnowsWhichLineageWasSentBack(t *testing.T) {
	w := newWorld(t)
	w.model(submits(submission("reject")))
	rejected := w.startReview().concludes(1, "reject", "not_approved")
	backup := w.keeps("backup")
	w.startReview("--lineage", "second").concludes(1, "reject", "not_approved")
	export := w.keeps("export")

	w.restores(backup)
	w.run(0, "ledger", "catch-up", export)
	w.commit("edit.py", "x = 1\n")
	w.model(approves)
	w.wantIn(w.read(w.authorizes("--lineage", "second").Evidence), rejected.Job)
}

func TestBackupStaysOutOfWhatIsPublishedOrMovedAside(t *testing.T) {
	w := newWorld(t)
	export, link := w.keeps("export"), filepath.Join(t.TempDir(), "link")
	w.must(os.Mkdir(filepath.Join(export, "tile"), 0o700))
	w.must(os.Symlink(filepath.Join(export, "tile"), link))
	for dir, why := range map[string]string{
		filepath.Join(export, "safe", "backup"):    "private key",
		filepath.Join(link, "backup"):              "private key",
		filepath.Join(w.state, "ledger", "backup"): "ledger's own folder",
	} {
		w.start("ledger", "backup", dir).refuses(2, why)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s was made", dir)
		}
	}
	w.run(0, "ledger", "backup", filepath.Join(filepath.Dir(export), "beside"))
}
