package evidence

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/probes"
)

func approved() *Evidence {
	e := &Evidence{
		Policy:      Policy{Probes: probes.Required(), Model: &ModelPolicy{}},
		Packet:      Packet{Changes: []packets.Change{{Path: "a", Coverage: packets.Shown}, {Path: "b", Coverage: packets.Excused}}},
		Sandbox:     &Sandbox{Gone: true},
		Probes:      []probes.Result{{Name: "cgroups", Outcome: probes.Gap}},
		Checks:      &Checks{Findings: []Finding{{Finding: review.Finding{Severity: review.Major}}}},
		Submissions: []Submission{{Verdict: receipt.Approve, Coverage: &Coverage{Pages: 2}}},
	}
	for _, name := range probes.Required() {
		e.Probes = append(e.Probes, probes.Result{Name: name, Outcome: probes.Pass})
	}
	return e
}

var blocker = []Finding{{Finding: review.Finding{Severity: review.Blocker}}}

// spoilers are the ways in which an approval that would authorize can go wrong.
var spoilers = []struct {
	name    string
	spoil   func(*Evidence)
	verdict receipt.Verdict
	reason  Code
}{
	{"no sandbox", func(e *Evidence) { e.Sandbox = nil }, receipt.Incomplete, SandboxFailed},
	{"no probes", func(e *Evidence) { e.Probes = nil }, receipt.Incomplete, ProbeFailed},
	{"failed probe", func(e *Evidence) { e.Probes = append(e.Probes, probes.Result{Name: "x", Outcome: probes.Fail}) }, receipt.Incomplete, ProbeFailed},
	{"required gap", func(e *Evidence) { e.Policy.Probes = []string{"cgroups"} }, receipt.Incomplete, ProbeFailed},
	{"no checks", func(e *Evidence) { e.Checks = nil }, receipt.Incomplete, HostFailed},
	{"sandbox left", func(e *Evidence) { e.Sandbox = &Sandbox{} }, receipt.Incomplete, TeardownFailed},
	{"gate failed", func(e *Evidence) { e.Fail(GateFailed, errors.New("x")) }, receipt.Incomplete, GateFailed},
	{"terminal", func(e *Evidence) { e.Terminals = []Terminal{{}} }, receipt.Incomplete, TerminalAttached},
	{"unknown failure", func(e *Evidence) { e.Fail("new", errors.New("x")) }, receipt.Incomplete, "new"},
	{"cancelled", func(e *Evidence) { e.Stop(context.Background()) }, receipt.Incomplete, Cancelled},
	{"unseen file", func(e *Evidence) { e.Packet.Changes[0].Coverage = packets.Unseen }, receipt.Incomplete, FileUnseen},
	{"unset coverage", func(e *Evidence) { e.Packet.Changes[0].Coverage = "" }, receipt.Incomplete, FileUnseen},
	{"masked line", func(e *Evidence) { e.Packet.Secrets = []Secret{{}} }, receipt.Revise, SecretMasked},
	{"checks blocker", func(e *Evidence) { e.Checks = &Checks{Findings: blocker} }, receipt.Revise, BlockerStands},
	{"no answer", func(e *Evidence) { e.Submissions = nil }, receipt.Incomplete, NoAnswer},
	{"flawed answer", answers(Submission{Verdict: receipt.Approve, Flaw: "x", Coverage: &Coverage{}}), receipt.Incomplete, BadAnswer},
	{"approve, then nonsense", func(e *Evidence) { e.Submissions = append(e.Submissions, Submission{Flaw: "x"}) }, receipt.Incomplete, BadAnswer},
	{"unconfirmed answer", answers(Submission{Verdict: receipt.Approve}), receipt.Incomplete, BadAnswer},
	{"unread page", answers(Submission{Verdict: receipt.Approve, Coverage: &Coverage{UnreadPages: []int{2}}}), receipt.Incomplete, DiffUnread},
	{"model blocker", answers(Submission{Verdict: receipt.Approve, Blocker: true, Coverage: &Coverage{}}), receipt.Approve, BlockerStands},
	{"revise", answers(Submission{Verdict: receipt.Revise}), receipt.Revise, NotApproved},
	{"reject, then approve", func(e *Evidence) {
		e.Submissions = append([]Submission{{Verdict: receipt.Reject}, {Verdict: receipt.Revise}}, e.Submissions...)
	}, receipt.Reject, NotApproved},
	{"no model", func(e *Evidence) { e.Policy.Model = nil }, receipt.Checked, NoModel},
	{"worktree", func(e *Evidence) { e.Candidate.Worktree = true }, receipt.Approve, Worktree},
	{"earlier reject", func(e *Evidence) { e.History.Objected = 1 }, receipt.Approve, EarlierObjection},
	{"earlier blocker", func(e *Evidence) { e.History.Blocked = 1 }, receipt.Approve, EarlierObjection},
	{"earlier cancel", func(e *Evidence) { e.History.Cancelled = 1 }, receipt.Approve, EarlierCancel},
}

func answers(s Submission) func(*Evidence) {
	return func(e *Evidence) { e.Submissions = []Submission{s} }
}

func TestEachRuleAloneWithholdsAuthority(t *testing.T) {
	sound := approved()
	if sound.Judge(); !sound.Authorizes || sound.Verdict != receipt.Approve {
		t.Fatalf("a sound approval gave %s: %v", sound.Verdict, sound.Reasons)
	}
	for _, c := range spoilers {
		e := approved()
		c.spoil(e)
		if e.Judge(); e.Authorizes || e.Verdict != c.verdict || len(e.Reasons) != 1 || !e.Has(c.reason) {
			t.Errorf("%s: %s, authorizes %v, for %v; want %s for %s", c.name, e.Verdict, e.Authorizes, e.Reasons, c.verdict, c.reason)
		}
	}
}

func TestFaultsNeverCancelOut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		e := approved()
		var names []string
		for range 2 + random.IntN(3) {
			c := spoilers[random.IntN(len(spoilers))]
			c.spoil(e)
			names = append(names, c.name)
		}
		e.Judge()
		answer := e.Answer()
		switch {
		case e.Authorizes || len(e.Reasons) == 0:
			t.Fatalf("%q authorizes", names)
		case answer != nil && answer.Objects() && e.Verdict != answer.Verdict:
			t.Fatalf("%q lost an objection: %s", names, e.Verdict)
		case (e.Verdict == receipt.Checked || e.Verdict == receipt.Approve) && (e.Checks == nil || e.Sandbox == nil || !e.Sandbox.Gone):
			t.Fatalf("%q looks clean", names)
		}
	}
}
