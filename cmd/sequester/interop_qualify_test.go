//go:build interop

package main

import (
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

func TestHostQualifiesWithOneCall(t *testing.T) {
	eachHost(t, true, func(w *world, h realHost) {
		w.configure(needsQualification)
		w.model(plays([]provider.Call{h.call("submit_review", submission("approve"))}))
		w.refusedFor("not_qualified", "--host", h.name)
		q := w.qualify("--host", h.name)[0]
		w.wantRequests(1)
		w.Logf("the request has %d bytes", len(w.sent()))
		w.wantIn(w.read(w.authorizes("--host", h.name).Evidence), q.Job, q.Runtime)
	})
}
