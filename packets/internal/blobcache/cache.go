// Package blobcache remembers which blobs need no masking, and keeps their
// bytes ready to be linked into the next packet.
//
// An entry is a plain file that holds a blob's own bytes, and the caller checks
// them against the blob's id at each use. So entries need no lock, no atomic
// write and no fsync: one that is torn or damaged fails the check and is
// dropped. Every failure of the cache is only a miss.
package blobcache

import (
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/packets/internal/nofollow"
)

// Options configure a Cache.
type Options struct {
	Dir      string
	MaxBytes int64 // for all entries together
	MaxEntry int64
	Link     bool // files of the packet may be hard links to entries
}

// Cache is safe for concurrent use, and several processes may share a folder.
type Cache struct {
	opts    Options
	entries *os.File
	buffers sync.Pool

	mu     sync.Mutex
	credit int64 // bytes entered in the usage file and not yet stored
	swept  bool
	full   bool
}

// Open opens the cache, making it if need be.
func Open(opts Options) (*Cache, error) {
	dir := filepath.Join(opts.Dir, "blobs")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := nofollow.Root(dir)
	if err != nil {
		return nil, err
	}
	c := &Cache{opts: opts, entries: entries}
	c.buffers.New = func() any { return new([]byte) }
	return c, nil
}

// Close gives back the room that was reserved and not used.
func (c *Cache) Close() {
	if c.credit > 0 {
		c.account(-c.credit)
	}
	c.entries.Close()
}

// An Outcome is what Restore found under a key.
type Outcome int

// The outcomes. Only after Restored does the file exist.
const (
	Missed Outcome = iota
	Restored
	Marked // by Mark
)

// Restore puts the entry key at name in dir, if accept approves of its bytes.
// Accept sees the very bytes that name will have, and must not keep them.
// An error is a failure to write in dir.
func (c *Cache) Restore(key string, dir *os.File, name string, accept func([]byte) bool) (Outcome, error) {
	linked := false
	from, fromName := c.entries, key
	if c.opts.Link {
		switch err := unix.Linkat(int(c.entries.Fd()), key, int(dir.Fd()), name, 0); {
		case err == nil:
			linked, from, fromName = true, dir, name
		case os.IsNotExist(err):
			return Missed, nil
		}
	}
	buffer := c.buffers.Get().(*[]byte)
	defer c.buffers.Put(buffer)
	outcome := Missed
	switch data, err := nofollow.ReadBack(from, fromName, c.opts.MaxEntry, buffer); {
	case !linked && os.IsNotExist(err):
	case err == nil && isMark(data, key):
		outcome = Marked
	case err != nil || !accept(data):
		c.remove(key)
	case linked:
		return Restored, nil
	default:
		return Restored, nofollow.WriteFile(dir, name, data)
	}
	if linked {
		return outcome, unix.Unlinkat(int(dir.Fd()), name, 0)
	}
	return outcome, nil
}

// Store makes an entry of the file name in dir, whose bytes are data.
func (c *Cache) Store(key string, dir *os.File, name string, data []byte) {
	if !c.reserve(int64(len(data))) {
		return
	}
	if c.opts.Link {
		if err := unix.Linkat(int(dir.Fd()), name, int(c.entries.Fd()), key, 0); err == nil || os.IsExist(err) {
			return
		}
	}
	if err := nofollow.WriteFile(c.entries, key, data); err != nil && !os.IsExist(err) {
		c.remove(key)
	}
}

// Mark makes an entry that says only that key has no content to keep.
func (c *Cache) Mark(key string) {
	if c.reserve(0) {
		_ = nofollow.WriteFile(c.entries, key, []byte(markPrefix+key)) // at worst a miss
	}
}

// A mark repeats its key, so that no damage makes one of another entry.
const markPrefix = "\x00"

func isMark(data []byte, key string) bool { return string(data) == markPrefix+key }

func (c *Cache) remove(key string) bool { return unix.Unlinkat(int(c.entries.Fd()), key, 0) == nil }
