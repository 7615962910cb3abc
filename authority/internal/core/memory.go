package core

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sequester/sequester/authority/internal/shelf"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// ownerPrefix begins the owner's name as a writer. No actor's name has a colon.
const ownerPrefix = "owner:"

func (c *Caller) askMemory(area actor.Area, namespace string, input []byte) *question {
	return c.prepare(actor.Call{Via: actor.ViaSelf, Scope: string(area) + ":" + namespace, Input: input})
}

// GetMemory reads a namespace. The decision is made before the shelf is touched, so a
// denial is the same whether the namespace exists or not.
func (c *Caller) GetMemory(ctx context.Context, namespace string) (actor.Memory, actor.Decision, error) {
	namespace, err := actor.ParseNamespace(namespace)
	if err != nil {
		return actor.Memory{}, actor.Decision{}, err
	}
	decision, err := c.decide(ctx, c.askMemory(actor.MemoryRead, namespace, nil))
	if !decision.Allowed {
		return actor.Memory{}, decision, err
	}
	memory, err := c.authority.memory.Read(namespace)
	return c.asSeen(memory), decision, err
}

// asSeen keeps the names of other actors, and of the owner's tokens, from the caller.
func (c *Caller) asSeen(memory actor.Memory) actor.Memory {
	switch {
	case strings.HasPrefix(memory.By, ownerPrefix):
		memory.By = actor.ByOwner
	case memory.By != "" && memory.By != c.member.name:
		memory.By = actor.ByAnother
	}
	return memory
}

// PutMemory replaces a namespace's text, or with extend adds a line to it.
func (c *Caller) PutMemory(ctx context.Context, namespace, content string, extend bool) (actor.Decision, error) {
	memory, err := c.authority.newMemory(c.member.name, namespace, content)
	if err != nil {
		return actor.Decision{}, err
	}
	input, err := json.Marshal(struct {
		Content string `json:"content"`
		Append  bool   `json:"append"`
	}{content, extend})
	if err != nil {
		return actor.Decision{}, err
	}
	decision, err := c.decide(ctx, c.askMemory(actor.MemoryWrite, memory.Namespace, input))
	if !decision.Allowed {
		return decision, err
	}
	if err := c.authority.memory.Write(memory, extend, func() error { return nil }); err != nil {
		return actor.Decision{}, err
	}
	return decision, nil
}

// Recall returns all that the caller may read without waiting for the owner, and records
// a decision for each namespace. Text past actor.MaxRecall is omitted.
func (c *Caller) Recall() ([]actor.Memory, error) {
	names, err := c.authority.memory.Names()
	if err == nil {
		names, err = c.permitted(names)
	}
	if err != nil {
		return nil, err
	}
	memories, room := []actor.Memory{}, actor.MaxRecall
	for _, name := range names {
		memory, err := c.authority.memory.Read(name)
		if err != nil {
			return nil, err
		}
		if len(memory.Content) > room {
			memory.Content, memory.Omitted = "", true
		}
		memories, room = append(memories, c.asSeen(memory)), room-len(memory.Content)
	}
	return memories, nil
}

func (c *Caller) permitted(names []string) (allowed []string, err error) {
	c.member.mu.RLock()
	defer c.member.mu.RUnlock()
	change := c.authority.begin(c.member)
	for _, name := range names {
		if _, why := c.grantOf(actor.Scope(string(actor.MemoryRead)+":"+name), change.at); why != actor.Granted {
			continue
		}
		q := c.askMemory(actor.MemoryRead, name, nil)
		if v := c.judge(change, q); v.Allowed {
			c.tellVerdict(change, q, v)
			allowed = append(allowed, name)
		}
	}
	if allowed != nil {
		_, err = change.commit()
	}
	return allowed, err
}

func (a *Authority) newMemory(by, namespace, content string) (actor.Memory, error) {
	namespace, err := actor.ParseNamespace(namespace)
	switch {
	case err != nil:
		return actor.Memory{}, err
	case len(content) > actor.MaxMemory:
		return actor.Memory{}, shelf.TooLong()
	case !utf8.ValidString(content):
		return actor.Memory{}, problem.Input("memory is text, and this is not UTF-8").Hint("convert it first")
	}
	return actor.Memory{Namespace: namespace, Content: content, Updated: a.now(), By: by}, nil
}

// Memories returns every namespace, for the owner.
func (a *Authority) Memories() ([]actor.Memory, error) {
	names, err := a.memory.Names()
	if err != nil {
		return nil, err
	}
	memories := make([]actor.Memory, len(names))
	for i, name := range names {
		if memories[i], err = a.memory.Read(name); err != nil {
			return nil, err
		}
	}
	return memories, nil
}

// Memory returns one namespace, for the owner.
func (a *Authority) Memory(namespace string) (actor.Memory, error) {
	namespace, err := actor.ParseNamespace(namespace)
	if err != nil {
		return actor.Memory{}, err
	}
	memory, err := a.memory.Read(namespace)
	if err == nil && memory.Content == "" {
		err = problem.Input("%w: there is no memory named %s", actor.ErrNotFound, namespace).Hint("`sequester memory list` shows the namespaces")
	}
	return memory, err
}

// SetMemory is the owner's PutMemory. Empty content deletes the namespace.
func (a *Authority) SetMemory(by, namespace, content string, extend bool) error {
	memory, err := a.newMemory(ownerPrefix+by, namespace, content)
	if err != nil {
		return err
	}
	action := actor.MemoryWritten
	if content == "" && !extend {
		action = actor.MemoryDeleted
	}
	return a.memory.Write(memory, extend, func() error { return a.RecordCustody(by, action, memory.Namespace) })
}

// RecordCustody puts on record what the owner is about to do to memory or to a provider's key.
func (a *Authority) RecordCustody(by string, action actor.Custody, subject string) error {
	c := a.begin(nil)
	c.tell(actor.Story{Type: "custody", Subject: subject, Outcome: string(action), By: by}, func(detail string) actor.Record {
		return actor.CustodyRecord{Action: action, Detail: detail}
	})
	if _, err := c.commit(); err != nil {
		return fmt.Errorf("record %s: %w", action, err)
	}
	return nil
}
