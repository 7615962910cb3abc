package core

import (
	"crypto/ed25519"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// maxTarget is room for any host name and port.
const maxTarget = 300

// Enrol makes an actor, with no scopes, for an agent in a sandbox of ours. Its key is
// random bytes that only tell it from an earlier actor of that name.
func (a *Authority) Enrol(by, name string) (actor.Info, error) {
	name, err := actor.ParseName(name)
	if err != nil {
		return actor.Info{}, err
	}
	a.pairing.Lock()
	defer a.pairing.Unlock()
	return a.pair(by, name, actor.Sandbox, actor.Key(randomHex(ed25519.PublicKeySize)), "choose another name")
}

// Occupant returns the Caller of an enrolled actor. It takes no credential, so only a
// sandbox's own door may use it.
func (a *Authority) Occupant(name string) (*Caller, error) {
	m, err := a.find(name)
	if err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	switch {
	case m.Removed:
		return nil, noActor(m.name)
	case m.Kind != actor.Sandbox:
		return nil, problem.Refused("the actor %s is a paired %s, and not a sandbox's", m.name, m.Kind).
			Hint("choose another name, or run `sequester actors remove %s`", m.name)
	}
	return &Caller{authority: a, member: m, key: m.Key, kind: actor.Sandbox}, nil
}

// RecordSandbox returns the index of the event's entry. Once the actor is removed, only a
// sandbox's end can be recorded.
func (c *Caller) RecordSandbox(event actor.SandboxEvent) (uint64, error) {
	c.member.mu.RLock()
	defer c.member.mu.RUnlock()
	change := c.authority.begin(c.member)
	if c.ended(change.at) != "" && event.Stage != actor.StageClosed {
		return 0, noActor(c.member.name)
	}
	record := actor.SandboxRecord{Actor: c.member.pseudonym, Identity: event.Identity, Backend: event.Backend, Purpose: event.Purpose, Stage: event.Stage}
	var told []string
	for _, probe := range event.Probes {
		record.Probes = append(record.Probes, probe.Name+" "+probe.Outcome)
		told = append(told, probe.Name+" "+probe.Outcome+" "+safetext.Line(probe.Detail))
	}
	story := actor.Story{Type: "sandbox", Subject: string(event.Purpose) + " " + event.Identity, Outcome: string(event.Stage), Text: strings.Join(told, "\n")}
	change.tell(story, func(detail string) actor.Record {
		record.Detail = detail
		return record
	})
	return change.commit()
}

// RecordConnection must return nil before anything is dialled for the sandbox identity. A
// removed actor's connection is recorded as denied, and is an error.
func (c *Caller) RecordConnection(identity string, connection actor.Connection) error {
	c.member.mu.RLock()
	defer c.member.mu.RUnlock()
	change := c.authority.begin(c.member)
	var removed error
	if why := c.ended(change.at); why != "" {
		connection.Allowed, connection.Reason, removed = false, why, noActor(c.member.name)
	}
	story := actor.Story{
		Type: "connection", Subject: string(connection.Route) + " " + safetext.Clip(safetext.Line(connection.Target), maxTarget),
		Outcome: string(connection.Reason), Allowed: &connection.Allowed, Text: connection.Address,
	}
	change.tell(story, func(detail string) actor.Record {
		return actor.ConnectionRecord{
			Actor: c.member.pseudonym, Identity: identity, Route: connection.Route, Allowed: connection.Allowed, Reason: connection.Reason, Detail: detail,
		}
	})
	if _, err := change.commit(); err != nil {
		return err
	}
	return removed
}
