package bot

import (
	"slices"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

// GrantChange takes an actor from the grants that were applied to those now declared. The
// revocations come first.
type GrantChange struct {
	Revoke []actor.Scope
	Grant  []Grant
	// Withheld are declared, but the owner has taken them away.
	Withheld []actor.Scope
}

// PlanGrants never undoes what the owner did to the actor: a revocation lasts, and so do a
// hold and an expiry.
func (r *Record) PlanGrants(info actor.Info, now time.Time) GrantChange {
	var change GrantChange
	declared := r.Declaration.Grants
	live := func(scope actor.Scope) (Grant, bool) {
		i := slices.IndexFunc(info.Grants, func(g actor.Grant) bool { return g.Scope == scope && (g.Expires.IsZero() || now.Before(g.Expires)) })
		if i < 0 {
			return Grant{Scope: scope}, false
		}
		return Grant{scope, info.Grants[i].Terms}, true
	}
	ownersRevocations := slices.DeleteFunc(slices.Clone(info.Revoked), func(s actor.Scope) bool { return slices.Contains(r.Withdrawn, s) })

	for _, old := range r.Applied {
		// A revocation would outrank a wider grant that is still declared.
		if !covered(old.Scope, scopesOf(declared)) && !slices.Contains(info.Revoked, old.Scope) {
			change.Revoke = append(change.Revoke, old.Scope)
		}
	}
	var held []actor.Scope
	for _, want := range declared {
		grant, isLive := live(want.Scope)
		applied := slices.IndexFunc(r.Applied, func(g Grant) bool { return g.Scope == want.Scope })
		if !isLive && (applied >= 0 || covered(want.Scope, ownersRevocations)) {
			change.Withheld = append(change.Withheld, want.Scope)
			continue
		}
		held = append(held, want.Scope)
		changed := applied < 0 || r.Applied[applied] != want
		if changed {
			grant.DailyCap, grant.DailyTokens = want.DailyCap, want.DailyTokens
		}
		if changed || covered(want.Scope, change.Revoke) {
			change.Grant = append(change.Grant, grant)
		}
	}
	// Only a grant by its own name lifts an earlier revocation of ours.
	for _, scope := range r.Withdrawn {
		if slices.Contains(info.Revoked, scope) && covered(scope, held) && !slices.Contains(held, scope) && !covered(scope, ownersRevocations) {
			change.Grant = append(change.Grant, Grant{Scope: scope})
		}
	}
	return change
}

// Begin notes the change before it is made. If that is cut short, the next plan does not take
// the revocations, or what they ended, for the owner's doing.
func (r *Record) Begin(change GrantChange) {
	r.Withdrawn = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Withdrawn, change.Revoke))))
	r.Applied = slices.DeleteFunc(r.Applied, func(g Grant) bool { return slices.Contains(scopesOf(change.Grant), g.Scope) })
}

// End notes that the change is made.
func (r *Record) End(change GrantChange) {
	declared := scopesOf(r.Declaration.Grants)
	r.Withdrawn = slices.DeleteFunc(r.Withdrawn, func(s actor.Scope) bool { return slices.Contains(scopesOf(change.Grant), s) })
	r.Applied = slices.DeleteFunc(slices.Concat(r.Applied, change.Grant), func(g Grant) bool {
		return slices.Contains(declared, g.Scope) || !covered(g.Scope, declared)
	})
	r.Applied = append(r.Applied, r.Declaration.Grants...)
}

func covered(scope actor.Scope, by []actor.Scope) bool {
	return slices.ContainsFunc(by, func(s actor.Scope) bool { return s.Covers(scope) })
}

func scopesOf(grants []Grant) (scopes []actor.Scope) {
	for _, g := range grants {
		scopes = append(scopes, g.Scope)
	}
	return scopes
}
