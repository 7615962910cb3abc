package core

import (
	"fmt"

	"github.com/sequester/sequester/internal/actor"
)

func denial(why actor.Reason, scope actor.Scope, explanation string) verdict {
	return verdict{Decision: actor.Decision{Reason: why, Scope: scope, Explanation: explanation}}
}

func (c *Caller) deny(why actor.Reason, scope actor.Scope) verdict {
	return denial(why, scope, c.explain(why, scope))
}

// explain says nothing that the caller did not say or hold, so a denial cannot tell it
// what else exists.
func (c *Caller) explain(why actor.Reason, scope actor.Scope) string {
	switch why {
	case actor.NotGranted:
		return fmt.Sprintf("%s does not have %s; the owner can give it with `sequester grant`", c.member.name, scope)
	case actor.ScopeRevoked:
		return fmt.Sprintf("the owner has revoked %s", scope)
	case actor.ScopeExpired:
		return fmt.Sprintf("the grant of %s has expired", scope)
	case actor.Removed:
		return "the owner has removed this actor"
	case actor.OutsideCapability:
		return fmt.Sprintf("the capability does not cover %s", scope)
	case actor.CapabilityExpired:
		return "the capability has expired"
	case actor.CapabilityRevoked:
		return "the capability was revoked"
	case actor.CapabilityUnknown:
		return "you have no live capability with that id"
	case actor.OwnerDenied:
		return "the owner said no"
	case actor.ApprovalTimedOut:
		return "the call needs the owner's approval, which did not come in time; the owner answers with `sequester approvals`"
	case actor.GateProven:
		return "this tool is always denied, to show that the gate is in place"
	}
	return string(why)
}
