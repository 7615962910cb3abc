package journal

import (
	"iter"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// ForAuthority returns the ledger as the authority writes and reads it.
func (j *Journal) ForAuthority() actor.Log { return authorityLog{j.log} }

type authorityLog struct{ *ledger.Ledger }

func (l authorityLog) Append(b actor.Batch) (uint64, error) {
	var batch ledger.Batch
	for _, record := range b.Records {
		batch.Entries = append(batch.Entries, entry.Marshal(&entry.OfAuthority{Head: entry.Head{Time: b.Time.Unix()}, Record: record}))
	}
	for _, v := range b.Set {
		batch.Set = append(batch.Set, ledger.Value(v))
	}
	return l.Ledger.Append(batch)
}

func (l authorityLog) Values(prefix string) iter.Seq2[actor.Value, error] {
	return func(yield func(actor.Value, error) bool) {
		for v, err := range l.Ledger.Values(prefix) {
			if !yield(actor.Value(v), err) {
				return
			}
		}
	}
}

// replayAuthority cannot rebuild what is encrypted. It notes what the authority has
// missed, which then fails closed.
func replayAuthority(e *entry.OfAuthority, read reader) ([]ledger.Value, error) {
	note := func(pseudonym string, missed actor.Behind) ([]ledger.Value, error) {
		key := actor.BehindPrefix + pseudonym
		before, err := get[actor.Behind](read, key)
		return []ledger.Value{value(key, actor.Behind{Changed: before.Changed || missed.Changed, Spent: max(before.Spent, missed.Spent)})}, err
	}
	switch r := e.Record.(type) {
	case actor.PairingRecord:
		return note(r.Actor, actor.Behind{Changed: true})
	case actor.ScopeRecord:
		return note(r.Actor, actor.Behind{Changed: true})
	case actor.CapabilityRecord:
		return note(r.Actor, actor.Behind{Changed: r.Change == actor.ChangeRevoked})
	case actor.PermissionRecord:
		if r.Act != "" {
			return note(r.Actor, actor.Behind{Spent: e.Time})
		}
	case actor.PermitRecord:
		return []ledger.Value{ledger.Value(r.UsedNonce())}, nil
	}
	return nil, nil
}
