package core

import (
	"slices"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

func TestARevocationReturnsWhenAGrantInItsPlaceExpires(t *testing.T) {
	h := newHome(t)
	a := h.agent("bot", "tool:*")
	forAnHour := func(scopes ...string) { a.grant(actor.Terms{Expires: h.time().Add(time.Hour)}, scopes...) }
	a.revoke("tool:bash", "tool:git_*", "tool:lifted")
	forAnHour("tool:bash", "tool:git_*", "tool:lifted", "tool:never_revoked")
	forAnHour("tool:bash")
	a.grant(actor.Terms{}, "tool:lifted")
	a.runs("bash", actor.Granted)
	h.restart()
	h.wait(time.Hour)
	for tool, want := range map[string]actor.Reason{"bash": actor.ScopeRevoked, "git_log": actor.ScopeRevoked, "lifted": actor.Granted, "never_revoked": actor.Granted} {
		a.runs(tool, want)
	}
	if got := must(h.Actor(a.name)).Revoked; !slices.Equal(got, []actor.Scope{"tool:bash", "tool:git_*"}) {
		t.Errorf("listed as revoked: %v", got)
	}

	forAnHour("tool:bash")
	a.revoke("tool:*")
	a.grant(actor.Terms{}, "tool:*")
	a.runs("bash", actor.ScopeRevoked)
}

func TestOwnToolsCannotSeemRevokedOrHeld(t *testing.T) {
	h := newHome(t)
	a := h.agent("bot", "tool:*")
	for _, scope := range []string{"tool:mcp__sequester__cap_mint", "tool:MCP_sequester_memory_*", "tool:sequester__*"} {
		_, revoking := h.Revoke("owner", a.name, []string{scope})
		_, holding := h.Grant("owner", a.name, []string{scope}, actor.Terms{Hold: true})
		if !problem.IsInput(revoking) || !problem.IsInput(holding) {
			t.Errorf("%s: %v, and %v", scope, revoking, holding)
		}
	}
	a.revoke("tool:mcp__*", "tool:mcp__sequester__other")
}
