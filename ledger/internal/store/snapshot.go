package store

import (
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sequester/sequester/internal/fuse"
)

const copyBatchSize = 1 << 20

// Snapshot is the whole store as one write left it. It may be used during later
// writes, and must be closed before the store is.
type Snapshot struct {
	State *State
	view  *pebble.Snapshot
}

// Snapshot keeps the store's present content readable.
func (s *Store) Snapshot() *Snapshot { return &Snapshot{State: s.state, view: s.db.NewSnapshot()} }

// Close lets Pebble drop what only the snapshot needs.
func (s *Snapshot) Close() error { return s.view.Close() }

// CopyTo writes the snapshot into a new store. It copies keys and not files, so
// that the copy shares no block with the original and each checksum is tested.
//
// The error is one of reading, or that of ctx. One of writing blows disk.
func (s *Snapshot) CopyTo(ctx context.Context, disk *fuse.FS, dir string) error {
	db, err := create(disk, dir)
	if err != nil {
		disk.Blow(err)
		return context.Cause(ctx)
	}
	written := func(err error) bool {
		disk.Keep(err)
		return disk.Err() == nil
	}
	batch := db.NewBatch()
	err = scan(s.view, []byte{0}, []byte{0xff}, func(key, value []byte) bool {
		if batch.Len() >= copyBatchSize {
			written(batch.Commit(pebble.Sync))
			batch.Reset()
		}
		return written(batch.Set(key, value, nil)) && ctx.Err() == nil
	})
	written(cmp.Or(batch.Commit(pebble.Sync), batch.Close(), db.Close()))
	return cmp.Or(err, context.Cause(ctx))
}
