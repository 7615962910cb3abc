package core

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

// change gathers entries and their effect on one member, which commit makes real
// together. Whoever uses it holds the member's lock, for writing if it has any effect.
type change struct {
	*Authority
	member *member // nil for a change of no actor
	at     time.Time

	records []actor.Record
	told    []actor.Story
	puts    []item
	drops   []item
	values  []actor.Value
}

func (a *Authority) begin(m *member) *change { return &change{Authority: a, member: m, at: a.now()} }

// tell adds an entry, which record makes from its story's commitment.
func (c *change) tell(story actor.Story, record func(detail string) actor.Record) {
	story.Time, story.Salt = c.at, randomHex(32)
	story.Entry = uint64(len(c.records)) // until the first index is known
	if c.member != nil {
		story.Actor = c.member.name
	}
	c.told = append(c.told, story)
	c.records = append(c.records, record(story.Detail()))
}

func (c *change) put(i item) {
	i.Actor = c.member.name
	c.puts = append(c.puts, i)
}

func (c *change) drop(i item) {
	i.Actor = c.member.name
	c.drops = append(c.drops, i)
}

func (c *change) hasEffect() bool { return len(c.puts)+len(c.drops) > 0 }

func (c *change) scopePseudonym(scope actor.Scope) string {
	return c.options.Vault.Name("scope", c.member.name, string(scope))
}

// commit returns the index of the first entry. Drops come before puts.
func (c *change) commit() (first uint64, err error) {
	batch := actor.Batch{Time: c.at, Records: c.records, Set: c.values}
	for _, i := range c.drops {
		batch.Set = append(batch.Set, actor.Value{Key: c.keyOf(i)})
	}
	for _, i := range c.puts {
		encoded, err := json.Marshal(i)
		if err != nil {
			return 0, err
		}
		key := c.keyOf(i)
		batch.Set = append(batch.Set, actor.Value{Key: key, Data: c.options.Vault.Seal(key, encoded)})
	}
	if first, err = c.options.Log.Append(batch); err != nil {
		return 0, err
	}
	if c.hasEffect() {
		c.member.drop(c.drops)
		for _, i := range c.puts {
			c.member.put(i)
		}
	}
	for i := range c.told {
		c.told[i].Entry += first
	}
	// The entries stand without their stories, and a revocation must not fail for them.
	if err := c.stories.Add(c.at, c.told); err != nil {
		c.options.Logger.Warn("the words behind an entry were not kept", "entry", first, "error", err)
	}
	return first, nil
}

const idBytes = 16

func randomHex(size int) string {
	random := make([]byte, size)
	rand.Read(random)
	return hex.EncodeToString(random)
}
