// Package store lays a Merkle log and its values out in Pebble.
//
// During a Write, a Store may be used only through a Tree or a Snapshot, and
// during Close not at all. Once its fuse has blown, nothing that it returns is to
// be believed.
package store

import (
	"bytes"
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sequester/sequester/internal/fuse"
	"github.com/sequester/sequester/ledger/internal/head"
	"github.com/sequester/sequester/ledger/internal/signing"
)

// Store is an open database that has been checked against its key and head.
type Store struct {
	db    *pebble.DB
	disk  *fuse.FS
	key   *signing.Key
	state *State
}

// Create makes an empty store that belongs to key.
func Create(disk *fuse.FS, dir string, key *signing.Key) (*Store, error) {
	db, err := create(disk, dir)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, disk: disk, key: key, state: &State{}}
	w := s.Begin()
	w.set([]byte{identitySpace}, []byte(key.Public()))
	if err := w.Commit(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Options say what an existing store is checked against.
type Options struct {
	Key *signing.Key
	// Acknowledged must be a part of the store's history.
	Acknowledged head.Head
	// Scrub reads every block and checks every hash, where otherwise only the
	// newest are.
	Scrub bool
}

// Open opens an existing store. One that fails its checks is left as it was.
func Open(ctx context.Context, disk *fuse.FS, dir string, opts Options) (*Store, error) {
	// Opening to write replays the write-ahead log up to any damage and then
	// deletes it, with all that came after. So look first.
	s, err := Inspect(ctx, disk, dir, opts)
	if err != nil {
		return nil, err
	}
	if err := s.Close(); err != nil {
		return nil, err
	}
	writable := options(disk)
	writable.ErrorIfNotExists = true
	if s.db, err = pebble.Open(dir, writable); err != nil {
		return nil, classify(err)
	}
	return s, nil
}

// Inspect opens an existing store for reading, and writes nothing to its folder.
func Inspect(ctx context.Context, disk *fuse.FS, dir string, opts Options) (*Store, error) {
	readOnly := options(disk)
	readOnly.ReadOnly, readOnly.FS = true, unlocked{disk}
	db, err := pebble.Open(dir, readOnly)
	if err != nil {
		return nil, classify(err)
	}
	s := &Store{db: db, disk: disk, key: opts.Key}
	if err := s.check(ctx, opts); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) check(ctx context.Context, opts Options) error {
	switch owner, err := s.get([]byte{identitySpace}); {
	case err != nil:
		return err
	case owner == nil:
		return from(0, damaged("the store has lost its first write"))
	case string(owner) != s.key.Public():
		return damaged("the store was made with another key")
	}
	if err := s.load(); err != nil {
		return err
	}
	if err := s.includes(opts.Acknowledged); err != nil || !opts.Scrub {
		return err
	}
	if err := s.Tree(s.state).Verify(ctx); err != nil {
		return err
	}
	return scan(s.db, []byte{logSpace + 1}, []byte{0xff}, func(_, _ []byte) bool { return true })
}

func (s *Store) includes(acknowledged head.Head) error {
	has := s.state.Head
	if has.Commit < acknowledged.Commit || has.Size < acknowledged.Size {
		return from(has.Size, damaged("acknowledged writes are lost: the store has %d of %d writes and %d of %d entries",
			has.Commit, acknowledged.Commit, has.Size, acknowledged.Size))
	}
	if has == acknowledged {
		return nil
	}
	root, err := s.Tree(s.state).Root(acknowledged.Size)
	if err == nil && root != acknowledged.Root {
		return damaged("the store's first %d entries are not the acknowledged ones", acknowledged.Size)
	}
	return err
}

// load reads the latest state, and checks its edge against its checkpoint.
func (s *Store) load() error {
	st, err := s.latest()
	if err != nil {
		return err
	}
	if st.Size, st.Root, err = s.key.Open(st.Checkpoint); err != nil {
		return DamageError{err}
	}
	for tier := 0; tier < tiers && st.edge.size>>(rowHeight*tier) > 0; tier++ {
		id, width := st.edge.last(tier)
		if st.edge.rows[tier], err = s.get(edgeKey(tier)); err != nil {
			return from(id.first(), err)
		}
		if len(st.edge.rows[tier]) != width*tlog.HashSize {
			return from(id.first(), damaged("hashes are missing"))
		}
	}
	tree := s.Tree(st)
	stored, err := tree.Root(st.edge.size)
	if err != nil {
		return err
	}
	if stored != st.root || st.Size > st.edge.size || st.Seal == Unsealed && st.Size != st.edge.size {
		return damaged("the stored tree does not match its checkpoint")
	}
	signed, err := tree.Root(st.Size)
	if err == nil && signed != st.Root {
		return damaged("the stored tree does not match its checkpoint")
	}
	s.state = st
	return err
}

// latest returns the one state that a sound store has. Each write deletes the
// state of the one before. If Pebble has lost writes from the middle, as it does
// when its manifest is cut short, the state from before the gap is still there.
func (s *Store) latest() (*State, error) {
	var key, record []byte
	gap := false
	err := scan(s.db, []byte{stateSpace}, []byte{stateSpace + 1}, func(k, v []byte) bool {
		if gap = key != nil; !gap {
			key, record = bytes.Clone(k), bytes.Clone(v)
		}
		return !gap
	})
	st, malformed := parseState(key, record)
	if err := cmp.Or(err, malformed); err != nil {
		return nil, err
	}
	if gap {
		return nil, from(st.edge.size, damaged("writes are lost from the middle of the store"))
	}
	return st, nil
}

// State returns what the last durable write left.
func (s *Store) State() *State { return s.state }

// Close waits for Pebble's background work and closes its files.
func (s *Store) Close() error { return s.db.Close() }
