package store

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/mod/sumdb/tlog"
)

// Write gathers changes that become durable together or not at all. Any error
// is kept for Commit. After a failed Commit the Store is good only for closing.
type Write struct {
	store   *Store
	batch   *pebble.Batch
	next    *State
	claimed map[string]bool
	err     error
}

// Begin starts the store's next write.
func (s *Store) Begin() *Write {
	next := *s.state
	next.Commit++
	return &Write{store: s, batch: s.db.NewBatch(), next: &next, claimed: map[string]bool{}}
}

func (w *Write) keep(err error) { w.err = cmp.Or(w.err, err) }

func (w *Write) set(key, value []byte) { w.keep(w.batch.Set(key, value, nil)) }

// Claim uses up all of keys, or none if one is used already or is listed twice.
func (w *Write) Claim(keys []string) bool {
	for i, key := range keys {
		stored, err := w.store.get(textKey(claimSpace, key))
		w.keep(err)
		if stored != nil || w.claimed[key] {
			for _, undone := range keys[:i] {
				delete(w.claimed, undone)
			}
			return false
		}
		w.claimed[key] = true
	}
	w.Spend(keys)
	return true
}

// Spend marks keys as used, whether or not they were.
func (w *Write) Spend(keys []string) {
	for _, key := range keys {
		w.set(textKey(claimSpace, key), nil)
	}
}

// Append adds entries to the log and returns the index of the first.
func (w *Write) Append(entries [][]byte) uint64 {
	edge := &w.next.edge
	first := edge.size
	for _, entry := range entries {
		w.set(entryKey(edge.size), entry)
		edge.grow(tlog.RecordHash(entry), func(id rowID, full row) { w.set(rowKey(id), full) })
	}
	return first
}

// Set stores a value, or deletes it if data is nil.
func (w *Write) Set(key string, data []byte) {
	if data == nil {
		w.keep(w.batch.Delete(textKey(valueSpace, key), nil))
		return
	}
	w.set(textKey(valueSpace, key), data)
}

// Seal makes the store's seal at least as strong as seal.
func (w *Write) Seal(seal Seal) { w.next.Seal = max(w.next.Seal, seal) }

// Aim seals the store, and keeps the checkpoint that it has to reach.
func (w *Write) Aim(target []byte) {
	w.Seal(Sealed)
	w.set([]byte{targetSpace}, target)
}

// Unseal lifts the seal. The write fails unless the store is not retired and its
// tree is now exactly that of the checkpoint given to Aim.
func (w *Write) Unseal() {
	target, err := w.store.Target()
	w.keep(err)
	size, root, err := w.store.key.Open(target)
	w.keep(err)
	reached, err := w.store.Tree(w.next).Root(w.next.edge.size)
	w.keep(err)
	if w.next.Seal != Sealed || size != w.next.edge.size || root != reached {
		w.keep(errors.New("the store has not reached the checkpoint that unseals it"))
		return
	}
	w.next.Seal = Unsealed
	w.keep(w.batch.Delete([]byte{targetSpace}, nil))
}

// Commit syncs the changes, with a new checkpoint unless the store is sealed. The
// store shows them only once the sync has succeeded.
func (w *Write) Commit() (err error) {
	defer w.batch.Close()
	s, next := w.store, w.next
	if next.root, err = s.Tree(next).Root(next.edge.size); err != nil || w.err != nil {
		return cmp.Or(w.err, err)
	}
	if next.Seal == Unsealed {
		next.Size, next.Root = next.Stored()
		if next.Checkpoint, err = s.key.Sign(next.Size, next.Root); err != nil {
			return err
		}
	}
	for tier, hashes := range next.edge.rows {
		if !bytes.Equal(hashes, s.state.edge.rows[tier]) {
			w.set(edgeKey(tier), hashes)
		}
	}
	w.set(numberKey(stateSpace, next.Commit), next.marshal())
	if s.state.Commit > 0 {
		// Each of these keys is set once, so its deletion need leave no tombstone.
		w.keep(w.batch.SingleDelete(numberKey(stateSpace, s.state.Commit), nil))
	}
	if w.err != nil {
		return w.err
	}
	err = w.batch.Commit(pebble.Sync)
	if err := cmp.Or(s.disk.Err(), err); err != nil {
		return err
	}
	s.state = next
	return nil
}
