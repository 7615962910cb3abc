package core

import (
	"crypto/sha256"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sequester/sequester/authority/internal/scopes"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// Caller is whoever presented one credential. Each method looks anew at what that is
// still worth, so a Caller may be kept for as long as a connection lasts.
type Caller struct {
	authority *Authority
	member    *member
	key       actor.Key
	kind      actor.Kind
	// capability is set if the credential is one.
	capability *actor.Capability
}

// Authenticate takes an agent's token or a capability. One that has been revoked still
// gives a Caller, whose calls are denied on the record.
func (a *Authority) Authenticate(token string) (*Caller, error) {
	c := &Caller{authority: a, kind: actor.Agent}
	var sound bool
	if strings.HasPrefix(token, actor.CapabilityPrefix) {
		c.key, c.capability, sound = a.readCapability(token)
	} else {
		c.key, sound = a.keyOfToken(token)
	}
	if !sound {
		return nil, problem.Refused("%w: the credential is no actor's token and no capability", actor.ErrUnknown).Hint("run `sequester wire` for this host, or `sequester pair`")
	}
	return c, a.identify(c)
}

// keyOfToken checks the signature of an actor's token once, since that is the dearest
// step of a decision. What the key is worth is not remembered.
func (a *Authority) keyOfToken(token string) (actor.Key, bool) {
	key, digest := actor.KeyNamedBy(token), sha256.Sum256([]byte(token))
	a.mu.RLock()
	m := a.byKey[key]
	a.mu.RUnlock()
	if m != nil && m.provenToken.Load() == digest {
		return key, true
	}
	key, sound := actor.KeyOfToken(token)
	if m != nil && sound {
		m.provenToken.Store(digest)
	}
	return key, sound
}

func (a *Authority) identify(c *Caller) error {
	a.mu.RLock()
	c.member = a.byKey[c.key]
	a.mu.RUnlock()
	switch {
	case c.member != nil && c.member.holds(c.key):
		return nil
	case slices.ContainsFunc(a.Pairings(), func(p actor.Pairing) bool { return p.Key == c.key }):
		return problem.Refused("%w", actor.ErrPending).Hint("the owner approves it with `sequester actors approve CODE`")
	case c.member == nil:
		return problem.Refused("%w: this authority does not know the key", actor.ErrUnknown).Hint("run `sequester wire` for this host, or `sequester pair`")
	}
	return nil
}

// Name is the actor's.
func (c *Caller) Name() string { return c.member.name }

// Ended says why the credential is worth nothing now, or returns "". It records nothing.
func (c *Caller) Ended() actor.Reason {
	c.member.mu.RLock()
	defer c.member.mu.RUnlock()
	return c.ended(c.authority.now())
}

func (c *Caller) ended(now time.Time) actor.Reason {
	m := c.member
	switch {
	case m.Removed || m.Key != c.key || m.Kind != c.kind:
		return actor.Removed
	case c.capability == nil:
		return ""
	case !now.Before(c.capability.Expires):
		return actor.CapabilityExpired
	case m.capabilities[c.capability.ID].ID == "":
		return actor.CapabilityRevoked
	}
	return ""
}

// grantOf returns the grant under which the caller has scope, or why it has none.
func (c *Caller) grantOf(scope actor.Scope, now time.Time) (scopes.Rule, actor.Reason) {
	if c.capability != nil && !slices.ContainsFunc(c.capability.Scopes, func(s actor.Scope) bool { return s.Covers(scope) }) {
		return scopes.Rule{}, actor.OutsideCapability
	}
	return c.member.scopes.Find(scope, now)
}

func (c *Caller) capabilityID() string {
	if c.capability == nil {
		return ""
	}
	return c.capability.ID
}

// WhoAmI tells the caller what it may do. It decides and records nothing.
func (c *Caller) WhoAmI() (actor.Identity, error) {
	c.member.mu.RLock()
	defer c.member.mu.RUnlock()
	now := c.authority.now()
	if why := c.ended(now); why != "" {
		return actor.Identity{}, problem.Refused("%w (%s): %s", actor.ErrUnknown, why, c.explain(why, "")).Hint("pair again, or mint a new capability")
	}
	info := c.authority.describe(c.member, now)
	identity := actor.Identity{Name: info.Name, Kind: info.Kind, Key: info.Key, Grants: []actor.Grant{}, Revoked: info.Revoked, Capability: c.capability}
	for _, grant := range info.Grants {
		if c.capability == nil && (grant.Expires.IsZero() || now.Before(grant.Expires)) {
			identity.Grants = append(identity.Grants, grant)
		}
	}
	if c.capability == nil {
		return identity, nil
	}
	// A capability's holder learns nothing of the minter's other scopes.
	identity.Revoked = []actor.Scope{}
	for _, scope := range c.capability.Scopes {
		rule, why := c.grantOf(scope, now)
		if why != actor.Granted {
			identity.Revoked = append(identity.Revoked, scope)
			continue
		}
		grant := info.Grants[slices.IndexFunc(info.Grants, func(g actor.Grant) bool { return g.Scope == rule.Scope })]
		grant.Scope = scope
		identity.Grants = append(identity.Grants, grant)
	}
	return identity, nil
}

// Claim puts the actor's own words on record, as a kind of entry that says so.
func (c *Caller) Claim(text string) (actor.Decision, error) {
	if text == "" || len(text) > actor.MaxClaim || !utf8.ValidString(text) {
		return actor.Decision{}, problem.Input("a claim is 1 to %d bytes of UTF-8", actor.MaxClaim).Hint("shorten it, or give a digest in its place")
	}
	c.member.mu.RLock()
	defer c.member.mu.RUnlock()
	change := c.authority.begin(c.member)
	if why := c.ended(change.at); why != "" {
		return c.refuse(change, "audit_append", why)
	}
	change.tell(actor.Story{Type: "claim", Subject: c.capabilityID(), Text: text}, func(detail string) actor.Record {
		return actor.ClaimRecord{Actor: c.member.pseudonym, Detail: detail}
	})
	return done(change, "it is on record as your own claim")
}

// refuse records the denial of one of the authority's own tools.
func (c *Caller) refuse(change *change, scope actor.Scope, why actor.Reason) (actor.Decision, error) {
	return c.record(change, &question{via: actor.ViaSelf, scope: scope}, c.deny(why, scope))
}

// done commits what needs no entry besides its own.
func done(change *change, explanation string) (actor.Decision, error) {
	entry, err := change.commit()
	if err != nil {
		return actor.Decision{}, err
	}
	return actor.Decision{Allowed: true, Reason: actor.Granted, Explanation: explanation, Entry: entry}, nil
}
