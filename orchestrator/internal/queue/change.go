package queue

import (
	"cmp"
	"encoding/json"
	"maps"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/config"
)

// Change is writes that happen together or not at all. Its zero value is empty.
type Change struct {
	writes []write
	err    error
}

type write struct {
	key, value []byte // a nil value deletes
}

func (c *Change) set(key []byte, value any) {
	data, err := json.Marshal(value)
	c.writes, c.err = append(c.writes, write{key, data}), cmp.Or(c.err, err)
}

func (c *Change) mark(key []byte) { c.writes = append(c.writes, write{key, []byte{}}) }

func (c *Change) unmark(key []byte) { c.writes = append(c.writes, write{key, nil}) }

// Add stores a new job under its submitter's idempotency key, if there is one.
func (c *Change) Add(r Record, key string) {
	c.Update(r)
	c.index(r)
	c.set(named(idKey, r.ID), r.Number)
	c.mark(numbered([]byte{unfinishedKey}, r.Number))
	if key != "" {
		c.set(keyOf(r.Submitter, key), r.Number)
	}
}

// Update stores a job whose state is not final.
func (c *Change) Update(r Record) { c.set(numbered([]byte{jobKey}, r.Number), r) }

// Finish stores a job in its final state.
func (c *Change) Finish(r Record) {
	c.Update(r)
	c.index(r)
	c.unmark(numbered([]byte{unfinishedKey}, r.Number))
	if r.Result != nil {
		c.mark(numbered(keptFrom(Packets, r.Ended), r.Number))
		c.mark(numbered(keptFrom(Transcripts, r.Ended), r.Number))
	}
}

// NoteRemoved records that retention has removed one kind of a job's files.
func (c *Change) NoteRemoved(r Record, kind Kept, when time.Time) {
	removed := map[Kept]time.Time{kind: when}
	maps.Copy(removed, r.Removed)
	r.Removed = removed
	c.Update(r)
	c.unmark(numbered(keptFrom(kind, r.Ended), r.Number))
}

// SetUsage stores what a submitter has spent and reserved on a day.
func (c *Change) SetUsage(submitter string, day time.Time, used config.Allowance) {
	c.set(usageOf(submitter, day), used)
}

func (c *Change) index(r Record) {
	for _, f := range filtersFor(r.Job) {
		c.mark(numbered(f.index(), r.Number))
	}
}
