package orchestrator

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/custody"
)

func TestWorkerThatIsNotHeardPullsNoTickets(t *testing.T) {
	unheard := func(context.Context, []byte) ([]byte, error) { return nil, errors.New("no reply") }
	l := newLanes(&worker{log: slog.New(slog.DiscardHandler), daemon: unheard})
	open := &lane{}
	open.pulling, open.stop = context.WithCancel(t.Context())
	l.known["lane"] = open
	if l.update(t.Context()); open.taken() {
		t.Error("it still pulls")
	}
}

func TestWorkerSaysSoIfItCannotReadAllOfTheTerms(t *testing.T) {
	t.Setenv("SEQUESTER_HOME", t.TempDir())
	catalog, err := config.LoadCatalog("")
	if err != nil {
		t.Fatal(err)
	}
	offered, err := catalog.Offered()
	if err != nil {
		t.Fatal(err)
	}
	desk := custody.NewDesk(custody.DeskOptions{Offered: offered, Lease: shortPause})
	later := func(_ context.Context, request []byte) ([]byte, error) {
		return bytes.ReplaceAll(desk.Answer("alpha", "key", request), []byte(`"limits"`), []byte(`"later_limits"`)), nil
	}
	var log strings.Builder
	l := newLanes(&worker{log: slog.New(slog.NewTextHandler(&log, nil)), daemon: later, catalog: catalog})
	if l.update(t.Context()); !strings.Contains(log.String(), "run the same version") {
		t.Errorf("it logged:\n%s", &log)
	}
}
