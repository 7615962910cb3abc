package ledger

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/sequester/sequester/ledger/internal/store"
)

const (
	maxEntrySize = 65535    // a tile gives an entry's length 16 bits
	maxBatchSize = 16 << 20 // of entries, keys and values together
	groupSize    = 1 << 20  // a write takes no more batches once it is this large
)

// Batch is a set of changes that happen together or not at all.
type Batch struct {
	// Entries get consecutive indexes. Each has at most 65,535 bytes and begins
	// with a line "sequester/<type>/v<n>", its type made of a-z, 0-9 and "-".
	Entries [][]byte
	// Set is applied in order.
	Set []Value
	// Claim lists single-use keys, which are apart from the keys of values. If
	// one was ever claimed, the whole batch fails with ErrClaimed.
	Claim []string
}

// Value is state kept beside the log. In a Batch, nil Data deletes it.
type Value struct {
	Key  string
	Data []byte
}

// Append returns the index of the batch's first entry, once the batch is durable
// and under a signed checkpoint. Concurrent batches share one sync.
//
// A batch that is invalid, or fails with ErrClaimed or ErrSealed, changes nothing.
// After any other error the next Open finds either all of the batch or none of it.
func (l *Ledger) Append(b Batch) (first uint64, err error) {
	r := &request{batch: b, size: b.size(), done: make(chan struct{})}
	if r.size > maxBatchSize {
		return 0, fmt.Errorf("a ledger batch of %d bytes is over the limit of %d", r.size, maxBatchSize)
	}
	for _, entry := range b.Entries {
		if err := checkEntry(entry); err != nil {
			return 0, err
		}
	}
	select {
	case l.requests <- r:
		<-r.done
		return r.first, r.err
	case <-l.stopped:
		return 0, cmp.Or(l.check(nil), errClosed)
	}
}

func (b Batch) size() (n int) {
	for _, entry := range b.Entries {
		n += len(entry)
	}
	for _, v := range b.Set {
		n += len(v.Key) + len(v.Data)
	}
	for _, key := range b.Claim {
		n += len(key)
	}
	return n
}

// checkEntry demands a type line, so that no entry which carries a stranger's
// bytes can pass for a statement.
func checkEntry(entry []byte) error {
	if len(entry) > maxEntrySize {
		return fmt.Errorf("a ledger entry of %d bytes is over the limit of %d", len(entry), maxEntrySize)
	}
	line, _, ended := bytes.Cut(entry, []byte("\n"))
	rest, ours := strings.CutPrefix(string(line), "sequester/")
	kind, version, _ := strings.Cut(rest, "/v")
	if !ended || !ours || !madeOf(kind, "abcdefghijklmnopqrstuvwxyz0123456789-") || !madeOf(version, "0123456789") || version[0] == '0' {
		return errors.New(`a ledger entry must begin with a line "sequester/<type>/v<n>"`)
	}
	return nil
}

func madeOf(s, alphabet string) bool { return s != "" && strings.Trim(s, alphabet) == "" }

type request struct {
	batch Batch
	size  int

	done  chan struct{} // closed once first and err are set
	first uint64
	err   error
}

// sequence writes for Append. It stops as soon as the fuse blows, because
// Pebble would go on retrying its background work.
func (l *Ledger) sequence() {
	defer close(l.stopped)
	defer l.stop()
	for {
		select {
		case r := <-l.requests:
			group := l.gather(r)
			err := l.commit(group)
			for _, r := range group {
				if err != nil {
					r.first, r.err = 0, err
				}
				close(r.done)
			}
		case <-l.disk.Blown():
			return
		case <-l.alive.Done():
			return
		}
	}
}

// gather adds the requests that came during the last sync. It waits for none.
func (l *Ledger) gather(first *request) []*request {
	group := []*request{first}
	for size := first.size; size < groupSize; {
		select {
		case r := <-l.requests:
			group, size = append(group, r), size+r.size
		default:
			return group
		}
	}
	return group
}

func (l *Ledger) commit(group []*request) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.check(nil); err != nil {
		return err
	}
	if err := l.maySign(l.store.State()); err != nil {
		return err
	}
	w := l.store.Begin()
	for _, r := range group {
		if !w.Claim(r.batch.Claim) {
			r.err = ErrClaimed
			continue
		}
		r.first = w.Append(r.batch.Entries)
		for _, v := range r.batch.Set {
			w.Set(v.Key, v.Data)
		}
	}
	return l.finish(w)
}

// finish makes a write durable, and then known. The caller holds mu.
func (l *Ledger) finish(w *store.Write) error {
	if err := w.Commit(); err != nil {
		return l.check(err)
	}
	return l.check(l.acknowledge())
}
