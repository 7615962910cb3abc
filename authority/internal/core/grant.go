package core

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/sequester/sequester/authority/internal/scopes"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// maxRules keeps an actor's removal within one batch of the ledger.
const maxRules = 20_000

// Grant gives scopes, each in place of its earlier grant or revocation. The terms of
// money go to the spend scopes among them, and that of tokens to the model scopes.
func (a *Authority) Grant(by, name string, texts []string, terms actor.Terms) (actor.Info, error) {
	patterns, err := parseGoverned(texts)
	if err != nil {
		return actor.Info{}, err
	}
	if err := checkTerms(patterns, terms, a.now()); err != nil {
		return actor.Info{}, err
	}
	return a.alter(name, func(c *change) error {
		if c.member.scopes.Len()+len(patterns) > maxRules {
			return problem.Refused("an actor has at most %d grants and revocations", maxRules).Hint("use a pattern such as tool:git_*, or another actor")
		}
		for _, scope := range patterns {
			rule := scopes.Rule{Scope: scope, Terms: termsFor(scope.Area(), terms)}
			rule.Suspends = !terms.Expires.IsZero() && c.member.scopes.WasRevoked(scope)
			text, err := json.Marshal(rule.Terms)
			if err != nil {
				return problem.Input("the terms cannot be kept: %w", err).Hint("choose an earlier expiry")
			}
			c.put(item{Rule: &rule})
			c.tellScope(by, scope, actor.ChangeGranted, string(text))
		}
		return nil
	})
}

// parseGoverned refuses the authority's own tools, for which no grant or revocation
// would do what it says.
func parseGoverned(texts []string) ([]actor.Scope, error) {
	patterns, err := actor.ParsePatterns(texts)
	if i := slices.IndexFunc(patterns, actor.Scope.NamesOwnTools); i >= 0 {
		return nil, problem.Input("%s is Sequester's own, and is judged by what it does, not by its name", patterns[i]).
			Hint("name a scope such as memory:write:NAMESPACE or spend:NAME; `sequester actors remove` ends all of an actor's tools")
	}
	return patterns, err
}

func checkTerms(patterns []actor.Scope, terms actor.Terms, now time.Time) error {
	has := func(area actor.Area) bool {
		return slices.ContainsFunc(patterns, func(s actor.Scope) bool { return s.Area() == area })
	}
	switch {
	case slices.ContainsFunc(patterns, func(s actor.Scope) bool { return s.Area() == actor.Spend && s.IsPattern() }):
		return problem.Input("spending cannot be granted by a pattern").Hint("name each scope, such as spend:payments or tool:*")
	case has(actor.Spend) && terms.DailyCap.IsZero():
		return problem.Input("a spend scope needs a daily cap").Hint(`add --daily-cap "50 USD"`)
	case !has(actor.Spend) && (!terms.DailyCap.IsZero() || !terms.HoldAbove.IsZero()):
		return problem.Input("an amount is only for a spend scope").Hint("add one, such as spend:payments")
	case !terms.HoldAbove.IsZero() && terms.HoldAbove.Currency != terms.DailyCap.Currency:
		return problem.Input("the cap is in %s and the amount to hold above is in %s", terms.DailyCap.Currency, terms.HoldAbove.Currency).Hint("use one currency")
	case terms.DailyTokens < 0 || terms.DailyTokens > maxTokens:
		return problem.Input("a day's tokens are from 1 to %d", maxTokens).Hint("leave them out for no cap")
	case terms.DailyTokens > 0 && !has(actor.Model):
		return problem.Input("a cap on tokens is only for a model scope").Hint("add one, such as model:anthropic")
	case !terms.Expires.IsZero() && !now.Before(terms.Expires):
		return problem.Input("the grant would have expired already").Hint("choose a later expiry")
	}
	return nil
}

func termsFor(area actor.Area, terms actor.Terms) actor.Terms {
	if area != actor.Spend {
		terms.DailyCap, terms.HoldAbove = actor.Money{}, actor.Money{}
	}
	if area != actor.Model {
		terms.DailyTokens = 0
	}
	return terms
}

// Revoke takes scopes away, from capabilities too, whether or not they were granted by
// that very name.
func (a *Authority) Revoke(by, name string, texts []string) (actor.Info, error) {
	patterns, err := parseGoverned(texts)
	if err != nil {
		return actor.Info{}, err
	}
	return a.alter(name, func(c *change) error {
		for _, pattern := range patterns {
			c.put(item{Rule: &scopes.Rule{Scope: pattern, Revoked: true}})
			c.tellScope(by, pattern, actor.ChangeRevoked, "")
			for _, scope := range c.member.scopes.Within(pattern) {
				if c.member.scopes.WasRevoked(scope) {
					c.put(item{Rule: &scopes.Rule{Scope: scope, Revoked: true}})
				} else {
					c.drop(item{Rule: &scopes.Rule{Scope: scope}})
				}
				c.tellScope(by, scope, actor.ChangeRevoked, "within "+string(pattern))
			}
		}
		return nil
	})
}

func (c *change) tellScope(by string, scope actor.Scope, how actor.Change, text string) {
	c.tell(actor.Story{Type: "scope", Subject: string(scope), Outcome: string(how), By: by, Text: text}, func(detail string) actor.Record {
		return actor.ScopeRecord{Actor: c.member.pseudonym, Scope: c.scopePseudonym(scope), Change: how, Detail: detail}
	})
}

// alter makes one of the owner's changes to an actor, and describes the result.
func (a *Authority) alter(name string, fill func(*change) error) (actor.Info, error) {
	m, err := a.find(name)
	if err != nil {
		return actor.Info{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.Removed {
		return actor.Info{}, noActor(m.name)
	}
	c := a.begin(m)
	if err := fill(c); err != nil {
		return actor.Info{}, err
	}
	if _, err := c.commit(); err != nil {
		return actor.Info{}, err
	}
	a.reconsiderHeld(m)
	return a.describe(m, a.now()), nil
}

func (a *Authority) find(name string) (*member, error) {
	name, err := actor.ParseName(name)
	if err != nil {
		return nil, err
	}
	a.mu.RLock()
	defer a.mu.RUnlock()
	if m := a.members[name]; m != nil {
		return m, nil
	}
	return nil, noActor(name)
}

func noActor(name string) error {
	return problem.Input("%w: there is no actor named %s", actor.ErrNotFound, name).Hint("`sequester actors` lists them")
}

// Actors describes those that are paired, by name.
func (a *Authority) Actors() []actor.Info {
	a.mu.RLock()
	names := slices.Sorted(maps.Keys(a.members))
	a.mu.RUnlock()
	actors := []actor.Info{}
	for _, name := range names {
		if info, err := a.Actor(name); err == nil {
			actors = append(actors, info)
		}
	}
	return actors
}

// Actor describes one.
func (a *Authority) Actor(name string) (actor.Info, error) {
	m, err := a.find(name)
	if err != nil {
		return actor.Info{}, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.Removed {
		return actor.Info{}, noActor(m.name)
	}
	return a.describe(m, a.now()), nil
}

// describe needs the member's lock.
func (a *Authority) describe(m *member, now time.Time) actor.Info {
	info := actor.Info{Name: m.name, Kind: m.Kind, Key: m.Key, Paired: m.Paired, Grants: []actor.Grant{}, Revoked: []actor.Scope{}, Capabilities: []actor.Capability{}}
	p, err := a.policy()
	if err != nil { // The owner must see and revoke even so.
		p = &policy{Policy: &actor.Policy{}}
	}
	for rule := range m.scopes.All() {
		if rule.At(now).Revoked {
			info.Revoked = append(info.Revoked, rule.Scope)
			continue
		}
		grant := actor.Grant{Scope: rule.Scope, Terms: rule.Terms}
		switch currency := rule.DailyCap.Currency; rule.Scope.Area() {
		case actor.Spend:
			grant.SpentToday = actor.Money{Units: m.tallyOn(p.day(now), rule.Scope, currency).Units, Currency: currency}
		case actor.Model:
			grant.TokensToday = m.tallyOn(p.day(now), rule.Scope, tokens).Units
		}
		info.Grants = append(info.Grants, grant)
	}
	for _, id := range slices.Sorted(maps.Keys(m.capabilities)) {
		if capability := m.capabilities[id]; now.Before(capability.Expires) {
			info.Capabilities = append(info.Capabilities, capability)
		}
	}
	return info
}
