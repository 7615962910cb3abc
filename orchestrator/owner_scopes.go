package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// Grant gives an actor scopes.
func (o Owner) Grant(ctx context.Context, granting actor.Granting) (*actor.GrantResult, error) {
	return grantScopes().run(ctx, o.ledger(), granting)
}

func grantScopes() errand[actor.Granting, actor.GrantResult] {
	return ownerErrand("/v1/actors/grant", "Give an actor scopes", (*office).grant)
}

func (o *office) grant(by string, in actor.Granting) (actor.GrantResult, error) {
	scopes, err := actor.ParsePatterns(in.Scopes)
	if err != nil {
		return actor.GrantResult{}, err
	}
	info, err := o.Grant(by, in.Name, in.Scopes, in.Terms)
	if err != nil {
		return actor.GrantResult{}, err
	}
	slices.Sort(scopes)
	grants := slices.DeleteFunc(info.Grants, func(g actor.Grant) bool {
		_, named := slices.BinarySearch(scopes, g.Scope)
		return !named
	})
	return actor.GrantResult{Name: info.Name, Grants: grants, Warnings: o.shortfalls(scopes, info.Revoked)}, nil
}

// shortfalls says where new grants do less than their owner may think.
func (o *office) shortfalls(granted, revoked []actor.Scope) []string {
	warnings := []string{}
	for _, revocation := range revoked {
		if slices.ContainsFunc(granted, func(s actor.Scope) bool { return s.Overlaps(revocation) && !revocation.Covers(s) }) {
			warnings = append(warnings, fmt.Sprintf("%s stays revoked, until it is granted by that name", revocation))
		}
	}
	policy, err := o.policy.Current()
	if err != nil {
		return append(warnings, "every call is denied until the policy can be read: "+err.Error())
	}
	for _, scope := range granted {
		if scope.Area() == actor.Spend && !slices.ContainsFunc(policy.Spending, func(rule actor.Spending) bool { return rule.Scope == scope }) {
			warnings = append(warnings, fmt.Sprintf("no rule under authority.spending in the config names %s, so no tool counts against its cap", scope))
		}
	}
	return warnings
}

// Revoke takes scopes from an actor, or ends one of its capabilities.
func (o Owner) Revoke(ctx context.Context, revoking actor.Revoking) (*actor.RevokeResult, error) {
	return revokeScopes().run(ctx, o.ledger(), revoking)
}

func revokeScopes() errand[actor.Revoking, actor.RevokeResult] {
	return ownerErrand("/v1/actors/revoke", "Take scopes or a capability from an actor", (*office).revoke)
}

func (o *office) revoke(by string, in actor.Revoking) (actor.RevokeResult, error) {
	if in.Capability != "" && len(in.Scopes) > 0 {
		return actor.RevokeResult{}, problem.Input("both scopes and a capability are named").Hint("revoke one, and then the other")
	}
	before, err := o.Actor(in.Name)
	if err != nil {
		return actor.RevokeResult{}, err
	}
	result := actor.RevokeResult{Name: before.Name, Scopes: []actor.Revocation{}, Capabilities: []string{}}
	if in.Capability != "" {
		after, err := o.RevokeCapability(by, in.Name, in.Capability)
		for _, had := range before.Capabilities {
			if !slices.ContainsFunc(after.Capabilities, func(c actor.Capability) bool { return c.ID == had.ID }) {
				result.Capabilities = append(result.Capabilities, had.ID)
			}
		}
		return result, err
	}
	if _, err := o.Revoke(by, in.Name, in.Scopes); err != nil {
		return result, err
	}
	for _, written := range in.Scopes {
		revocation, err := effectOf(written, before)
		if err != nil {
			return result, err
		}
		result.Scopes = append(result.Scopes, revocation)
	}
	return result, nil
}

// effectOf works out what revoking a scope takes from an actor as it was before.
func effectOf(written string, before actor.Info) (actor.Revocation, error) {
	patterns, err := actor.ParsePatterns([]string{written})
	r := actor.Revocation{Scope: written, Ended: []actor.Scope{}, Narrowed: []actor.Scope{}}
	wasRevoked := false
	for _, pattern := range patterns {
		earlier := slices.DeleteFunc(slices.Clone(before.Revoked), func(s actor.Scope) bool { return !s.Covers(pattern) })
		wasRevoked = wasRevoked || len(earlier) > 0
		for _, g := range before.Grants {
			outranked := slices.ContainsFunc(earlier, func(s actor.Scope) bool { return !s.Covers(g.Scope) })
			switch {
			case pattern.Covers(g.Scope):
				r.Ended = append(r.Ended, g.Scope)
			case pattern.Overlaps(g.Scope) && !outranked && (g.Expires.IsZero() || time.Now().Before(g.Expires)):
				r.Narrowed = append(r.Narrowed, g.Scope)
			}
		}
	}
	r.Already = wasRevoked && len(r.Ended)+len(r.Narrowed) == 0
	return r, err
}
