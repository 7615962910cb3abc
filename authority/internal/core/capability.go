package core

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

const (
	defaultCapabilityLife = 5 * time.Minute
	maxCapabilityLife     = 30 * time.Minute
	maxCapabilityScopes   = 32
	maxCapabilities       = 256 // live ones, for one actor
)

// capabilityBody is what a capability's token carries, under the authority's signature.
type capabilityBody struct {
	actor.Capability
	Key actor.Key `json:"key"`
}

// Mint returns a bearer token that acts as the caller within some of its scopes. It
// spends from the caller's caps, and loses whatever the caller loses. A life of 0 is the default.
func (c *Caller) Mint(texts []string, life time.Duration) (token string, capability actor.Capability, _ actor.Decision, err error) {
	wanted, err := actor.ParsePatterns(texts)
	switch {
	case err != nil:
	case c.kind == actor.Sandbox:
		err = problem.Input("an agent in a sandbox gets no credential").Hint("whatever runs in the sandbox has its scopes already")
	case len(wanted) > maxCapabilityScopes:
		err = problem.Input("a capability has at most %d scopes", maxCapabilityScopes).Hint("use a pattern such as tool:git_*")
	case life < 0 || life > maxCapabilityLife || life%time.Second != 0:
		err = problem.Input("a capability lasts 1 to %.0f whole seconds", maxCapabilityLife.Seconds()).Hint("mint another when it ends")
	}
	if err != nil {
		return "", capability, actor.Decision{}, err
	}

	m := c.member
	m.mu.Lock()
	defer m.mu.Unlock()
	change := c.authority.begin(m)
	if refusal := c.checkMint(change, wanted); refusal != nil {
		decision, err := c.record(change, &question{via: actor.ViaSelf, scope: "cap_mint " + refusal.Scope}, *refusal)
		return "", capability, decision, err
	}
	capability = actor.Capability{
		ID: randomHex(idBytes), Parent: c.capabilityID(), Scopes: wanted,
		Expires: change.at.Add(cmp.Or(life, defaultCapabilityLife)).Truncate(time.Second),
	}
	if c.capability != nil && capability.Expires.After(c.capability.Expires) {
		capability.Expires = c.capability.Expires
	}
	body, err := json.Marshal(capabilityBody{capability, c.key})
	if err != nil {
		return "", capability, actor.Decision{}, err
	}
	change.put(item{Capability: &capability})
	change.tellCapability("", capability, actor.ChangeMinted)
	decision, err := done(change, "the capability is minted")
	if err != nil {
		return "", actor.Capability{}, decision, err
	}
	signed := actor.CapabilityPrefix + base64.RawURLEncoding.EncodeToString(body)
	return signed + "." + base64.RawURLEncoding.EncodeToString(ed25519.Sign(c.authority.signer, []byte(signed))), capability, decision, nil
}

// checkMint also has change drop the capabilities that have expired.
func (c *Caller) checkMint(change *change, wanted []actor.Scope) *verdict {
	if why := c.ended(change.at); why != "" {
		return new(c.deny(why, wanted[0]))
	}
	for _, scope := range wanted {
		if _, why := c.grantOf(scope, change.at); why != actor.Granted {
			return new(c.deny(why, scope))
		}
	}
	for _, old := range c.member.capabilities {
		if !change.at.Before(old.Expires) {
			change.drop(item{Capability: &old})
		}
	}
	if len(c.member.capabilities)-len(change.drops) >= maxCapabilities {
		return new(denial(actor.LimitReached, wanted[0], fmt.Sprintf("an actor has at most %d live capabilities; revoke some", maxCapabilities)))
	}
	return nil
}

func (a *Authority) readCapability(token string) (actor.Key, *actor.Capability, bool) {
	encoding := base64.RawURLEncoding.Strict()
	encoded, sealed, _ := strings.Cut(strings.TrimPrefix(token, actor.CapabilityPrefix), ".")
	signature, err := encoding.DecodeString(sealed)
	if err != nil || !actor.KeyOf(a.signer).Signed([]byte(actor.CapabilityPrefix+encoded), signature) {
		return "", nil, false
	}
	var body capabilityBody
	data, err := encoding.DecodeString(encoded)
	if err == nil {
		err = json.Unmarshal(data, &body)
	}
	return body.Key, &body.Capability, err == nil
}

// RevokeCapability ends one of the actor's, and all that were minted from it. The holder
// of a capability can end only that and what came from it.
func (c *Caller) RevokeCapability(id string) (actor.Decision, error) {
	m := c.member
	m.mu.Lock()
	defer m.mu.Unlock()
	change := c.authority.begin(m)
	why := c.ended(change.at)
	if why == "" && (c.capability != nil && !m.descends(id, c.capability.ID) || !change.revokeCapability("", id)) {
		why = actor.CapabilityUnknown
	}
	if why != "" {
		return c.refuse(change, "cap_revoke", why)
	}
	defer c.authority.reconsiderHeld(m)
	return done(change, "the capability is revoked")
}

// RevokeCapability is the owner's way to end one.
func (a *Authority) RevokeCapability(by, name, id string) (actor.Info, error) {
	return a.alter(name, func(c *change) error {
		if !c.revokeCapability(by, strings.ToLower(id)) {
			return problem.Input("%w: %s has no live capability %.40q", actor.ErrNotFound, c.member.name, id).Hint("`sequester actors show %s` lists them", c.member.name)
		}
		return nil
	})
}

func (c *change) revokeCapability(by, id string) (found bool) {
	if !c.at.Before(c.member.capabilities[id].Expires) {
		return false
	}
	for _, capability := range c.member.capabilities {
		if c.member.descends(capability.ID, id) {
			c.drop(item{Capability: &capability})
			c.tellCapability(by, capability, actor.ChangeRevoked)
		}
	}
	return true
}

// descends reports whether a capability is ancestor, or came from it.
func (m *member) descends(id, ancestor string) bool {
	for id != "" && id != ancestor {
		id = m.capabilities[id].Parent
	}
	return id != ""
}

func (c *change) tellCapability(by string, capability actor.Capability, how actor.Change) {
	story := actor.Story{Type: "capability", Subject: capability.ID, Outcome: string(how), By: by, Text: fmt.Sprint(capability.Scopes)}
	c.tell(story, func(detail string) actor.Record {
		return actor.CapabilityRecord{
			Actor: c.member.pseudonym, Capability: capability.ID, Change: how, Parent: capability.Parent, Expires: capability.Expires.Unix(), Detail: detail,
		}
	})
}
