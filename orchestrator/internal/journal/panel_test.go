package journal

import (
	"errors"
	"testing"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

func newPanel() *evidence.Evidence {
	e := newJob()
	member := e.Policy
	e.Policy = evidence.Policy{Panel: &evidence.PanelPolicy{Quorum: 1, Members: []evidence.Policy{member, member}}}
	for _, name := range []string{"a", "b"} {
		e.AddMember(name, NewJobID(), NewSalt(), member).Sandbox = newJob().Sandbox
	}
	for _, r := range append(e.Reviews(), e) {
		r.Sandbox.Backend, r.Policy.Host = "userns", "builtin"
	}
	return e
}

func TestMembersObjectionOutlastsALedgerThatCannotWrite(t *testing.T) {
	state := home.State(t.TempDir())
	j := open(t, state)
	attempt, err := j.Reserve(newPanel(), caps)
	if err != nil {
		t.Fatal(err)
	}
	seats := attempt.Seats()
	if _, err := seats[0].RecordSubmission(evidence.Submission{Verdict: receipt.Approve, Coverage: &evidence.Coverage{}}); err != nil {
		t.Fatal(err)
	}
	j.Close()
	if _, err := seats[1].RecordSubmission(evidence.Submission{Verdict: receipt.Revise}); err == nil {
		t.Fatal("a closed ledger wrote")
	}

	j = open(t, state)
	if stored, err := j.Stored(newJob()); stored == nil || stored.Evidence.Verdict != receipt.Revise {
		t.Errorf("got %+v, %v", stored, err)
	}
	for left, err := range j.log.Values(openPrefix) {
		t.Errorf("%s is still open: %v", left.Key, err)
	}
}

func TestSeatsSandboxIsSingleUse(t *testing.T) {
	e := newPanel()
	e.Members()[1].Sandbox = e.Members()[0].Sandbox
	if _, err := open(t, home.State(t.TempDir())).Reserve(e, caps); !errors.Is(err, ledger.ErrClaimed) {
		t.Errorf("got %v", err)
	}
}

// The log of a ledger that died mid-panel has no end to replay.
func TestCatchUpLeavesAnOpenPanelItsObjection(t *testing.T) {
	source := open(t, home.State(t.TempDir()))
	attempt, err := source.Reserve(newPanel(), caps)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := attempt.Seats()[1].RecordSubmission(evidence.Submission{Verdict: receipt.Reject}); err != nil {
		t.Fatal(err)
	}

	stored, err := caughtUp(t, source).Stored(newJob())
	if err != nil || stored.Evidence.Statement(nil).Basis != receipt.BasisPanel || stored.Evidence.Members()[1].Vote != receipt.Reject {
		t.Errorf("got %+v, %v", stored, err)
	}
}

// caughtUp replays source into a new ledger, and opens that anew.
func caughtUp(t *testing.T, source *Journal) *Journal {
	state := home.State(t.TempDir())
	restored := open(t, state)
	for stored, err := range source.log.Entries(0) {
		set, claim, replayErr := replay(stored, restored.log.Get)
		_, appendErr := restored.log.Append(ledger.Batch{Entries: [][]byte{stored.Data}, Set: set, Claim: claim})
		if err := errors.Join(err, replayErr, appendErr); err != nil {
			t.Fatal(err)
		}
	}
	restored.Close()
	return open(t, state)
}
