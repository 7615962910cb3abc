package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (w *world) keepsJob(job string) (receiptPath, said string) {
	w.Helper()
	receiptPath = filepath.Join(w.TempDir(), "kept.tlog-proof")
	return receiptPath, w.run(0, "decide", job, "KEEP", "--reason", "a private remark", "--out", receiptPath)
}

func TestOwnerLiftsAReasonOnTheRecord(t *testing.T) {
	w := newWorld(t)
	w.model(submits(submission("reject")))
	o := w.startReview().concludes(1, "reject", "not_approved")
	kept, said := w.keepsJob(o.Job)
	w.wantIn(said, "Lifted not_approved.")

	gate := []string{"verify", kept, "--key", o.Key, "--evidence", o.Evidence, "--authorizing", "--onto", "main"}
	w.start(gate...).refuses(1, "--allow-owner")
	gate = append(gate, "--allow-owner")
	w.wantIn(w.run(0, append(gate, "--json")...), `"verdict": "reject"`, `"basis": "owner"`, `"authorizes": true`)
	w.run(1, "verify", o.Receipt, "--key", o.Key, "--authorizing", "--onto", "main", "--allow-owner")
	if log := w.run(0, "ledger", "log", "--job", o.Job); strings.Contains(log, "private remark") || !strings.Contains(log, "basis owner") {
		t.Errorf("got\n%s", log)
	}

	artifact := w.newFile("one")
	w.run(0, "release", kept, "--artifact", artifact)
	w.startReview().concludes(1, "reject", "not_approved") // The lift is no answer to anyone else.
	w.run(0, append(gate, "--log", w.keeps("export"))...)
	w.wantIn(w.run(0, "ledger", "audit"), "keep by the owner: reject, authorizes by lifting not_approved")

	w.run(0, "decide", o.Job, "discard", "--reason", "on second thoughts")
	w.start(append(gate, "--log", w.keeps("export"))...).refuses(1, "decision to discard")
	w.start("release", kept, "--artifact", artifact).refuses(3, "since the owner kept it")
	again, said := w.keepsJob(o.Job)
	w.wantIn(said, "not_approved, ruled_out")
	w.start("release", kept, "--artifact", artifact).refuses(3, "since the owner kept it")
	w.run(0, "release", again, "--artifact", artifact)
}

func TestDiscardOutlastsARestoreAndBarsTheContent(t *testing.T) {
	w := newWorld(t)
	o, backup := w.authorizes(), w.keeps("backup")
	w.wantIn(w.run(0, "decide", o.Job, "keep", "--reason", "fine"), "No reason was lifted")
	w.must(os.RemoveAll(filepath.Dir(o.Evidence)))
	w.run(0, "decide", o.Job, "discard", "--reason", "not wanted")
	export := w.keeps("export")

	w.losesState()
	w.run(0, "ledger", "restore", backup)
	w.run(0, "ledger", "catch-up", export)
	w.startReview().concludes(3, "approve", "ruled_out")
	w.startReview().concludes(3, "approve", "ruled_out")
}

func TestNobodyLiftsWhatWasNotProven(t *testing.T) {
	w := newWorld(t)
	w.start("decide", "0123456789abcdef", "keep", "--reason", "x").refuses(3, "no ledger")
	w.repo.Write("add.py", "uncommitted\n")
	o := w.startReview("--worktree").concludes(3, "approve", "worktree")
	before := w.run(0, "ledger", "log")
	w.start("decide", o.Job, "keep", "--reason", "x").refuses(3, "nobody can lift worktree")
	w.start("decide", o.Job, "approve", "--reason", "x").refuses(2, "keep, revise or discard")
	w.start("decide", o.Job, "discard", "--reason", " ").refuses(2, "--reason")
	w.start("decide", o.Job, "discard", "--reason", strings.Repeat("x", 5000)).refuses(2, "--reason")
	w.start("decide", "../ledger", "discard", "--reason", "x").refuses(2, "no job")
	if w.run(0, "ledger", "log") != before {
		t.Error("a refusal was recorded")
	}
}

func TestOperatorDecidesOnlyOnItsOwnJobsAndLiftsNothing(t *testing.T) {
	w := newWorld(t)
	d := w.serveTLS("")
	author, other := d.remote(d.token("author", "operator")), d.remote(d.token("other", "operator"))
	var o outcome
	w.must(json.Unmarshal([]byte(author.run(0, "review", "--json")), &o))

	other.start("decide", o.Job, "discard", "--reason", "x").refuses(3, "another submitter's")
	w.wantIn(author.run(0, "decide", o.Job, "keep", "--reason", "mine"), "No reason was lifted")
	kept, _ := w.keepsJob(o.Job)
	w.run(0, "verify", kept, "--key", o.Key, "--authorizing", "--any-base", "--allow-owner")

	var listed struct {
		Decisions []struct{ By, Reason string }
	}
	d.request("GET", "/v1/jobs/"+o.Job+"/decisions", "").into(200, &listed)
	if got := listed.Decisions; len(got) != 2 || got[0].By != "token:author" || got[0].Reason != "mine" || got[1].By != "owner" {
		t.Errorf("got %+v", got)
	}
}

func TestOperatorCannotUseUpTheOwnersDecisions(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	token := d.token("author", "operator")
	var o outcome
	w.must(json.Unmarshal([]byte(d.remote(token).run(0, "review", "--json")), &o))
	for range 100 {
		d.as(token).request("POST", "/v1/jobs/"+o.Job+"/decisions", `{"choice":"keep","reason":"mine"}`).wants(200)
	}
	d.remote(token).start("decide", o.Job, "keep", "--reason", "mine").refuses(3, "100 decisions")
	w.run(0, "decide", o.Job, "discard", "--reason", "no")
}
