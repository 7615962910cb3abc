package main

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
)

// verifies starts `verify` on a review's receipt.
func (w *world) verifies(o outcome, args ...string) *process {
	w.Helper()
	return w.start(append([]string{"verify", o.Receipt, "--key", o.Key}, args...)...)
}

// accepted demands that `verify --json` succeeds, and returns what it printed.
func (p *process) accepted() (v provenJSON) {
	p.w.Helper()
	p.w.must(json.Unmarshal([]byte(p.exits(0)), &v))
	return v
}

// resigned returns a review whose statement was changed and put in another ledger.
func (w *world) resigned(o outcome, change func(*receipt.Statement)) outcome {
	w.Helper()
	proven, err := receipt.Verify([]byte(w.read(o.Receipt)), o.Key)
	w.must(err)
	change(&proven.Statement)
	statement, err := proven.Statement.Marshal()
	w.must(err)
	log, err := ledger.Open(w.Context(), ledger.Options{Dir: w.TempDir()})
	w.must(err)
	defer log.Close()
	index, err := log.Append(ledger.Batch{Entries: [][]byte{statement}})
	w.must(err)
	proof, err := log.Receipt(index)
	w.must(err)
	o.Receipt, o.Key = w.newFile(string(proof)), log.Key()
	return o
}

// exportLog writes a state folder's log to a new folder.
func (w *world) exportLog(state string) string {
	w.Helper()
	dir := filepath.Join(w.TempDir(), "log")
	log, err := ledger.Open(w.Context(), ledger.Options{Dir: filepath.Join(state, "ledger")})
	w.must(err)
	defer log.Close()
	trust, err := receipt.ParseTrust(log.Key())
	w.must(err)
	reader, err := tiles.NewReader(w.Context(), log, trust)
	w.must(err)
	w.must(tiles.Export(w.Context(), reader, dir))
	return dir
}

// cosignAs adds a new witness's line to each file, all of which end in the same
// checkpoint, and returns the witness's key.
func (w *world) cosignAs(name string, paths ...string) string {
	w.Helper()
	secret, public, err := note.GenerateKey(rand.Reader, name)
	w.must(err)
	signer, err := cosignature.NewSignerForCosignatureV1(secret)
	w.must(err)
	for _, path := range paths {
		text := w.read(path)
		parts := strings.Split(text, "\n\n")
		body := parts[len(parts)-2] + "\n"
		signed, err := note.Sign(&note.Note{Text: body}, signer)
		w.must(err)
		w.must(os.WriteFile(path, append([]byte(text), signed[len(body)+1:]...), 0o600))
	}
	return public
}

func TestGateAcceptsSquashAndMergeOfTheReviewedTree(t *testing.T) {
	w := newWorld(t)
	w.commit("README", "a second commit\n")
	o := w.authorizes()
	gate := func(commit, onto string, more ...string) *process {
		return w.verifies(o, append([]string{"--commit", commit, "--authorizing", "--onto", onto}, more...)...)
	}
	if v := gate(o.Commit, "main", "--json").accepted(); v.AcceptedByTree != "" || len(v.Notes) != 1 {
		t.Errorf("the reviewed commit: %+v", v)
	}

	w.repo.Git("checkout", "-q", "-b", "merged", "main")
	w.repo.Git("merge", "-q", "--no-ff", "-m", "merge", "work")
	merge := w.repo.Git("rev-parse", "HEAD")
	w.repo.Git("checkout", "-q", "main")
	w.repo.Git("merge", "-q", "--squash", "work")
	squash := w.repo.Commit("squash")
	w.commit("later.txt", "main moves on\n")

	for commit, landedOn := range map[string]string{squash: "main", merge: "merged"} {
		w.wantIn(gate(commit, o.Base).exits(0), "Commit   "+o.Commit, "Accepted "+commit+", which has the same tree and base")
		if v := gate(strings.ToUpper(commit), landedOn, "--json").accepted(); v.AcceptedByTree != commit || v.Commit != o.Commit {
			t.Errorf("got %+v", v)
		}
		w.verifies(o, "--commit", commit, "--authorizing", "--base", o.Base).exits(0)
	}
	w.verifies(o, "--commit", squash, "-C", t.TempDir()).refuses(1, "it is for commit "+o.Commit, "inside the repository")
	gate(w.repo.Git("rev-parse", "main"), "main").refuses(1, "other files")

	rollback := w.repo.Git("commit-tree", "-m", "innocent", "-p", "main", "work^{tree}")
	gate(rollback, "main").refuses(1, "could undo later commits", "review against the new base")
	w.verifies(o, "--commit", rollback, "--authorizing", "--any-base").refuses(1, "could undo later commits")
}

func TestGateRefusesAReviewThatHidesARevert(t *testing.T) {
	w := newWorld(t)
	w.repo.Git("checkout", "-q", "main")
	base := w.repo.Git("rev-parse", "HEAD")
	w.commit("guard.py", "check = True\n")
	w.repo.Git("checkout", "-q", "-b", "sly")
	w.repo.Remove("guard.py")
	w.commit("README", "only this is shown\n")

	hidden := w.authorizes(base + "..HEAD")
	gate := []string{"--commit", hidden.Commit, "--authorizing", "--onto", "main"}
	w.verifies(hidden, gate...).refuses(1, `changes "guard.py" again`, "sequester review main.."+hidden.Commit[:12])
	w.verifies(hidden, gate[2:]...).refuses(1, `changes "guard.py" again`)
	w.wantIn(w.verifies(hidden, append(gate, "--json")...).exits(1), `"verified": false`, "review against the new base")
	w.verifies(w.authorizes("main.."+hidden.Commit[:12]), gate...).exits(0)

	lacking := filepath.Join(t.TempDir(), "clone")
	w.repo.Git("clone", "-q", "--single-branch", "--branch=main", "file://"+w.repo.Dir, lacking)
	w.verifies(hidden, append(gate, "-C", lacking)...).refuses(2, "is not in this repository", "git fetch origin "+hidden.Commit)
	w.verifies(hidden, "--commit", hidden.Commit, "--authorizing", "--onto", base, "-C", lacking).exits(0)
}

func TestRepeatedFlagDropsNoDemand(t *testing.T) {
	w := newWorld(t)
	o, one, two := w.authorizes(), w.newFile("one"), w.newFile("two")
	w.start("release", o.Receipt, "--artifact", one, "--artifact", two).refuses(2, "--artifact", "only once")
	w.run(0, "release", o.Receipt, "--artifact", two)
	o.Receipt = two + ".tlog-proof"
	w.verifies(o, "--artifact", one, "--artifact", two).refuses(2, "--artifact", "only once")
	w.verifies(o, "--commit", o.Base, "--commit", o.Commit).refuses(2, "--commit", "only once")
	w.start("device", "header", "--key", o.Key, "--key", o.Key).refuses(2, "--key", "only once")
}

func TestMistypedKeyPathIsNamedAsSuch(t *testing.T) {
	w := newWorld(t)
	w.start("verify", w.newFile(""), "--key", "ledgr.vkey").refuses(2, "no file has that name")
	w.start("verify", w.newFile(""), "--key", w.newFile("\r\n")).refuses(2, "is empty")
	w.start("verify", w.newFile(""), "--key", "sequester/cut+0123").refuses(2, "not a whole")
}

func TestVerifyDemandsRepositoryPolicyAndArtifact(t *testing.T) {
	w := newWorld(t)
	w.repo.Git("remote", "add", "origin", "git@Example.com:acme/app.git")
	o := w.authorizes()
	v := w.verifies(o, "--json").accepted()
	for _, repo := range []string{"example.com/acme/app", "https://me:made-up@example.com/acme/app.git/", "ssh://git@example.com:22/acme/app", strings.ToUpper(v.Repo)} {
		w.verifies(o, "--repository", repo).exits(0)
	}
	for _, repo := range []string{"app", "https://me:made-up@example.com/acme/other", v.Policy} {
		p := w.verifies(o, "--repository", repo)
		if p.refuses(1, "another repository"); strings.Contains(p.stderr.String(), "made-up") {
			t.Error("the password was printed")
		}
	}

	w.verifies(o, "--policy", v.Repo, "--policy", strings.ToUpper(v.Policy)).exits(0)
	w.verifies(o, "--policy", v.Repo).refuses(1, "another policy, "+v.Policy)
	w.verifies(o, "--policy", "").refuses(2, "--policy")
	w.verifies(o, "--policy", v.Policy, "--policy", v.Policy[:12]).refuses(2, "sequester policy digest")

	build, digest := w.newFile("image"), fmt.Sprintf("%x", sha256.Sum256([]byte("image")))
	w.verifies(o, "--artifact", build).refuses(1, "names no artifact")
	w.run(0, "release", o.Receipt, "--artifact", build)
	o.Receipt = build + ".tlog-proof"
	w.wantIn(w.verifies(o, "--artifact", build).exits(0), "Artifact "+digest)
	w.verifies(o, "--artifact", w.newFile("other")).refuses(1, "it is for the artifact "+digest)
	w.verifies(o, "--artifact", build+".absent").refuses(2, "artifact")
}

func TestVerifyDemandsAnAgeAndNotesASuccession(t *testing.T) {
	w := newWorld(t)
	o := w.authorizes()
	dated := func(at time.Time) outcome {
		return w.resigned(o, func(s *receipt.Statement) { s.Time = at })
	}
	old := dated(time.Now().Add(-50 * time.Hour))
	for age, code := range map[string]int{"3d": 0, "2D3h": 0, "51h": 0, "2d": 1, "90m": 1, "0": 2, "-1h": 2, "7": 2, "d": 2, "1d-1h": 2, "999999999d": 2, "": 2} {
		w.verifies(old, "--max-age", age).exits(code)
	}
	w.verifies(dated(time.Now().Add(time.Minute)), "--max-age", "1h").exits(0)
	future := dated(time.Now().Add(24 * time.Hour))
	w.verifies(future, "--max-age", "30d").refuses(1, "in the future")
	if printed := w.verifies(future).exits(0); strings.Contains(printed, "succession") {
		t.Errorf("got\n%s", printed)
	}

	successor := w.resigned(o, func(s *receipt.Statement) { s.Extensions = []receipt.Extension{{Name: "x-earlier", Value: "unknown"}} })
	w.wantIn(w.verifies(successor).exits(0), "earlier attempts are unknown and not counted")
}

func TestVerifyTakesATrustFile(t *testing.T) {
	w := newWorld(t)
	o := w.authorizes()
	key, log := o.Key, w.exportLog(w.state)
	index := w.verifies(o, "--json").accepted().Entry
	witnesses := fmt.Sprintf("witness near %s\r\nwitness far %s\r\n", w.cosignAs("near.example", o.Receipt), w.cosignAs("far.example"))
	trusting := func(text string) outcome {
		o.Key = w.newFile(text)
		return o
	}

	either := trusting("log " + key + "\r\n" + witnesses + "group either any near far\r\nquorum either\r\n")
	w.wantIn(w.verifies(either).exits(0), "Cosigned near at 20", "Absent   far")
	v := w.verifies(either, "--json", "--log", log).accepted()
	if len(v.Cosigned) != 1 || v.Cosigned[0].Witness != "near" || !slices.Equal(v.Absent, []string{"far"}) || *v.Log != (searchedLogJSON{v.Size, v.Size}) {
		t.Errorf("got %+v with %+v", v, v.Log)
	}
	w.run(0, "review")
	w.wantIn(w.verifies(either, "--log", w.exportLog(w.state)).exits(0), fmt.Sprintf("the witnesses vouch for the first %d.", v.Size))

	w.verifies(trusting("log "+key+"\n"+witnesses+"quorum far\n")).refuses(1, "far")
	w.wantIn(w.verifies(trusting(fmt.Sprintf("retired %s %d\n", key, index+1)), "--log", log).exits(0), "successor's log was not searched")
	w.verifies(trusting(fmt.Sprintf("retired %s %d\n", key, index))).refuses(1, "retired")
	w.verifies(trusting("distrusted "+key+"\n")).refuses(1, "distrusted")
}

func TestVerifyWithLogSeesWhatCameLater(t *testing.T) {
	w := newWorld(t)
	w.run(0, "review")
	stale, twin := w.exportLog(w.state), filepath.Join(t.TempDir(), "state")
	w.must(os.CopyFS(twin, os.DirFS(w.state)))
	w.must(os.Chmod(filepath.Join(twin, "ledger", "signing.key"), 0o600))
	o := w.authorizes()
	log := w.exportLog(w.state)

	v := w.verifies(o, "--log", log, "--json").accepted()
	if *v.Log != (searchedLogJSON{Size: v.Size}) || len(v.Notes) != 1 {
		t.Errorf("got %+v with %+v", v, v.Log)
	}
	w.wantIn(v.Notes[0], fmt.Sprintf("not superseded as of %d entries", v.Size), "no witness is demanded")
	w.verifies(o, "--log", stale).refuses(1, "conflicts", "export it again")

	source, err := tiles.Open(tiles.Options{Location: log})
	w.must(err)
	server := httptest.NewServer(tiles.RequireToken("made-up-token-for-tests", tiles.Handler(source)))
	defer server.Close()
	token := w.newFile("made-up-token-for-tests\r\n")
	w.verifies(o, "--log", server.URL, "--token-file", token).exits(0)
	w.verifies(o, "--log", server.URL).exits(3)
	w.verifies(o, "--token-file", token).refuses(2, "add --log")
	w.verifies(o, "--log", t.TempDir()).exits(3)

	// A copy of the state folder goes its own way, under the same key.
	own := w.env
	w.env = append(slices.Clip(own), "SEQUESTER_HOME="+twin)
	w.authorizes()
	w.authorizes("--again")
	w.verifies(o, "--log", w.exportLog(twin)).refuses(1, "conflicts")
	w.start("receipt", "attest", o.Receipt).refuses(3, "is not in this ledger")
	w.env = own

	w.model(submits(submission("reject")))
	w.startReview("--again").concludes(1, "reject", "not_approved")
	log = w.exportLog(w.state)
	w.verifies(o).exits(0)
	w.verifies(o, "--log", log).refuses(1, "superseded", "reject")

	bundles, err := filepath.Glob(filepath.Join(log, "tile", "entries", "*", "*"))
	w.must(err)
	w.must(os.WriteFile(bundles[0], []byte(strings.ReplaceAll(w.read(bundles[0]), "reject", "accept")), 0o600))
	w.verifies(o, "--log", log).refuses(1, "does not match its signed checkpoint")
}

func TestUnreachableLogIsNoAnswer(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	w.verifies(w.authorizes(), "--log", server.URL, "--json").refuses(3, "search the log")
}
