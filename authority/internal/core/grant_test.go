package core

import (
	"errors"
	"slices"
	"strings"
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

func TestATokenThatWasSeenBeforeVouchesForNoOther(t *testing.T) {
	h := newHome(t)
	a := h.agent("bot", "tool:*")
	a.runs("ls", actor.Granted)
	stranger := h.agent("other").token
	forged := a.token[:strings.LastIndex(a.token, ".")] + stranger[strings.LastIndex(stranger, "."):]
	for range 2 {
		if _, err := h.Authenticate(forged); !errors.Is(err, actor.ErrUnknown) {
			t.Errorf("a token with another's signature: %v", err)
		}
	}
	must(h.Remove("owner", a.name))
	h.agent("bot", "tool:*").runs("ls", actor.Granted)
	a.runs("ls", actor.Removed)
}

func TestAKeyKeepsItsLiveNameThoughTheClockSteppedBack(t *testing.T) {
	h := newHome(t)
	key := h.pair("old", actor.Agent)
	must(h.Remove("owner", "old"))
	h.wait(-time.Hour)
	must(h.ApprovePairing("owner", must(h.RequestPairing(actor.NewPairRequest("new", actor.Agent, key))).Code, ""))
	for range 64 { // The members are loaded in the order of a map.
		if name := must(must(Open(h.options)).Authenticate(actor.Token(key))).Name(); name != "new" {
			t.Fatalf("the key is that of %s", name)
		}
	}
}
