package main

import (
	"errors"
	"testing"

	"github.com/sequester/sequester/internal/actor"
)

func TestAgentPairsAsksAndRecalls(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	a, code := d.askToPair("pi")
	if _, err := a.WhoAmI(t.Context()); !errors.Is(err, actor.ErrPending) {
		t.Fatalf("before the approval: %v", err)
	}
	w.run(0, "actors", "approve", code)
	a.hooks("ls", "{}", actor.NotGranted)
	w.run(0, "grant", "pi", "tool:ls", "memory:read:travel")
	a.hooks("ls", "no JSON", actor.Granted)
	w.run(0, "memory", "put", "travel", "a window seat")
	recalled, err := a.Recall(t.Context())
	w.must(err)
	w.wantIn(recalled.Context, "| a window seat")
	w.wantIn(d.atDoorURL(a.token).request("GET", "/v1/whoami", "").wants(200), `"name":"pi"`)
}
