package packets

import (
	"crypto/sha1"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const testNotes = "refs/notes/test"

func (r forked) writeNote(t *testing.T, revision, text string) WrittenNote {
	t.Helper()
	written, err := WriteNote(t.Context(), NoteOptions{Dir: r.Dir, Ref: testNotes, Revision: revision}, []byte(text))
	if err != nil {
		t.Error(err)
	}
	return written
}

// wantNote asks git too.
func (r forked) wantNote(t *testing.T, revision, text string) {
	t.Helper()
	note, err := ReadNote(t.Context(), NoteOptions{Dir: r.Dir, Ref: testNotes, Revision: revision}, len(text))
	if err != nil || !note.Found || string(note.Data) != text {
		t.Errorf("the note on %s is %+v, %v; want %q", revision, note, err, text)
	}
	if shown := r.Git("notes", "--ref", testNotes, "show", revision); shown != strings.TrimSuffix(text, "\n") {
		t.Errorf("git shows %q on %s, want %q", shown, revision, text)
	}
}

func TestNoteIsKeptByteForByteAndRunsNoHook(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	ran := filepath.Join(t.TempDir(), "ran")
	r.Write(".git/hooks/reference-transaction", "#!/bin/sh\n: >"+ran+"\n")
	r.Chmod(".git/hooks/reference-transaction", 0o755)
	r.Git("config", "core.autocrlf", "true")

	const odd = "# no comment \r\n\n\n\ttrailing \n\n"
	if written := r.writeNote(t, "topic", odd); written.Commit != r.two || written.Replaced != "" {
		t.Errorf("got %+v", written)
	}
	r.wantNote(t, strings.ToUpper(r.two), odd)
	if _, err := os.Stat(ran); err == nil {
		t.Error("the hook ran")
	}
	r.Git("branch", testNotes+"-control")
	if _, err := os.Stat(ran); err != nil {
		t.Error("git itself does not run the hook")
	}

	note, err := ReadNote(t.Context(), NoteOptions{Dir: r.Dir, Ref: testNotes, Revision: "topic"}, len(odd)-1)
	if err != nil || !note.TooLarge || note.Data != nil {
		t.Errorf("past the limit: %+v, %v", note, err)
	}
}

func TestReplacedNoteStaysInTheHistory(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	r.Git("branch", testNotes, "main") // not the notes ref, though git would take it for that
	r.writeNote(t, r.one, "first\n")
	tip := r.Git("rev-parse", testNotes)
	if again := r.writeNote(t, r.one, "first\n"); again.Replaced != "" || r.Git("rev-parse", testNotes) != tip {
		t.Errorf("the same note again changed something: %+v", again)
	}
	r.Git("pack-refs", "--all")
	replaced := r.writeNote(t, r.one, "second\n").Replaced
	r.Git("reflog", "expire", "--expire=now", "--all")
	r.Git("gc", "--quiet", "--prune=now")
	r.wantNote(t, r.one, "second\n")
	if old, commits := r.Git("cat-file", "blob", replaced), r.Git("rev-list", "--count", testNotes); old != "first" || commits != "2" {
		t.Errorf("the old note is %q, in a history of %s", old, commits)
	}
}

func TestNotesWrittenAtOnceAreAllKept(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	commits := []string{r.first, r.fork, r.ahead, r.one, r.two}
	var writers sync.WaitGroup
	for _, commit := range commits {
		writers.Go(func() { r.writeNote(t, commit, commit+"\n") })
	}
	writers.Wait()
	for _, commit := range commits {
		r.wantNote(t, commit, commit+"\n")
	}
}

func TestNotesInFoldersAgreeWithGit(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	blob := r.GitInput("other\n", "hash-object", "-w", "--stdin")
	var crowd strings.Builder
	for i := range 300 {
		fmt.Fprintf(&crowd, "100644 blob %s\t%x\n", blob, sha1.Sum(fmt.Append(nil, i)))
	}
	r.Git("update-ref", testNotes, r.Git("commit-tree", "-m", "crowd", r.GitInput(crowd.String(), "mktree")))

	r.writeNote(t, r.one, "ours\n")
	r.Git("cat-file", "-e", testNotes+":"+r.one[:2]+"/"+r.one[2:])
	r.wantNote(t, r.one, "ours\n")
	r.Git("notes", "--ref", testNotes, "add", "-m", "git's", r.two) // which moves every note into a folder
	r.wantNote(t, r.two, "git's\n")
	r.writeNote(t, r.two, "replaced\n")
	r.wantNote(t, r.two, "replaced\n")
	r.wantNote(t, r.one, "ours\n")
	if n := strings.Count(r.Git("notes", "--ref", testNotes, "list"), "\n") + 1; n != 302 {
		t.Errorf("git lists %d notes, want 302", n)
	}
	r.Git("fsck", "--strict")
}

func TestLockedNotesRefIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	r.writeNote(t, r.one, "first\n")
	r.Write(".git/"+testNotes+".lock", "")
	_, err := WriteNote(t.Context(), NoteOptions{Dir: r.Dir, Ref: testNotes, Revision: r.one}, []byte("second\n"))
	if err == nil || !strings.Contains(err.Error(), ".git/"+testNotes+".lock") {
		t.Errorf("got %v", err)
	}
	r.wantNote(t, r.one, "first\n")
}

func TestNoteInALinkedWorkTreeAndAPartialClone(t *testing.T) {
	t.Parallel()
	r := newForked(t)
	linked := filepath.Join(t.TempDir(), "linked")
	r.Git("worktree", "add", "--quiet", linked, "main")
	opts := NoteOptions{Dir: linked, Ref: testNotes, Revision: "HEAD"}
	_, err := WriteNote(t.Context(), opts, []byte("linked\n"))
	must(t, err)
	r.wantNote(t, r.ahead, "linked\n")

	r.Git("config", "uploadpack.allowFilter", "true")
	partial := r.clone(t, "--filter=blob:none", "--no-checkout")
	partial.Git("fetch", "--quiet", "origin", testNotes+":"+testNotes)
	opts.Dir, opts.Revision = partial.Dir, r.ahead
	_, err = ReadNote(t.Context(), opts, 100)
	wantInputError(t, err, "git notes --ref "+testNotes+" show "+r.ahead)
	partial.Git("notes", "--ref", testNotes, "show", r.ahead)
	forked{Repo: partial}.wantNote(t, r.ahead, "linked\n")
}
