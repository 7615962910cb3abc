package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// Tree reads the log as one write left it. It returns only what it has traced to
// the edge, which was checked against the root on opening, so damage is found
// here and not by whoever is handed the result.
//
// A Tree may be used during later writes, by one goroutine.
type Tree struct {
	store *Store
	edge  *edge
	// recent holds the last full row that was checked in each tier.
	recent [tiers]struct {
		index  uint64
		hashes row
	}
}

// Tree returns a reader of the log at a state of s.
func (s *Store) Tree(at *State) *Tree { return &Tree{store: s, edge: &at.edge} }

func (t *Tree) row(id rowID) (row, error) {
	if last, _ := t.edge.last(id.tier); id == last {
		return t.edge.rows[id.tier], nil
	}
	recent := &t.recent[id.tier]
	if recent.hashes != nil && recent.index == id.index {
		return recent.hashes, nil
	}
	parent, err := t.row(rowID{id.tier + 1, id.index / rowWidth})
	if err != nil {
		return nil, err
	}
	hashes, err := t.store.get(rowKey(id))
	if err != nil {
		return nil, from(id.first(), err)
	}
	if len(hashes) != rowWidth*tlog.HashSize || row(hashes).node(rowHeight, 0) != parent.at(int(id.index%rowWidth)) {
		return nil, from(id.first(), damaged("the stored hashes do not match the signed tree"))
	}
	recent.index, recent.hashes = id.index, hashes
	return hashes, nil
}

// node returns the root of a complete subtree.
func (t *Tree) node(level int, index uint64) (tlog.Hash, error) {
	if index >= t.edge.size>>level {
		return tlog.Hash{}, fmt.Errorf("a tree of %d entries has no node %d on level %d", t.edge.size, index, level)
	}
	height := level % rowHeight
	first := index << height
	r, err := t.row(rowID{level / rowHeight, first / rowWidth})
	if err != nil {
		return tlog.Hash{}, err
	}
	return r.node(height, int(first%rowWidth)), nil
}

// ReadHashes implements tlog.HashReader.
func (t *Tree) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	hashes = make([]tlog.Hash, len(indexes))
	for i, stored := range indexes {
		level, index := tlog.SplitStoredHashIndex(stored)
		if hashes[i], err = t.node(level, uint64(index)); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// Root returns the root of the first size entries.
func (t *Tree) Root(size uint64) ([32]byte, error) { return tlog.TreeHash(int64(size), t) }

// Inclusion proves that an entry is among the first size.
func (t *Tree) Inclusion(index, size uint64) ([][32]byte, error) {
	return plain(tlog.ProveRecord(int64(size), int64(index), t))
}

// Consistency proves that the first size entries begin with the first old.
func (t *Tree) Consistency(old, size uint64) ([][32]byte, error) {
	if old == 0 {
		return nil, nil
	}
	return plain(tlog.ProveTree(int64(size), int64(old), t))
}

func plain(proof []tlog.Hash, err error) ([][32]byte, error) {
	var hashes [][32]byte
	for _, hash := range proof {
		hashes = append(hashes, hash)
	}
	return hashes, err
}

// Nodes returns count hashes of one level, end to end.
func (t *Tree) Nodes(level int, first uint64, count int) ([]byte, error) {
	hashes := make([]byte, 0, count*tlog.HashSize)
	for i := range uint64(count) {
		hash, err := t.node(level, first+i)
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, hash[:]...)
	}
	return hashes, nil
}

// Entry returns one entry.
func (t *Tree) Entry(index uint64) ([]byte, error) {
	data, err := t.store.get(entryKey(index))
	if err != nil {
		return nil, from(index, err)
	}
	return data, t.match(index, data)
}

func (t *Tree) match(index uint64, data []byte) error {
	leaf, err := t.node(0, index)
	if err == nil && leaf != tlog.RecordHash(data) {
		return from(index, damaged("the entry is missing or does not match the signed tree"))
	}
	return err
}

// Entries visits the entries from first up to but excluding end, until visit
// returns false. data is valid only during the call.
func (t *Tree) Entries(first, end uint64, visit func(index uint64, data []byte) bool) error {
	next, more := first, true
	var mismatch error
	err := scan(t.store.db, entryKey(first), entryKey(end), func(key, data []byte) bool {
		if !isEntryKey(key) {
			return true
		}
		if !bytes.Equal(key, entryKey(next)) {
			return false
		}
		if mismatch = t.match(next, data); mismatch != nil {
			return false
		}
		more = visit(next, data)
		next++
		return more
	})
	switch {
	case mismatch != nil:
		return mismatch
	case err != nil:
		return from(next, err)
	case more && next < end:
		return from(next, damaged("the entry is missing"))
	}
	return nil
}

// Verify reads every entry and hash, and so names the first that is damaged.
func (t *Tree) Verify(ctx context.Context) error {
	err := t.Entries(0, t.edge.size, func(uint64, []byte) bool { return ctx.Err() == nil })
	if err != nil {
		return err
	}
	return context.Cause(ctx)
}

// from adds to damage the first entry that it affects.
func from(index uint64, err error) error {
	if damage, ok := errors.AsType[DamageError](err); ok {
		return damaged("at entry %d: %w", index, damage.Cause)
	}
	return err
}
