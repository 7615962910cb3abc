package journal

import (
	"errors"
	"testing"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/orchestrator/internal/assignment"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

func wantRefusal(t *testing.T, err error, code evidence.Code) {
	t.Helper()
	if refusal, ok := errors.AsType[*evidence.Refusal](err); !ok || refusal.Code != code {
		t.Errorf("got %v, want %s", err, code)
	}
}

// The probes lie between CheckStanding and Reserve.
func TestReservationChecksTheAssignmentAgain(t *testing.T) {
	j := open(t, home.State(t.TempDir()))
	admitted := func(generation int64) *evidence.Evidence {
		a, e := &assignment.Assignment{Generation: generation}, newJob()
		_, id := j.assignmentID(a.Digest())
		e.Admission.Assignment = &evidence.Assignment{ID: id, Generation: generation, Expires: time.Now().Add(time.Hour)}
		if _, err := j.Assign(a, e.Lineage, nil); err != nil || j.CheckStanding(e) != nil {
			t.Fatalf("generation %d is not admitted: %v", generation, err)
		}
		return e
	}
	stale, expired, first, second := admitted(1), admitted(2), admitted(2), admitted(2)
	expired.Admission.Assignment.Expires = time.Now()
	reserve := func(e *evidence.Evidence) error { _, err := j.Reserve(e, caps); return err }
	wantRefusal(t, reserve(stale), evidence.AssignmentStale)
	wantRefusal(t, reserve(expired), evidence.AssignmentExpired)
	if err := reserve(first); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, reserve(second), evidence.AssignmentUsed)
}

type heldKey string

func (k heldKey) KeyFingerprint([]byte) string { return evidence.Digest([]byte(k)) }

func TestQualificationNeedsItsReservationAndItsTransportToMatch(t *testing.T) {
	j := open(t, home.State(t.TempDir()))
	route := Route{Host: "claude", Runtime: "one", Upstream: broker.Upstream{Model: "m"}, Account: Account{Provider: "p"}}
	otherHost, otherRuntime, otherModel, otherAccount := route, route, route, route
	otherHost.Host, otherRuntime.Runtime, otherModel.Upstream.Model, otherAccount.Account.Provider = "codex", "two", "n", "q"
	try := func(used Route, outcome broker.Outcome) {
		trial, err := j.ReserveTrial(newJob(), route)
		if err == nil {
			err = errors.Join(trial.Connect(used.Upstream, used.Account, heldKey("k")),
				trial.RecordCall(evidence.Call{Number: 1, Stage: string(broker.Settled), Outcome: string(outcome)}), trial.Close())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	unqualified := func(routes ...Route) {
		for _, r := range routes {
			_, _, err := j.Qualified(r, time.Hour)
			wantRefusal(t, err, evidence.NotQualified)
		}
	}
	try(otherModel, broker.Answered)
	try(otherAccount, broker.Answered)
	try(route, broker.Truncated)
	unqualified(route, otherModel, otherAccount)

	try(route, broker.Answered)
	if _, pin, err := j.Qualified(route, time.Hour); err != nil || pin.Key != heldKey("k").KeyFingerprint(nil) {
		t.Errorf("got %+v, %v", pin, err)
	}
	unqualified(otherHost, otherRuntime, otherModel, otherAccount)
}
