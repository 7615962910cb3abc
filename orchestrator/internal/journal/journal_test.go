package journal

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

var caps = Caps{PerContent: 3, PerLineage: 20, Faults: 30}

func open(t *testing.T, state home.State) *Journal {
	t.Helper()
	j, err := Open(t.Context(), state, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { j.Close() })
	return j
}

func newJob() *evidence.Evidence {
	id, digest := strings.Repeat("a", 40), strings.Repeat("b", 64)
	return &evidence.Evidence{
		Format: evidence.Format, Job: NewJobID(), Salt: NewSalt(),
		Candidate: evidence.Candidate{Commit: id, Tree: id, Content: digest}, Packet: evidence.Packet{Digest: digest},
		Policy: evidence.Policy{Model: &evidence.ModelPolicy{}}, Sandbox: &evidence.Sandbox{Identity: randomHex(16)},
	}
}

func TestJobAndIdentityAreSingleUseAcrossACrash(t *testing.T) {
	state := home.State(t.TempDir())
	j, first := open(t, state), newJob()
	if _, err := j.Reserve(first, caps); err != nil {
		t.Fatal(err)
	}
	j.Close()

	j = open(t, state)
	sameIdentity, sameJob, fresh := newJob(), newJob(), newJob()
	sameIdentity.Sandbox, sameJob.Job = first.Sandbox, first.Job
	for _, e := range []*evidence.Evidence{sameIdentity, sameJob} {
		if _, err := j.Reserve(e, caps); !errors.Is(err, ledger.ErrClaimed) || e.Attempt != 0 {
			t.Errorf("attempt %d, error %v", e.Attempt, err)
		}
	}
	if _, err := j.Conclude(first); err == nil {
		t.Error("an interrupted attempt got a second verdict")
	}
	if _, err := j.Reserve(fresh, caps); err != nil || fresh.Attempt != 2 {
		t.Errorf("attempt %d, error %v", fresh.Attempt, err)
	}
}

func TestObjectionOutlastsALedgerThatCannotWrite(t *testing.T) {
	state := home.State(t.TempDir())
	j := open(t, state)
	attempt, err := j.Reserve(newJob(), caps)
	if err != nil {
		t.Fatal(err)
	}
	j.Close()
	if _, err := attempt.RecordSubmission(evidence.Submission{Verdict: receipt.Reject}); err == nil {
		t.Fatal("a closed ledger wrote")
	}

	if stored, err := open(t, state).Stored(newJob()); stored == nil || stored.Evidence.Verdict != receipt.Reject {
		t.Errorf("got %+v, %v", stored, err)
	}
}

func TestOneAttemptPerContentRunsAtATime(t *testing.T) {
	j := open(t, home.State(t.TempDir()))
	var reserved atomic.Int32
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			if _, err := j.Reserve(newJob(), caps); err == nil {
				reserved.Add(1)
			}
		})
	}
	group.Wait()
	if reserved.Load() != 1 {
		t.Errorf("%d attempts run", reserved.Load())
	}
}

func TestAReservationPassesABurstOfVerdicts(t *testing.T) {
	const burst = 100
	j := open(t, home.State(t.TempDir()))
	var concluded atomic.Int32
	var group sync.WaitGroup
	j.counting.Lock()
	for range burst {
		group.Go(func() {
			refused := newJob()
			refused.Fail(evidence.NoWorker, errors.New("none came"))
			if _, err := j.Conclude(refused); err != nil {
				t.Error(err)
			}
			concluded.Add(1)
		})
	}
	// The pauses let the verdicts, and then the reservation, get in line.
	time.Sleep(100 * time.Millisecond)
	time.AfterFunc(100*time.Millisecond, j.counting.Unlock)
	if _, err := j.Reserve(newJob(), caps); err != nil {
		t.Error(err)
	}
	ahead := concluded.Load()
	group.Wait()
	if ahead > burst/2 {
		t.Errorf("the reservation waited for %d of %d verdicts", ahead, burst)
	}
}
