package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/ledger/receipt"
)

// printedGit returns the arguments of the git command that a text recommends.
func (w *world) printedGit(text, subcommand string) []string {
	w.Helper()
	command := regexp.MustCompile(`git (` + subcommand + `\b.*)`).FindStringSubmatch(text)
	if command == nil {
		w.Fatalf("no git %s in\n%s", subcommand, text)
	}
	return strings.Fields(command[1])
}

func TestReceiptTravelsAsANote(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			w := newWorld(t)
			w.repo = gitrepo.New(t, "--object-format="+format)
			w.commit("add.py", "one\n")
			w.repo.Git("checkout", "-q", "-b", "work")
			w.commit("add.py", "two\n")
			o := w.authorizes()
			attached := w.run(0, "receipt", "note", o.Receipt)

			w.repo.Git("checkout", "-q", "main")
			w.repo.Git("merge", "-q", "--squash", "work")
			squash := w.repo.Commit("squash")
			origin := gitrepo.New(t, "--bare", "--object-format="+format)
			w.repo.Git("remote", "add", "origin", "file://"+origin.Dir)
			w.repo.Git("push", "-q", "origin", "main")
			w.repo.Git(w.printedGit(attached, "push")...)

			ci := gitrepo.At(t, filepath.Join(t.TempDir(), "ci"))
			origin.Git("clone", "-q", "file://"+origin.Dir, ci.Dir)
			gate := func(args ...string) *process {
				return w.start(append([]string{"verify", "-C", ci.Dir, "--key", o.Key, "--authorizing", "--onto", "origin/main"}, args...)...)
			}
			unfetched := gate("--commit", squash, "--note", o.Commit)
			unfetched.refuses(1, "has no note")
			ci.Git(w.printedGit(unfetched.stderr.String(), "fetch")...)
			if got := ci.Git("notes", "--ref=sequester", "show", o.Commit) + "\n"; got != w.read(o.Receipt) {
				t.Errorf("the note is\n%s", got)
			}
			w.wantIn(gate("--commit", squash, "--note", o.Commit).exits(0), "Accepted "+squash)
			gate("--commit", squash).refuses(1, "has no note", "--note REV")

			w.run(0, "receipt", "note", o.Receipt, "--commit", "main")
			w.repo.Git(w.printedGit(attached, "push")...)
			ci.Git(w.printedGit(attached, "fetch")...)
			gate("--commit", squash).exits(0)
			w.wantIn(gate("--note", "origin/main").exits(0), "Accepted "+squash)
		})
	}
}

func TestNoteIsBelievedNoMoreThanAFile(t *testing.T) {
	w := newWorld(t)
	o := w.authorizes()
	verify := func(args ...string) *process { return w.start(append([]string{"verify", "--key", o.Key}, args...)...) }
	for note, why := range map[string]string{
		"approved \x1b[2J by everyone\n":                           "not a tlog-proof",
		strings.Repeat("x", receipt.MaxSize+1):                     "which no receipt is",
		w.read(w.resigned(o, func(*receipt.Statement) {}).Receipt): "is of the log",
	} {
		w.repo.Git("notes", "--ref=sequester", "add", "-f", "-C", w.repo.GitInput(note, "hash-object", "-w", "--stdin"), o.Commit)
		p := verify("--commit", o.Commit)
		if p.refuses(1, why); strings.Contains(p.stderr.String(), "\x1b") {
			t.Error("the note reached the terminal")
		}
	}

	w.commit("README", "not reviewed\n")
	w.start("receipt", "note", o.Receipt, "--commit", "HEAD").refuses(0, "will not verify")
	verify("--note", "HEAD").refuses(1, "other files")
	verify("--commit", w.repo.Git("rev-parse", "HEAD")).refuses(1, "other files")

	verify().refuses(2, "no receipt")
	verify("", "--commit", o.Commit).refuses(2, "empty")
	verify(o.Receipt, "--note", "HEAD").refuses(2, "exclude each other")
	verify("--note", "nowhere").refuses(2, "unknown revision")
	verify("--commit", o.Commit, "-C", t.TempDir()).refuses(2, "not in a git repository")
}

func TestReplacingANoteLosesNothing(t *testing.T) {
	w := newWorld(t)
	checked := w.start("review", "--json").concludes(0, "checked", "no_model")
	o := w.authorizes()
	w.run(0, "receipt", "note", checked.Receipt)
	replaced := w.run(0, "receipt", "note", o.Receipt)
	if old := w.repo.Git(w.printedGit(replaced, "cat-file")...) + "\n"; old != w.read(checked.Receipt) {
		t.Errorf("the old note is\n%s", old)
	}

	for _, bad := range []string{o.Evidence, w.newFile(strings.ReplaceAll(w.read(o.Receipt), "\n", "\r\n")), w.newFile("")} {
		w.start("receipt", "note", bad).refuses(2, "is not a receipt")
	}
	w.start("receipt", "note", o.Receipt, "-C", gitrepo.New(t).Dir).refuses(2, "unknown revision", "fetch")
	w.run(0, "verify", "--key", o.Key, "--commit", o.Commit, "--authorizing", "--onto", "main")
}

func TestNotesOfTwoClonesAreMergedAsTheManualSays(t *testing.T) {
	w := newWorld(t)
	checked := w.start("review", "--json").concludes(0, "checked", "no_model")
	o := w.authorizes()
	other := gitrepo.At(t, filepath.Join(t.TempDir(), "other"))
	w.repo.Git("clone", "-q", "file://"+w.repo.Dir, other.Dir)
	w.run(0, "receipt", "note", checked.Receipt)
	w.run(0, "receipt", "note", checked.Receipt, "--commit", "main")
	w.run(0, "receipt", "note", o.Receipt, "-C", other.Dir)

	manual := w.read("../../docs/verifying.md")
	for _, command := range []string{`fetch origin \+`, "notes --ref sequester merge", "push"} {
		other.Git(w.printedGit(manual, command)...)
	}
	w.run(0, "verify", "--key", o.Key, "--commit", o.Commit, "--authorizing", "--onto", "main")
	if kept := w.repo.Git("notes", "--ref=sequester", "show", "main") + "\n"; kept != w.read(checked.Receipt) {
		t.Errorf("the other note is\n%s", kept)
	}
}
