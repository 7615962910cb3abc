package ledger

import (
	"bytes"
	"cmp"
	"iter"

	"github.com/sequester/sequester/ledger/internal/store"
)

// Iterators read this many items at a time and hold no lock in between, so the
// body of a loop may use the ledger.
const pageSize = 256

// Entry is one leaf of the log.
type Entry struct {
	Index uint64
	Data  []byte
}

// Get returns a value. Nil means that it is absent, never that it is unreadable.
func (l *Ledger) Get(key string) ([]byte, error) {
	return read(l, func(s *store.Store) ([]byte, error) {
		l.mu.RLock()
		defer l.mu.RUnlock()
		return s.Value(key)
	})
}

// Values yields the values whose keys begin with prefix, in the order of their
// keys. It is no snapshot: what changes during the loop may or may not be seen.
// An error ends the sequence.
func (l *Ledger) Values(prefix string) iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		from := prefix
		paginate(l, yield, func(s *store.Store, add func(Value) bool) error {
			l.mu.RLock()
			defer l.mu.RUnlock()
			return s.Values(prefix, from, func(key string, data []byte) bool {
				from = key + "\x00"
				return add(Value{Key: key, Data: data})
			})
		})
	}
}

// Entries yields the entries from an index to the end of the log as it was when
// the loop began. An error ends the sequence.
func (l *Ledger) Entries(from uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		next, state := from, l.state.Load()
		paginate(l, yield, func(s *store.Store, add func(Entry) bool) error {
			return s.Tree(state).Entries(next, state.Size, func(index uint64, data []byte) bool {
				next = index + 1
				return add(Entry{Index: index, Data: bytes.Clone(data)})
			})
		})
	}
}

// paginate calls fill for one page after another, until one is not full.
func paginate[T any](l *Ledger, yield func(T, error) bool, fill func(s *store.Store, add func(T) bool) error) {
	for {
		page, err := read(l, func(s *store.Store) (page []T, err error) {
			err = fill(s, func(item T) bool {
				page = append(page, item)
				return len(page) < pageSize
			})
			return page, err
		})
		if err != nil {
			yield(*new(T), err)
			return
		}
		for _, item := range page {
			if !yield(item, nil) {
				return
			}
		}
		if len(page) < pageSize {
			return
		}
	}
}

// read runs f while the store stays open. If f fails, the ledger stops.
func read[T any](l *Ledger, f func(*store.Store) (T, error)) (T, error) {
	l.users.RLock()
	defer l.users.RUnlock()
	var nothing T
	if l.store == nil {
		return nothing, cmp.Or(l.check(nil), errClosed)
	}
	result, err := f(l.store)
	if err := l.check(err); err != nil {
		return nothing, err
	}
	return result, nil
}
