// Package scopes is what one actor was granted, and what was taken from it.
//
// A revocation ends the grants within it, and outranks every wider or overlapping one,
// past or future. Only a later grant within it counts. So revoking tool:pay holds beside
// tool:*, and granting tool:* again does not undo it.
package scopes

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

// Rule is a grant, or if Revoked is set a revocation. A scope has one rule at most.
type Rule struct {
	Scope   actor.Scope `json:"scope"`
	Revoked bool        `json:"revoked,omitempty"`
	// Suspends marks a grant that expires, and was made in place of a revocation.
	Suspends bool `json:"suspends,omitempty"`
	actor.Terms
}

// At returns r, or the revocation that it suspended once it has expired.
func (r Rule) At(now time.Time) Rule {
	if r.Suspends && !r.liveAt(now) {
		return Rule{Scope: r.Scope, Revoked: true}
	}
	return r
}

// liveAt reports whether r is a grant that has not expired.
func (r Rule) liveAt(now time.Time) bool {
	return !r.Revoked && (r.Expires.IsZero() || now.Before(r.Expires))
}

// Set holds rules. The zero value is empty.
type Set struct {
	rules map[actor.Scope]Rule
	// patterns has the keys that hold a *, by their text before the first. A look-up tries
	// only those that begin as its scope does.
	patterns map[string][]actor.Scope
}

// Len counts grants and revocations.
func (s *Set) Len() int { return len(s.rules) }

// WasRevoked reports whether that very scope has a revocation, in force or suspended.
func (s *Set) WasRevoked(scope actor.Scope) bool {
	return s.rules[scope].Revoked || s.rules[scope].Suspends
}

// Put adds a rule, or replaces that of its scope.
func (s *Set) Put(r Rule) {
	if s.rules == nil {
		s.rules, s.patterns = map[actor.Scope]Rule{}, map[string][]actor.Scope{}
	}
	if _, known := s.rules[r.Scope]; !known && r.Scope.IsPattern() {
		s.patterns[stem(r.Scope)] = append(s.patterns[stem(r.Scope)], r.Scope)
	}
	s.rules[r.Scope] = r
}

// Delete drops the rules of some scopes.
func (s *Set) Delete(scopes ...actor.Scope) {
	if s.rules == nil {
		return
	}
	stems := map[string]bool{}
	for _, scope := range scopes {
		delete(s.rules, scope)
		stems[stem(scope)] = true
	}
	for stem := range stems {
		s.patterns[stem] = slices.DeleteFunc(s.patterns[stem], func(pattern actor.Scope) bool {
			_, kept := s.rules[pattern]
			return !kept
		})
		if len(s.patterns[stem]) == 0 {
			delete(s.patterns, stem)
		}
	}
}

func stem(scope actor.Scope) string {
	before, _, _ := strings.Cut(string(scope), "*")
	return before
}

// All yields the rules in the order of their scopes.
func (s *Set) All() iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		for _, scope := range slices.Sorted(maps.Keys(s.rules)) {
			if !yield(s.rules[scope]) {
				return
			}
		}
	}
}

// Within returns the other grants that a revocation of pattern ends, in order.
func (s *Set) Within(pattern actor.Scope) (ended []actor.Scope) {
	if !pattern.IsPattern() {
		return nil
	}
	for scope, r := range s.rules {
		if !r.Revoked && scope != pattern && pattern.Covers(scope) {
			ended = append(ended, scope)
		}
	}
	slices.Sort(ended)
	return ended
}

// Find returns the grant under which scope is allowed, or else why it is not. The
// narrowest grant counts. Of several that only overlap, one that holds calls comes first.
func (s *Set) Find(scope actor.Scope, now time.Time) (Rule, actor.Reason) {
	var grants, revocations []Rule
	why := actor.NotGranted
	for r := range s.covering(scope) {
		switch r = r.At(now); {
		case r.Revoked:
			revocations = append(revocations, r)
		case r.liveAt(now):
			grants = append(grants, r)
		default:
			why = actor.ScopeExpired
		}
	}
	for _, revocation := range revocations {
		why = actor.ScopeRevoked
		grants = slices.DeleteFunc(grants, func(g Rule) bool { return !revocation.Scope.Covers(g.Scope) })
	}
	if len(grants) == 0 {
		return Rule{}, why
	}
	return narrowest(grants), actor.Granted
}

func (s *Set) covering(scope actor.Scope) iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		if r, ok := s.rules[scope]; ok && !yield(r) {
			return
		}
		for end := range len(scope) + 1 {
			for _, pattern := range s.patterns[string(scope[:end])] {
				if pattern != scope && pattern.Covers(scope) && !yield(s.rules[pattern]) {
					return
				}
			}
		}
	}
}

func narrowest(grants []Rule) (best Rule) {
	for _, g := range grants {
		isWider := slices.ContainsFunc(grants, func(other Rule) bool { return g.Scope.Covers(other.Scope) && !other.Scope.Covers(g.Scope) })
		if !isWider && (best.Scope == "" || g.Hold && !best.Hold || g.Hold == best.Hold && g.Scope < best.Scope) {
			best = g
		}
	}
	return best
}
