package forge

import (
	"crypto/sha256"
	"fmt"
	"math/bits"
	"slices"
)

// Hash is a SHA-256 digest.
type Hash = [sha256.Size]byte

// Filler entries differ below this index, and are all alike from it on. That
// keeps a tree of 2^64-1 entries cheap.
const distinctFillers = 64

// Tree is an endless log: these entries, and filler at every other index. Its
// methods follow the definitions in RFC 6962, section 2.1.
type Tree map[uint64]string

// Root returns the hash of the first size entries.
func (t Tree) Root(size uint64) Hash {
	if size == 0 {
		return sha256.Sum256(nil)
	}
	return t.hash(0, size)
}

// Inclusion returns the proof that an entry is among the first size.
func (t Tree) Inclusion(index, size uint64) []Hash {
	var path []Hash
	for lo, hi := uint64(0), size; hi-lo > 1; {
		if mid := split(lo, hi); index < mid {
			path, hi = append(path, t.hash(mid, hi)), mid
		} else {
			path, lo = append(path, t.hash(lo, mid)), mid
		}
	}
	slices.Reverse(path)
	return path
}

// Consistency returns the proof that the first size entries begin with the first old.
func (t Tree) Consistency(old, size uint64) []Hash {
	if old == 0 || old >= size {
		return nil
	}
	var path []Hash
	lo, hi := uint64(0), size
	for hi != old {
		if mid := split(lo, hi); old <= mid {
			path, hi = append(path, t.hash(mid, hi)), mid
		} else {
			path, lo = append(path, t.hash(lo, mid)), mid
		}
	}
	if lo > 0 {
		path = append(path, t.hash(lo, hi))
	}
	slices.Reverse(path)
	return path
}

func split(lo, hi uint64) uint64 { return lo + 1<<(bits.Len64(hi-lo-1)-1) }

func (t Tree) hash(lo, hi uint64) Hash {
	if hi-lo == 1 {
		entry, given := t[lo]
		if !given {
			entry = fmt.Sprint("filler ", min(lo, distinctFillers))
		}
		return sha256.Sum256([]byte("\x00" + entry))
	}
	mid := split(lo, hi)
	left := t.hash(lo, mid)
	right := left
	if mid-lo != hi-mid || !t.isUniform(lo, hi) {
		right = t.hash(mid, hi)
	}
	return sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))
}

func (t Tree) isUniform(lo, hi uint64) bool {
	for index := range t {
		if lo <= index && index < hi {
			return false
		}
	}
	return lo >= distinctFillers
}
