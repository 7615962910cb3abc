package journal

import (
	"errors"
	"strings"
	"testing"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

func TestATerminalOutlastsACrashAndARestore(t *testing.T) {
	hex := strings.Repeat("c", 64)
	terminal := evidence.Terminal{Grant: hex, Requester: hex, Owner: hex}
	alone := newJob()
	alone.Sandbox.Backend, alone.Policy.Host = "userns", "builtin"
	for _, e := range []*evidence.Evidence{alone, newPanel()} {
		state := home.State(t.TempDir())
		j := open(t, state)
		attempt, err := j.Reserve(e, caps)
		if err != nil {
			t.Fatal(err)
		}
		if err := append(attempt.Seats(), attempt)[0].RecordTerminal("0a", terminal); err != nil {
			t.Fatal(err)
		}
		restored := caughtUp(t, j)
		j.Close()
		for _, after := range []*Journal{restored, open(t, state)} {
			record, err := after.Settle(e.Job)
			if err != nil || !record.Evidence.Has(evidence.TerminalAttached) || endingOf(record.Evidence) != entry.Spent {
				t.Errorf("got %+v, %v", record, err)
			}
			if err := after.RecordTerminal("0b", terminal); !errors.Is(err, ledger.ErrClaimed) {
				t.Errorf("the grant was used again: %v", err)
			}
		}
	}
}
