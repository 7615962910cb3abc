package api

import (
	"net"
	"os"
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

func TestHeartbeatsKeepAStreamPastEveryTimeout(t *testing.T) {
	overBoth(t, func(b *bench) {
		b.limits.heartbeat, b.limits.patience, b.limits.idle = 50*time.Millisecond, 500*time.Millisecond, 50*time.Millisecond
		next := b.start().tcp().ask("GET /v1/events", "", bearer(b.operator)).events()
		for range 15 {
			if event := next(); event != ":\n" {
				b.Fatalf("%q", event)
			}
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

func TestShutdownWaitsOnlyForRunningJobs(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.options.Serve.Drain, b.limits.linger, b.jobs.file = time.Hour, 2*time.Second, []byte("receipt")
	running := b.start().socket().ask("GET /v1/jobs/j/events", "").events()
	b.jobs.events <- wire.Job{State: wire.Running}
	b.wantIn(running(), "running")
	queued, all := b.socket().ask("GET /v1/jobs/queued/events", "").events(), b.socket().ask("GET /v1/events", "").events()
	b.wantIn(queued(), "queued")

	b.stop()
	b.wantIn(queued()+queued(), "event: problem", `"status":503`)
	b.wantIn(all()+all(), "event: problem", `"status":503`)
	b.eventually("one watch is left", func() bool { return b.jobs.watching.Load() == 1 })
	b.jobs.events <- wire.Job{State: wire.Done}
	b.wantIn(running(), "done")
	b.socket().ask("GET /v1/jobs/j/files/"+wire.ReceiptFile, "").wants(200, "receipt")

	<-b.stopped
	if _, err := os.Lstat(b.options.Serve.Socket); err == nil {
		t.Error("the socket is left")
	}
	if port, err := net.Listen("tcp", b.address()); err == nil {
		b.must(port.Close())
	} else {
		t.Error(err)
	}
}

func TestShutdownGivesUpAfterTheDrain(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.options.Serve.Drain = 10 * time.Millisecond
	next := b.start().socket().ask("GET /v1/jobs/j/events", "").events()
	b.jobs.events <- wire.Job{State: wire.Running}
	b.wantIn(next(), "running")
	b.stop()
	b.eventually("the watch ends", func() bool { return b.jobs.watching.Load() == 0 })
}
