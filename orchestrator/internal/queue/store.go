// Package queue stores the daemon's jobs, waiting or ended, with their indexes,
// idempotency keys and each submitter's use of a day.
//
// A change is durable when Apply returns. After a failed write a Store refuses
// every further call, and the disk is as a crash would have left it.
package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sequester/sequester/internal/fuse"
	"github.com/sequester/sequester/internal/problem"
)

const format = "sequester/queue/v1"

// Store is safe for concurrent use, but its caller must order changes that
// depend on what it read.
type Store struct {
	dir  string
	disk *fuse.FS
	// users is held for reading while db is used, since a closed Pebble panics.
	users sync.RWMutex
	db    *pebble.DB // nil once closed
}

// Open opens the store in dir, and makes it on first use.
func Open(dir string) (*Store, error) { return open(dir, vfs.Default) }

func open(dir string, disk vfs.FS) (*Store, error) {
	s := &Store{dir: dir, disk: fuse.New(disk)}
	var err error
	s.db, err = pebble.Open(dir, &pebble.Options{
		FS: s.disk, Logger: quiet{s.disk},
		FormatMajorVersion: pebble.FormatTableFormatV6, // Pinned, so that a new Pebble does not change the stored format.
		EventListener: &pebble.EventListener{
			BackgroundError: s.disk.Blow,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { s.disk.Blow(info.Details) },
		},
		// A write must not wait for compactions: behind a blown fuse they never succeed.
		L0StopWritesThreshold: math.MaxInt32,
		CacheSize:             16 << 20,
	})
	if err != nil {
		return nil, s.check(err)
	}
	if err := s.checkFormat(); err != nil {
		_ = s.db.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) checkFormat() error {
	var found string
	known, err := s.get([]byte{formatKey}, &found)
	switch {
	case err != nil || found == format:
		return err
	case known:
		return problem.Refused("the queue in %s has the format %q, and this program reads %s", s.dir, found, format).Hint("upgrade sequester")
	}
	var change Change
	change.set([]byte{formatKey}, format)
	return s.Apply(change)
}

// Close returns the failure that stopped the store, if one did. Later calls fail.
func (s *Store) Close() error {
	s.users.Lock()
	defer s.users.Unlock()
	db := s.db
	if s.db = nil; db == nil {
		return s.Err()
	}
	return s.check(db.Close())
}

// use calls f unless the store has stopped or is closed.
func (s *Store) use(f func() error) error {
	s.users.RLock()
	defer s.users.RUnlock()
	if s.db == nil {
		return errors.New("the queue is closed")
	}
	if err := s.Err(); err != nil {
		return err
	}
	return s.check(f())
}

// Err returns the failure that stopped the store, or nil.
func (s *Store) Err() error { return s.check(nil) }

// check must follow every use of the disk, since the fuse hides failed writes.
func (s *Store) check(err error) error {
	if s.disk.Keep(err); s.disk.Err() == nil {
		return nil
	}
	return problem.Refused("use the queue in %s: %w", s.dir, s.disk.Err()).
		Hint("give the disk room; if the queue is damaged, move that folder away, which loses the list of jobs and today's budgets but no verdict")
}

// Apply makes all of a change durable, or none of it.
func (s *Store) Apply(change Change) error {
	if change.err != nil {
		return change.err
	}
	return s.use(func() error {
		batch := s.db.NewBatch()
		defer batch.Close()
		for _, w := range change.writes {
			if w.value == nil {
				s.disk.Keep(batch.Delete(w.key, nil))
			} else {
				s.disk.Keep(batch.Set(w.key, w.value, nil))
			}
		}
		return batch.Commit(pebble.Sync)
	})
}

// get decodes the JSON at key into value, if there is any.
func (s *Store) get(key []byte, value any) (found bool, err error) {
	err = s.use(func() error {
		data, closer, err := s.db.Get(key)
		if errors.Is(err, pebble.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		defer closer.Close()
		found = true
		return json.Unmarshal(data, value)
	})
	return found, err
}

// quiet keeps Pebble off the terminal. What Pebble would exit for blows the fuse.
type quiet struct{ disk *fuse.FS }

func (quiet) Infof(string, ...any) {}

func (quiet) Errorf(string, ...any) {}

func (q quiet) Fatalf(format string, args ...any) { q.disk.Blow(fmt.Errorf(format, args...)) }
