package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

// lifts demands that the owner's keep lifts exactly these reasons, in a receipt that stands.
func (w *world) lifts(o outcome, reasons ...string) (kept string) {
	w.Helper()
	kept, said := w.keepsJob(o.Job)
	w.wantIn(said, "Lifted "+strings.Join(reasons, ", ")+".")
	w.run(0, "verify", kept, "--key", o.Key, "--authorizing", "--any-base", "--allow-owner", "--log", w.keeps("export"))
	return kept
}

func (w *world) cannotLift(o outcome, reason string) {
	w.Helper()
	w.start("decide", o.Job, "keep", "--reason", "it looks right").refuses(3, "nobody can lift "+reason)
}

func TestNobodyLiftsTestsThatHadNoSandbox(t *testing.T) {
	w := newWorld(t)
	w.configure("toolchains: {gone: 'sha256:" + strings.Repeat("0", 64) + "'}\ntests: {unit: {command: 'true', runtime: gone}}")
	w.cannotLift(w.startReview("--test", "unit").concludes(3, "incomplete", "sandbox_failed"), "sandbox_failed")
	w.lifts(w.startReview("--test", "kill -TERM 1; sleep 600").concludes(3, "incomplete", "test_unfinished"), "test_unfinished")
}

func TestRestatementShedsNoFailedGate(t *testing.T) {
	w := newWorld(t)
	w.model(func(provider.Request) provider.Reply {
		return provider.Reply{Calls: slices.Repeat(calls("submit_review", submission("reject")).Calls, 11)}
	})
	first := w.startReview().concludes(1, "reject", "gate_failed", "not_approved")
	w.cannotLift(first, "gate_failed")
	w.must(os.Remove(first.Evidence))
	w.cannotLift(w.startReview().concludes(1, "reject", "not_approved"), "gate_failed")
}

func TestRestatementForASnapshotCannotBeLifted(t *testing.T) {
	w := newWorld(t)
	w.model(submits(submission("reject")))
	w.must(os.Remove(w.startReview().concludes(1, "reject", "not_approved").Evidence))
	w.repo.Git("reset", "-q", "main")
	w.cannotLift(w.startReview("--worktree").concludes(1, "reject", "not_approved", "worktree"), "worktree")
}

func TestKeepNamesEveryObjectionThatItLifts(t *testing.T) {
	w := newWorld(t)
	w.model(submits(submission("revise")))
	first := w.startReview().concludes(1, "revise", "not_approved")
	w.lifts(first, "not_approved")
	w.model(submits(submission("reject")))
	w.startReview("--again").concludes(1, "reject", "not_approved", "earlier_objection")
	w.lifts(first, "earlier_objection", "not_approved")

	checked := w.start("review", "--json", "--assignment", w.newFile(w.run(0, "assignment", "draft", "--path", "docs/")))
	w.lifts(checked.concludes(1, "revise", "blocker_stands", "no_model"), "blocker_stands", "earlier_objection", "no_model")
}

func TestKeepOfTheChecksReviseSupersedesNothing(t *testing.T) {
	w := newWorld(t)
	approved := w.authorizes()
	outside := w.startReview("--assignment", w.fileOf(w.draft("--path", "docs/"))).concludes(1, "revise", "blocker_stands")
	w.run(0, "release", w.lifts(outside, "blocker_stands"), "--artifact", w.newFile("one"))
	w.run(0, "verify", approved.Receipt, "--key", approved.Key, "--authorizing", "--any-base", "--log", w.keeps("export"))
}

func TestPathIsNotFixedByLeavingTheAssignmentOut(t *testing.T) {
	w := newWorld(t)
	w.startReview("--assignment", w.fileOf(w.draft("--path", "docs/"))).concludes(1, "revise", "blocker_stands")
	p := w.startReview()
	p.concludes(0, "approve")
	w.wantIn(p.stdout.String(), `"fate": "unconfirmed"`)
}

func TestAssignedUploadGoesThroughAPanelATestAndTheOwner(t *testing.T) {
	bothWays(t, panelConfig+"tests: {unit: {command: 'grep -q + add.py'}}\nadmission: {require_assignment: true}", func(w *world) {
		folder := filepath.Join(w.TempDir(), "receipts")
		review := func() *process {
			a := w.draft("--reviewer", "most", "--test", "unit", "--receipt-folder", folder)
			return w.startPanel("most", "--test", "unit", "--packet", w.exportPacket(), "--assignment", w.fileOf(a))
		}
		w.members(approves, approves, revises)
		outvoted := review().concludes(3, "approve", "test_failed")
		kept := w.lifts(outvoted, "test_failed")

		w.members(approves, revises, revises)
		objected := review().concludes(1, "revise", "test_failed", "no_quorum", "not_approved", "not_approved")
		w.wantAttempt(objected, 2, 2)
		w.start("verify", kept, "--key", outvoted.Key, "--log", w.keeps("export")).refuses(1, "superseded")

		// Without its evidence the objection still answers, and the owner hears of the test.
		w.must(os.Remove(objected.Evidence))
		restated := review().concludes(1, "revise", "not_approved")
		w.wantFiled(folder, restated)
		kept = w.lifts(restated, "no_quorum", "not_approved", "test_failed")
		w.run(0, "decide", outvoted.Job, "discard", "--reason", "not wanted")
		w.start("verify", kept, "--key", outvoted.Key, "--log", w.keeps("export")).refuses(1, "decision to discard")
	})
}

func TestKilledAssignedPanelIsUsedUpAndUnliftableAfterACatchUp(t *testing.T) {
	w := newPanelWorld(t)
	w.run(0, "review")
	backup := w.keeps("backup")
	assigned := func() []string {
		return []string{"--test", "false", "--assignment", w.fileOf(w.draft("--reviewer", "most", "--test", "false"))}
	}
	asked := make(chan struct{}, 1)
	w.members(approves, approves, func(r provider.Request) provider.Reply {
		if r.Turn == 0 { // Its flaw keeps the member going.
			return calls("submit_review", submission("reject", finding("grave", 2, "a - b")))
		}
		asked <- struct{}{}
		return stalls(r)
	})
	first := assigned()
	p := w.startPanel("most", first...)
	w.eventually("the dissent is on record", func() bool { return len(asked) > 0 })
	w.must(p.Process.Kill())
	_ = p.Wait()
	export := w.keeps("export")

	w.losesState()
	w.run(0, "ledger", "restore", backup)
	w.configure(panelConfig)
	w.run(0, "ledger", "catch-up", export)
	w.startPanel("most", first...).concludes(3, "incomplete", "assignment_used")
	w.cannotLift(w.startPanel("most", assigned()...).concludes(1, "reject", "interrupted", "test_failed", "not_approved"), "interrupted")
}
