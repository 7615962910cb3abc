package core

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

const (
	pairingLife = 10 * time.Minute
	maxPairings = 32
	codeLength  = 8
)

// RequestPairing gives a code for the owner to approve. Anyone may ask, so it writes nothing.
func (a *Authority) RequestPairing(request actor.PairRequest) (actor.Pairing, error) {
	name, err := request.Check()
	if err != nil {
		return actor.Pairing{}, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	maps.DeleteFunc(a.pairings, func(_ string, p actor.Pairing) bool { return !now.Before(p.Expires) })
	for _, p := range a.pairings {
		if p.Key == request.Key && p.Name == name && p.Kind == request.Kind {
			return p, nil
		}
	}
	if len(a.pairings) >= maxPairings {
		return actor.Pairing{}, problem.Refused("%w: %d pairings wait for the owner", actor.ErrBusy, maxPairings).Hint("try again in ten minutes")
	}
	code := rand.Text()[:codeLength]
	p := actor.Pairing{Code: code[:4] + "-" + code[4:], Name: name, Kind: request.Kind, Key: request.Key, Expires: now.Add(pairingLife).Truncate(time.Second)}
	a.pairings[code] = p
	return p, nil
}

// Pairings lists those that wait, without their codes.
func (a *Authority) Pairings() []actor.Pairing {
	a.mu.RLock()
	defer a.mu.RUnlock()
	waiting := []actor.Pairing{}
	for _, p := range a.pairings {
		if p.Code = ""; a.now().Before(p.Expires) {
			waiting = append(waiting, p)
		}
	}
	slices.SortFunc(waiting, func(p, q actor.Pairing) int { return cmp.Or(p.Expires.Compare(q.Expires), cmp.Compare(p.Name, q.Name)) })
	return waiting
}

// ApprovePairing makes an actor with no scopes, named as it asked unless name is set.
func (a *Authority) ApprovePairing(by, code, name string) (actor.Info, error) {
	// A code has no 0, 1 or 8, so each can only be a letter misread.
	code = strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B").Replace(strings.ToUpper(strings.TrimSpace(code)))
	a.pairing.Lock()
	defer a.pairing.Unlock()
	a.mu.RLock()
	p, found := a.pairings[code]
	holder := a.byKey[p.Key]
	a.mu.RUnlock()
	if !found || !a.now().Before(p.Expires) {
		return actor.Info{}, problem.Input("%w: no pairing waits under that code", actor.ErrNotFound).Hint("a code lasts ten minutes, and until the daemon stops; ask for a new one")
	}
	name, err := actor.ParseName(cmp.Or(name, p.Name))
	if err != nil {
		return actor.Info{}, err
	}
	if holder != nil && holder.holds(p.Key) {
		return actor.Info{}, problem.Refused("that key is paired already, as %s", holder.name).Hint("run `sequester actors remove %s` first", holder.name)
	}
	return a.pair(by, name, p.Kind, p.Key, "give this one another name with --name")
}

// pair gives a free name to a key. The caller holds a.pairing.
func (a *Authority) pair(by, name string, kind actor.Kind, key actor.Key, ifTaken string) (actor.Info, error) {
	m, err := a.memberToPair(name)
	if err != nil {
		return actor.Info{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.Removed {
		return actor.Info{}, problem.Refused("there is an actor named %s already", name).Hint("%s, or run `sequester actors remove %s`", ifTaken, name)
	}
	c := a.begin(m)
	c.setIdentity(by, actor.ChangePaired, identity{Kind: kind, Key: key, Paired: c.at.Truncate(time.Second)})
	if _, err := c.commit(); err != nil {
		return actor.Info{}, err
	}
	a.mu.Lock()
	a.members[name], a.byKey[key] = m, m
	maps.DeleteFunc(a.pairings, func(_ string, other actor.Pairing) bool { return other.Key == key })
	a.mu.Unlock()
	return a.describe(m, c.at), nil
}

func (a *Authority) memberToPair(name string) (*member, error) {
	a.mu.RLock()
	m := a.members[name]
	a.mu.RUnlock()
	if m != nil {
		return m, nil
	}
	m = a.newMember(name)
	return m, a.makeUpForRestore(m)
}

func (m *member) holds(key actor.Key) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return !m.Removed && m.Key == key
}

// Remove ends an actor, with its scopes and capabilities. What it spent today still
// counts against its name.
func (a *Authority) Remove(by, name string) (actor.Info, error) {
	return a.alter(name, func(c *change) error {
		c.remove(by)
		return nil
	})
}

func (c *change) remove(by string) {
	m := c.member
	for rule := range m.scopes.All() {
		c.drop(item{Rule: &rule})
	}
	for _, act := range m.acts {
		c.drop(item{Act: &act})
	}
	for _, capability := range m.capabilities {
		c.drop(item{Capability: &capability})
	}
	removed := m.identity
	removed.Removed = true
	c.setIdentity(by, actor.ChangeRevoked, removed)
}

func (c *change) setIdentity(by string, how actor.Change, id identity) {
	c.put(item{Identity: &id})
	c.tell(actor.Story{Type: "actor", Outcome: string(how), By: by}, func(detail string) actor.Record {
		return actor.PairingRecord{Actor: c.member.pseudonym, Change: how, Kind: id.Kind, Key: id.Key, Detail: detail}
	})
}
