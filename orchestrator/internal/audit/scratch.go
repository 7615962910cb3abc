package audit

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/sequester/sequester/internal/problem"
)

// heldBytes of entries are judged before their records go to the disk. This bounds
// the records as well, for an entry makes few and they point into its text.
const heldBytes = 4 << 20

// scratch is all that a replay must remember, in memory of a fixed size: the
// records in use, and behind them a database that lasts for one audit.
type scratch struct {
	dir  string
	db   *pebble.DB
	held map[string]any // pointers to records, which may have changed
	// finder sees the database as of the last spill, and is nil until it is needed.
	finder *pebble.Iterator
	taken  int // bytes of entries since the last spill
	limit  int

	// The first failure stands, and what is read after it means nothing.
	failOnce sync.Once
	failed   chan struct{}
	failure  error
}

func openScratch(dir string) (*scratch, error) {
	s := &scratch{dir: dir, held: map[string]any{}, limit: heldBytes, failed: make(chan struct{})}
	options := &pebble.Options{
		DisableWAL: true, DisableTableStats: true, NoSyncOnClose: true,
		MemTableSize: 16 << 20, CacheSize: 64 << 20, // Memtables count against the cache.
		MaxOpenFiles: 200, L0CompactionThreshold: 8,
		// A write must not wait for compactions: on a full disk they never succeed.
		L0StopWritesThreshold: math.MaxInt32,
		Logger:                quiet{s},
		EventListener: &pebble.EventListener{
			BackgroundError: s.fail,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { s.fail(info.Details) },
		},
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // Most reads look for what must not be there.
	s.await(func() (err error) {
		s.db, err = pebble.Open(dir, options)
		return err
	})
	return s, s.err()
}

func (s *scratch) close() {
	s.dropFinder()
	s.await(s.db.Close)
}

func (s *scratch) fail(err error) {
	if err == nil {
		return
	}
	s.failOnce.Do(func() {
		s.failure = problem.Refused("use the audit's scratch files: %w", err).
			Hint("give %s room, or set SEQUESTER_HOME to another folder", s.dir)
		close(s.failed)
	})
}

func (s *scratch) err() error {
	select {
	case <-s.failed:
		return s.failure
	default:
		return nil
	}
}

// await waits for work that writes, or for a failure, since Pebble retries a
// failed write for ever.
func (s *scratch) await(work func() error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.fail(work())
	}()
	select {
	case <-done:
	case <-s.failed:
	}
}

// trim follows each entry. No pointer to a record may be used after it.
func (s *scratch) trim(entrySize int) error {
	if s.taken += entrySize; s.taken >= s.limit {
		s.spill()
	}
	return s.err()
}

func (s *scratch) spill() {
	if s.taken = 0; len(s.held) == 0 {
		return
	}
	s.dropFinder()
	batch := s.db.NewBatch()
	for key, record := range s.held {
		data, err := json.Marshal(record)
		s.fail(err)
		s.fail(batch.Set([]byte(key), data, nil))
	}
	clear(s.held)
	s.await(func() error {
		defer batch.Close()
		return batch.Commit(pebble.NoSync)
	})
}

// read returns data that lasts until the next read. Pebble's Get would pass over
// the filters of the last level, which holds most of the keys.
func (s *scratch) read(key string) (data []byte, found bool) {
	if s.finder == nil {
		var err error
		if s.finder, err = s.db.NewIter(&pebble.IterOptions{UseL6Filters: true}); err != nil {
			s.fail(err)
			return nil, false
		}
	}
	if found = s.finder.SeekPrefixGE([]byte(key)); found { // A key is its own prefix.
		data = s.finder.Value()
	}
	s.fail(s.finder.Error())
	return data, found
}

func (s *scratch) dropFinder() {
	if s.finder != nil {
		s.fail(s.finder.Close())
		s.finder = nil
	}
}

// quiet keeps Pebble off the terminal.
type quiet struct{ *scratch }

func (quiet) Infof(string, ...any) {}

func (quiet) Errorf(string, ...any) {}

// Fatalf must not return. Whoever awaits the work goes on without it.
func (q quiet) Fatalf(format string, args ...any) {
	q.fail(fmt.Errorf(format, args...))
	select {}
}

// A table is the records of one type. Its name is one letter, which no other table has.
type table[T any] struct {
	*scratch
	name string
}

// peek returns a record that is only to be read, or nil.
func (t table[T]) peek(key string) *T {
	if record, ok := t.held[t.name+key]; ok {
		return record.(*T)
	}
	if data, found := t.read(t.name + key); found {
		return t.decode(data)
	}
	return nil
}

// find returns a record that may be changed, or nil.
func (t table[T]) find(key string) *T {
	record := t.peek(key)
	if record != nil {
		t.put(key, record)
	}
	return record
}

// at is find for a record that begins as its zero value.
func (t table[T]) at(key string) *T {
	record := t.peek(key)
	if record == nil {
		record = new(T)
	}
	t.put(key, record)
	return record
}

func (t table[T]) put(key string, record *T) { t.held[t.name+key] = record }

// from yields the records in the order of their keys, beginning at key.
func (t table[T]) from(key string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		t.spill()
		it, err := t.db.NewIter(&pebble.IterOptions{LowerBound: []byte(t.name + key), UpperBound: []byte{t.name[0] + 1}})
		if err != nil {
			t.fail(err)
			return
		}
		for ok := it.First(); ok; ok = it.Next() {
			if record := t.decode(it.Value()); t.err() != nil || !yield(record) {
				break
			}
		}
		t.fail(it.Close())
	}
}

func (t table[T]) decode(data []byte) *T {
	record := new(T)
	t.fail(json.Unmarshal(data, record))
	return record
}
