package audit

import (
	"slices"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// actorTables are what the log has said of actors. All but the first two are keyed under
// an actor's pairing, so that pairing again begins with nothing.
type actorTables struct {
	pairings     table[pairing]     // by pseudonym
	nonces       table[bool]        // by key and nonce
	scopes       table[bool]        // true while granted
	capabilities table[int64]       // the expiry, or 0 once revoked
	acts         table[[]actor.Via] // the gates passed
	holds        table[holdState]
	modelCalls   table[bool] // by pseudonym and entry; true until its usage
}

func newActorTables(s *scratch) actorTables {
	return actorTables{
		table[pairing]{s, "a"}, table[bool]{s, "n"}, table[bool]{s, "s"}, table[int64]{s, "b"},
		table[[]actor.Via]{s, "x"}, table[holdState]{s, "h"}, table[bool]{s, "u"},
	}
}

type pairing struct {
	Entry uint64
	Kind  actor.Kind
	Key   actor.Key
	Live  bool
}

func (a pairing) own(name string) string { return numbered(a.Entry, 0) + name }

type holdState string

const (
	holdWaiting  holdState = "waiting"
	holdApproved holdState = "approved"
	holdEnded    holdState = "ended"
)

func (p *replay) authority(e *entry.OfAuthority) {
	switch r := e.Record.(type) {
	case actor.PairingRecord:
		p.actors.pairings.put(r.Actor, &pairing{p.index, r.Kind, r.Key, r.Change == actor.ChangePaired})
	case actor.ScopeRecord:
		p.actors.scopes.put(p.paired(r.Actor, "has a scope changed").own(r.Scope), new(r.Change == actor.ChangeGranted))
	case actor.CapabilityRecord:
		p.capability(r, e.Time)
	case actor.ClaimRecord:
		p.paired(r.Actor, "makes a claim")
	case actor.PermissionRecord:
		p.permission(r, e.Time)
	case actor.ApprovalRecord:
		p.approval(r)
	case actor.UsageRecord:
		open := p.actors.modelCalls.at(r.Actor + numbered(r.Of, 0))
		if !*open {
			p.violate(UsageAllowed, "entry %d allowed this actor no call whose usage is still due", r.Of)
		}
		*open = false
	case actor.PermitRecord:
		p.permit(r)
	case actor.SandboxRecord:
		p.sandbox(r)
	case actor.ConnectionRecord:
		p.connection(r)
	}
}

// paired returns an actor that must be live.
func (p *replay) paired(pseudonym, does string) pairing {
	a := *p.actors.pairings.at(pseudonym)
	if !a.Live {
		p.violate(ActorPaired, "actor %.12s %s, and is not paired", pseudonym, does)
	}
	return a
}

func (p *replay) capability(r actor.CapabilityRecord, now int64) {
	a := p.paired(r.Actor, "has a capability changed")
	if r.Change == actor.ChangeRevoked {
		p.actors.capabilities.put(a.own(r.Capability), new(int64))
		return
	}
	if p.actors.capabilities.peek(a.own(r.Capability)) != nil {
		p.violate(CapabilityLive, "capability %s is minted a second time", r.Capability)
	}
	if r.Parent != "" {
		if until := *p.actors.capabilities.at(a.own(r.Parent)); now >= until || r.Expires > until {
			p.violate(CapabilityLive, "capability %s outlives the one that it is minted from", r.Capability)
		}
	}
	p.actors.capabilities.put(a.own(r.Capability), &r.Expires)
}

func (p *replay) permission(r actor.PermissionRecord, now int64) {
	p.followHold(r)
	if !r.Allowed {
		if r.Charged || r.Act != "" {
			p.violate(ChargedOnce, "a denied call is charged")
		}
		return
	}
	a := p.paired(r.Actor, "is allowed a call")
	p.needSandbox(a)
	if len(r.Grants) == 0 && (r.Reason != actor.OwnTool || r.Via != actor.ViaWire && r.Via != actor.ViaHook) {
		p.violate(ScopeHeld, "a call is allowed under no grant")
	}
	for _, scope := range r.Grants {
		if !*p.actors.scopes.at(a.own(scope)) {
			p.violate(ScopeHeld, "a call is allowed under scope %.12s, which was revoked or never granted", scope)
		}
	}
	if r.Capability != "" && now >= *p.actors.capabilities.at(a.own(r.Capability)) {
		p.violate(CapabilityLive, "a call is allowed under capability %s, which is not live", r.Capability)
	}
	p.followAct(a, r)
	if r.Via == actor.ViaSelf {
		p.actors.modelCalls.put(r.Actor+numbered(p.index, 0), new(true))
	}
}

// followAct demands that an act is charged or approved where it is first seen, and passes
// each gate once.
func (p *replay) followAct(a pairing, r actor.PermissionRecord) {
	if r.Act == "" {
		if r.Charged || r.Reason == actor.AlreadyCharged || r.Reason == actor.OwnerApproved {
			p.violate(ChargedOnce, "a call is allowed as %s, and names no act", r.Reason)
		}
		return
	}
	passed := p.actors.acts.at(a.own(r.Act))
	switch {
	case len(*passed) == 0 && !r.Charged && r.Held == "":
		p.violate(ChargedOnce, "act %s was never charged or approved", r.Act)
	case len(*passed) == 0:
	case r.Charged:
		p.violate(ChargedOnce, "act %s is charged twice", r.Act)
	case !mayFollow(*passed, r.Via):
		p.violate(ChargedOnce, "act %s passes %s after %s", r.Act, r.Via, *passed)
	}
	if !slices.Contains(*passed, r.Via) {
		*passed = append(*passed, r.Via)
	}
}

// mayFollow lets a check and the wire come in either order, and then the hook.
func mayFollow(passed []actor.Via, next actor.Via) bool {
	isLast := func(via actor.Via) bool { return via != actor.ViaCheck && via != actor.ViaWire }
	return !slices.Contains(passed, next) && !slices.ContainsFunc(passed, isLast) && (!isLast(next) || next == actor.ViaHook)
}

// A hold is keyed by the pseudonym, since its end may come after a removal.
func (p *replay) followHold(r actor.PermissionRecord) {
	if r.Held == "" {
		return
	}
	state := p.actors.holds.at(r.Actor + r.Held)
	if r.Allowed && *state != holdApproved {
		p.violate(ApprovalGiven, "held call %s is allowed without the owner's approval", r.Held)
	}
	if *state = holdEnded; r.Reason == actor.HeldForOwner && !r.Allowed {
		*state = holdWaiting
	}
}

func (p *replay) approval(r actor.ApprovalRecord) {
	state := p.actors.holds.at(r.Actor + r.Held)
	if *state != holdWaiting {
		p.violate(ApprovalGiven, "the owner answers call %s, which is not held", r.Held)
	}
	if *state = holdEnded; r.Approved {
		*state = holdApproved
	}
}

func (p *replay) permit(r actor.PermitRecord) {
	var decided actor.PermissionRecord
	if before, ok := p.previous.(*entry.OfAuthority); ok {
		decided, _ = before.Record.(actor.PermissionRecord)
	}
	a := p.actors.pairings.at(decided.Actor)
	used := p.actors.nonces.at(string(r.Key) + r.Nonce)
	switch {
	case decided.Via != actor.ViaDevice || decided.Allowed != r.Allowed || decided.Reason != r.Reason:
		p.violate(PermitMatches, "a permit does not follow a device's decision with the same answer")
	case r.Allowed && (a.Kind != actor.Device || a.Key != r.Key):
		p.violate(PermitMatches, "a permit allows a key that is not that of the device which was judged")
	case r.Allowed && *used:
		p.violate(PermitMatches, "a permit allows a nonce that had an answer")
	}
	*used = true
}
