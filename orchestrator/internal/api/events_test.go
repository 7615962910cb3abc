package api

import (
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func TestStreamKeepsTextInsideItsEvent(t *testing.T) {
	overBoth(t, func(b *bench) {
		next := b.start().tcp().ask("GET /v1/jobs/j/events", "", bearer(b.operator)).events()
		b.jobs.events <- wire.Job{ID: "j", State: wire.Running, Lineage: "a\r\n\nevent: job\ndata: {}\n\n"}
		if event := next(); !strings.HasPrefix(event, "event: job\ndata: {") || strings.Count(event, "\n") != 2 || !strings.HasSuffix(event, "}\n") {
			b.Errorf("%q", event)
		}
		b.jobs.events <- wire.Job{ID: "j", State: wire.Done}
		if b.wantIn(next(), `"state":"done"`); next() != "" {
			b.Error("the stream goes on")
		}
	})
}

func TestRevocationEndsStreams(t *testing.T) {
	t.Parallel()
	for _, silent := range []bool{false, true} {
		b := newBench(t)
		if silent {
			b.limits.recheck = time.Millisecond
		}
		next := b.start().tcp().ask("GET /v1/events", "", bearer(b.operator)).events()
		b.revoke("ci")
		if !silent {
			b.jobs.events <- wire.Job{ID: "unseen"}
		}
		if b.wantIn(next(), "event: problem\n", `"status":401`); next() != "" {
			t.Error("the stream goes on")
		}
		b.eventually("the watch ends", func() bool { return b.jobs.watching.Load() == 0 })
	}
}
