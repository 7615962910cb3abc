package audit

import (
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

const noon = 1_800_000_000

var (
	lamp, lampKey, payScope = digest("lamp"), actor.Key(digest("key")), digest("pay")
	someID, otherID         = digest("some")[:32], digest("other")[:32]
)

func (s *story) records(r actor.Record) entry.Entry {
	e := &entry.OfAuthority{Head: entry.Head{Time: noon}, Record: r}
	s.add(e)
	return e
}

func (s *story) pairs(how actor.Change) *story {
	s.records(actor.PairingRecord{Actor: lamp, Change: how, Kind: actor.Device, Key: lampKey, Detail: digest("")})
	return s
}

func (s *story) scopes(how actor.Change) *story {
	s.records(actor.ScopeRecord{Actor: lamp, Scope: payScope, Change: how, Detail: digest("")})
	return s
}

func granted(s *story) *story { return s.pairs(actor.ChangePaired).scopes(actor.ChangeGranted) }

func (s *story) mints(id, parent string, how actor.Change, expires int64) entry.Entry {
	return s.records(actor.CapabilityRecord{Actor: lamp, Capability: id, Change: how, Parent: parent, Expires: expires, Detail: digest("")})
}

type permission = actor.PermissionRecord

func (s *story) allows(via actor.Via, changes ...func(*permission)) entry.Entry {
	r := permission{Actor: lamp, Via: via, Allowed: true, Reason: actor.Granted, Grants: []string{payScope}, Detail: digest("")}
	for _, change := range changes {
		change(&r)
	}
	return s.records(r)
}

func charging(r *permission)       { r.Act, r.Charged = someID, true }
func continuing(r *permission)     { r.Act, r.Reason = someID, actor.AlreadyCharged }
func withCapability(r *permission) { r.Capability = someID }
func holding(r *permission)        { r.Allowed, r.Reason, r.Held = false, actor.HeldForOwner, otherID }
func afterHold(r *permission)      { r.Reason, r.Held, r.Act = actor.OwnerApproved, otherID, otherID }

func (s *story) answers(approved bool) entry.Entry {
	return s.records(actor.ApprovalRecord{Actor: lamp, Held: otherID, Approved: approved, Detail: digest("")})
}

func (s *story) uses(of entry.Entry) entry.Entry {
	return s.records(actor.UsageRecord{Actor: lamp, Of: uint64(s.indexOf(of)), Outcome: "answered", Detail: digest("")})
}

func (s *story) permits(key actor.Key) entry.Entry {
	return s.records(actor.PermitRecord{Key: key, Request: digest("request"), Nonce: digest("nonce"), Allowed: true, Reason: actor.Granted, Expires: noon + 30})
}

// last runs steps for their effect, and returns the entry of the last one.
func last(steps ...entry.Entry) entry.Entry { return steps[len(steps)-1] }

var authorityBreaches = []breachCase{
	{ActorPaired, "a grant to nobody", func(s *story) entry.Entry { return s.scopes(actor.ChangeGranted).entries[0] }},
	{ActorPaired, "a claim after removal", func(s *story) entry.Entry {
		return granted(s).pairs(actor.ChangeRevoked).records(actor.ClaimRecord{Actor: lamp, Detail: digest("")})
	}},
	{ScopeHeld, "never granted", func(s *story) entry.Entry { return s.pairs(actor.ChangePaired).allows(actor.ViaHook) }},
	{ScopeHeld, "revoked", func(s *story) entry.Entry { return granted(s).scopes(actor.ChangeRevoked).allows(actor.ViaHook) }},
	{ScopeHeld, "of an earlier pairing", func(s *story) entry.Entry {
		return granted(s).pairs(actor.ChangeRevoked).pairs(actor.ChangePaired).allows(actor.ViaHook)
	}},
	{ScopeHeld, "no grant named", func(s *story) entry.Entry {
		return granted(s).allows(actor.ViaHook, func(r *permission) { r.Grants = nil })
	}},
	{CapabilityLive, "never minted", func(s *story) entry.Entry { return granted(s).allows(actor.ViaCheck, withCapability) }},
	{CapabilityLive, "expired", func(s *story) entry.Entry {
		return last(granted(s).mints(someID, "", actor.ChangeMinted, noon), s.allows(actor.ViaCheck, withCapability))
	}},
	{CapabilityLive, "revoked", func(s *story) entry.Entry {
		return last(granted(s).mints(someID, "", actor.ChangeMinted, noon+9), s.mints(someID, "", actor.ChangeRevoked, noon+9), s.allows(actor.ViaCheck, withCapability))
	}},
	{CapabilityLive, "minted again", func(s *story) entry.Entry {
		return last(granted(s).mints(someID, "", actor.ChangeMinted, noon+9), s.mints(someID, "", actor.ChangeMinted, noon+99))
	}},
	{CapabilityLive, "outlives its parent", func(s *story) entry.Entry {
		return last(granted(s).mints(someID, "", actor.ChangeMinted, noon+9), s.mints(otherID, someID, actor.ChangeMinted, noon+10))
	}},
	{ChargedOnce, "never", func(s *story) entry.Entry { return granted(s).allows(actor.ViaHook, continuing) }},
	{ChargedOnce, "twice", func(s *story) entry.Entry {
		return last(granted(s).allows(actor.ViaCheck, charging), s.allows(actor.ViaHook, charging))
	}},
	{ChargedOnce, "for two acts", func(s *story) entry.Entry {
		return last(granted(s).allows(actor.ViaCheck, charging), s.allows(actor.ViaHook, continuing), s.allows(actor.ViaHook, continuing))
	}},
	{ChargedOnce, "for two checks", func(s *story) entry.Entry {
		return last(granted(s).allows(actor.ViaCheck, charging), s.allows(actor.ViaWire, continuing), s.allows(actor.ViaCheck, continuing))
	}},
	{ChargedOnce, "for a check after the act", func(s *story) entry.Entry {
		return last(granted(s).allows(actor.ViaHook, charging), s.allows(actor.ViaCheck, continuing))
	}},
	{ChargedOnce, "with no act", func(s *story) entry.Entry {
		return granted(s).allows(actor.ViaHook, func(r *permission) { r.Reason = actor.AlreadyCharged })
	}},
	{ChargedOnce, "though denied", func(s *story) entry.Entry {
		return granted(s).allows(actor.ViaHook, charging, func(r *permission) { r.Allowed = false })
	}},
	{ApprovalGiven, "no answer", func(s *story) entry.Entry {
		return last(granted(s).allows(actor.ViaHook, holding), s.allows(actor.ViaHook, afterHold))
	}},
	{ApprovalGiven, "the owner said no", func(s *story) entry.Entry {
		return last(granted(s).allows(actor.ViaHook, holding), s.answers(false), s.allows(actor.ViaHook, afterHold))
	}},
	{ApprovalGiven, "nothing was held", func(s *story) entry.Entry { return granted(s).answers(true) }},
	{UsageAllowed, "told twice", func(s *story) entry.Entry {
		call := granted(s).allows(actor.ViaSelf)
		return last(s.uses(call), s.uses(call))
	}},
	{PermitMatches, "no decision", func(s *story) entry.Entry { return granted(s).permits(lampKey) }},
	{PermitMatches, "after a denial", func(s *story) entry.Entry {
		return last(granted(s).allows(actor.ViaDevice, func(r *permission) { r.Allowed = false }), s.permits(lampKey))
	}},
	{PermitMatches, "another key", func(s *story) entry.Entry {
		return last(granted(s).allows(actor.ViaDevice), s.permits(actor.Key(digest("other"))))
	}},
	{PermitMatches, "a nonce again", func(s *story) entry.Entry {
		return last(granted(s).allows(actor.ViaDevice), s.permits(lampKey), s.allows(actor.ViaDevice), s.permits(lampKey))
	}},
}

func TestAnHonestAuthorityPasses(t *testing.T) {
	s := granted(newStory())
	s.mints(someID, "", actor.ChangeMinted, noon+9)
	s.allows(actor.ViaWire, withCapability, charging)
	s.allows(actor.ViaCheck, continuing)
	s.allows(actor.ViaHook, continuing)
	s.allows(actor.ViaHook, holding)
	s.answers(true)
	s.allows(actor.ViaHook, afterHold)
	s.allows(actor.ViaDevice)
	s.permits(lampKey)
	call := s.allows(actor.ViaSelf)
	s.pairs(actor.ChangeRevoked).uses(call)
	wantPassed(t, logOf(t, s).audit())
}
