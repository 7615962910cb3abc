package core

import (
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

func TestAnOccupantIsJudgedWithoutACredential(t *testing.T) {
	h := newHome(t)
	h.agent("paired", "tool:*")
	if _, err := h.Enrol("owner", "paired"); err == nil {
		t.Error("a sandbox took a paired agent's name")
	}
	for _, name := range []string{"paired", "nobody"} {
		if _, err := h.Occupant(name); err == nil {
			t.Errorf("%s is an occupant", name)
		}
	}

	must(h.Enrol("owner", "Bot"))
	must(h.Grant("owner", "bot", []string{"tool:ls"}, actor.Terms{}))
	h.restart()
	bot := must(h.Occupant("bot"))
	runs := func(tool string, want actor.Reason) {
		t.Helper()
		if d := must(bot.Decide(t.Context(), actor.Call{Via: actor.ViaHook, Scope: tool})); d.Reason != want {
			t.Errorf("%s: got %s, want %s", tool, d.Reason, want)
		}
	}
	runs("ls", actor.Granted)
	runs("rm", actor.NotGranted)
	if token, _, _, err := bot.Mint([]string{"tool:ls"}, time.Minute); err == nil || token != "" {
		t.Error("it minted a token")
	}

	must(h.Remove("owner", "bot"))
	if _, err := h.Occupant("bot"); err == nil {
		t.Error("a removed actor is an occupant")
	}
	must(h.Enrol("owner", "bot"))
	must(h.Grant("owner", "bot", []string{"tool:ls"}, actor.Terms{}))
	runs("ls", actor.Removed)
}

func TestARemovedOccupantCanOnlyLeave(t *testing.T) {
	h := newHome(t)
	must(h.Enrol("owner", "bot"))
	bot := must(h.Occupant("bot"))
	event := actor.SandboxEvent{Identity: "0f", Backend: "userns", Purpose: actor.ForBot, Stage: actor.StageProven}
	connection := actor.Connection{Route: actor.RouteHost, Target: "a\nb" + strings.Repeat("c", 1<<20), Allowed: true, Reason: actor.Granted}
	must(bot.RecordSandbox(event))
	must(0, bot.RecordConnection("0f", connection))

	must(h.Remove("owner", "bot"))
	if err := bot.RecordConnection("0f", connection); err == nil || h.records[len(h.records)-1].(actor.ConnectionRecord).Allowed {
		t.Error("a connection was allowed")
	}
	if _, err := bot.RecordSandbox(event); err == nil {
		t.Error("a sandbox was recorded as proven")
	}
	event.Stage = actor.StageClosed
	must(bot.RecordSandbox(event))
	for story, err := range h.Stories(time.Time{}) {
		if err != nil || len(story.Subject) > 2*maxTarget || strings.Contains(story.Subject, "\n") {
			t.Errorf("the story is %.80q, %v", story.Subject, err)
		}
	}
}
