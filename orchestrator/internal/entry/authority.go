package entry

import (
	"github.com/sequester/sequester/internal/actor"
)

const (
	actorType      = "sequester/actor/v1"
	scopeType      = "sequester/scope/v1"
	permissionType = "sequester/permission/v1"
	approvalType   = "sequester/approval/v1"
	capabilityType = "sequester/capability/v1"
	claimType      = "sequester/claim/v1"
	custodyType    = "sequester/custody/v1"
	usageType      = "sequester/usage/v1"
	permitType     = "sequester/permit/v1"
	sandboxType    = "sequester/sandbox/v1"
	connectionType = "sequester/connection/v1"
)

// OfAuthority is an entry of the authority. It belongs to no job.
type OfAuthority struct {
	Head
	// Record is one of package actor's, by value.
	Record actor.Record
}

func newOfAuthority(typeLine string) Record {
	for _, r := range []actor.Record{
		actor.PairingRecord{}, actor.ScopeRecord{}, actor.PermissionRecord{}, actor.ApprovalRecord{}, actor.CapabilityRecord{},
		actor.ClaimRecord{}, actor.CustodyRecord{}, actor.UsageRecord{}, actor.PermitRecord{}, actor.SandboxRecord{}, actor.ConnectionRecord{},
	} {
		if e := (&OfAuthority{Record: r}); e.Type() == typeLine {
			return e
		}
	}
	return nil
}

// Type implements Entry.
func (e *OfAuthority) Type() string {
	switch e.Record.(type) {
	case actor.PairingRecord:
		return actorType
	case actor.ScopeRecord:
		return scopeType
	case actor.PermissionRecord:
		return permissionType
	case actor.ApprovalRecord:
		return approvalType
	case actor.CapabilityRecord:
		return capabilityType
	case actor.ClaimRecord:
		return claimType
	case actor.CustodyRecord:
		return custodyType
	case actor.UsageRecord:
		return usageType
	case actor.SandboxRecord:
		return sandboxType
	case actor.ConnectionRecord:
		return connectionType
	default:
		return permitType
	}
}

func (e *OfAuthority) lines(c *codec) {
	switch r := e.Record.(type) {
	case actor.PairingRecord:
		text(c, "actor", &r.Actor, isDigest)
		text(c, "change", &r.Change, changeOr(actor.ChangePaired))
		text(c, "kind", &r.Kind, oneOf(string(actor.Agent), string(actor.Device), string(actor.Sandbox)))
		text(c, "key", &r.Key, isDigest)
		text(c, "detail", &r.Detail, isDigest)
		e.Record = r
	case actor.ScopeRecord:
		text(c, "actor", &r.Actor, isDigest)
		text(c, "scope", &r.Scope, isDigest)
		text(c, "change", &r.Change, changeOr(actor.ChangeGranted))
		text(c, "detail", &r.Detail, isDigest)
		e.Record = r
	case actor.PermissionRecord:
		permissionLines(c, &r)
		e.Record = r
	case actor.ApprovalRecord:
		text(c, "actor", &r.Actor, isDigest)
		text(c, "held", &r.Held, isID)
		flag(c, "approved", &r.Approved)
		text(c, "detail", &r.Detail, isDigest)
		e.Record = r
	case actor.CapabilityRecord:
		text(c, "actor", &r.Actor, isDigest)
		text(c, "capability", &r.Capability, isID)
		text(c, "change", &r.Change, changeOr(actor.ChangeMinted))
		text(c, "parent", &r.Parent, optional(isID))
		number(c, "expires", &r.Expires)
		text(c, "detail", &r.Detail, isDigest)
		e.Record = r
	case actor.ClaimRecord:
		text(c, "actor", &r.Actor, isDigest)
		text(c, "detail", &r.Detail, isDigest)
		e.Record = r
	case actor.CustodyRecord:
		text(c, "action", &r.Action, isWord)
		text(c, "detail", &r.Detail, isDigest)
		e.Record = r
	case actor.UsageRecord:
		text(c, "actor", &r.Actor, isDigest)
		number(c, "of", &r.Of)
		text(c, "outcome", &r.Outcome, isWord)
		text(c, "detail", &r.Detail, isDigest)
		e.Record = r
	case actor.PermitRecord:
		text(c, "key", &r.Key, isDigest)
		text(c, "request", &r.Request, isDigest)
		text(c, "nonce", &r.Nonce, isDigest)
		flag(c, "allowed", &r.Allowed)
		text(c, "reason", &r.Reason, isWord)
		number(c, "expires", &r.Expires)
		e.Record = r
	case actor.SandboxRecord:
		sandboxLines(c, &r)
		e.Record = r
	case actor.ConnectionRecord:
		text(c, "actor", &r.Actor, isDigest)
		text(c, "identity", &r.Identity, isWord)
		text(c, "route", &r.Route, oneOf(string(actor.RouteHost), string(actor.RoutePort), string(actor.RouteService)))
		flag(c, "allowed", &r.Allowed)
		text(c, "reason", &r.Reason, isWord)
		text(c, "detail", &r.Detail, isDigest)
		e.Record = r
	}
}

func sandboxLines(c *codec, r *actor.SandboxRecord) {
	text(c, "actor", &r.Actor, isDigest)
	text(c, "identity", &r.Identity, isWord)
	text(c, "backend", &r.Backend, isWord)
	text(c, "purpose", &r.Purpose, oneOf(string(actor.ForRun), string(actor.ForBot), string(actor.ForVerify)))
	text(c, "stage", &r.Stage, oneOf(
		string(actor.StageProven), string(actor.StageRefused), string(actor.StageUpheld), string(actor.StageBroken), string(actor.StageClosed)))
	list(c, "probe", &r.Probes, isProbe)
	text(c, "detail", &r.Detail, isDigest)
}

func permissionLines(c *codec, r *actor.PermissionRecord) {
	text(c, "actor", &r.Actor, isDigest)
	text(c, "via", &r.Via, oneOf(string(actor.ViaCheck), string(actor.ViaWire), string(actor.ViaHook), string(actor.ViaDevice), string(actor.ViaSelf)))
	text(c, "capability", &r.Capability, optional(isID))
	flag(c, "allowed", &r.Allowed)
	text(c, "reason", &r.Reason, isWord)
	list(c, "grant", &r.Grants, isDigest)
	text(c, "act", &r.Act, optional(isID))
	flag(c, "charged", &r.Charged)
	text(c, "held", &r.Held, optional(isID))
	text(c, "policy", &r.Policy, optional(isDigest))
	text(c, "detail", &r.Detail, isDigest)
}

func changeOr(begun actor.Change) func(string) bool {
	return oneOf(string(begun), string(actor.ChangeRevoked))
}

func isID(s string) bool { return 8 <= len(s) && len(s) <= 32 && isHex(s) }
