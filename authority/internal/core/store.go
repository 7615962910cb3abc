package core

import (
	"encoding/json"
	"time"

	"github.com/sequester/sequester/authority/internal/scopes"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// item is one encrypted value beside the log. It has one of its parts.
type item struct {
	Actor      string            `json:"actor"`
	Identity   *identity         `json:"identity,omitempty"`
	Rule       *scopes.Rule      `json:"rule,omitempty"`
	Tally      *tally            `json:"tally,omitempty"`
	Act        *act              `json:"act,omitempty"`
	Capability *actor.Capability `json:"capability,omitempty"`
}

// prefix has the key's id, so that a new master key begins with no state.
func (a *Authority) prefix() string { return "v1/authority/" + a.options.Vault.ID() + "/" }

func (a *Authority) keyOf(i item) string {
	kind, name := "identity", ""
	switch {
	case i.Rule != nil:
		kind, name = "rule", string(i.Rule.Scope)
	case i.Tally != nil:
		kind, name = "tally", i.Tally.key()
	case i.Act != nil:
		kind, name = "act", i.Act.ID
	case i.Capability != nil:
		kind, name = "capability", i.Capability.ID
	}
	return a.prefix() + a.options.Vault.Name("item", i.Actor, kind, name)
}

func (m *member) put(i item) {
	switch {
	case i.Identity != nil:
		m.identity = *i.Identity
	case i.Rule != nil:
		m.scopes.Put(*i.Rule)
	case i.Tally != nil:
		m.tallies[i.Tally.key()] = *i.Tally
	case i.Act != nil:
		m.acts[i.Act.ID] = *i.Act
	case i.Capability != nil:
		m.capabilities[i.Capability.ID] = *i.Capability
	}
}

func (m *member) drop(items []item) {
	var ended []actor.Scope
	for _, i := range items {
		switch {
		case i.Rule != nil:
			ended = append(ended, i.Rule.Scope)
		case i.Act != nil:
			delete(m.acts, i.Act.ID)
		case i.Capability != nil:
			delete(m.capabilities, i.Capability.ID)
		}
	}
	if ended != nil {
		m.scopes.Delete(ended...)
	}
}

func (a *Authority) load() error {
	for value, err := range a.options.Log.Values(a.prefix()) {
		if err != nil {
			return err
		}
		var i item
		data, err := a.options.Vault.Unseal(value.Key, value.Data)
		if err == nil {
			err = json.Unmarshal(data, &i)
		}
		if err != nil {
			return problem.Refused("read the state of the actors: %w", err).Hint("restore the ledger from a backup")
		}
		if a.members[i.Actor] == nil {
			a.members[i.Actor] = a.newMember(i.Actor)
		}
		a.members[i.Actor].put(i)
	}
	for _, m := range a.members {
		if other := a.byKey[m.Key]; other == nil || other.Removed && (!m.Removed || other.Paired.Before(m.Paired)) {
			a.byKey[m.Key] = m
		}
		if err := a.makeUpForRestore(m); err != nil {
			return err
		}
	}
	return nil
}

// makeUpForRestore fails closed on what happened after a backup. The entries say that an
// actor's scopes changed, or that it spent, but not how.
func (a *Authority) makeUpForRestore(m *member) error {
	key := actor.BehindPrefix + m.pseudonym
	data, err := a.options.Log.Get(key)
	if err != nil || data == nil {
		return err
	}
	var behind actor.Behind
	if err := json.Unmarshal(data, &behind); err != nil {
		return err
	}
	if behind.Spent != 0 {
		m.lostSpend = time.Unix(behind.Spent+1, 0)
	}
	if !behind.Changed {
		return nil
	}
	c := a.begin(m)
	if !m.Removed {
		c.remove("restore")
	}
	behind.Changed = false
	if data, err = json.Marshal(behind); err != nil {
		return err
	}
	c.values = append(c.values, actor.Value{Key: key, Data: data})
	_, err = c.commit()
	return err
}
