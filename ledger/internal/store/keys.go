package store

import "encoding/binary"

// The first byte of a Pebble key says what it holds. Numbers are big-endian.
//
// Entries and their hashes share one space, in the order in which they are
// written, and all that is ever rewritten sorts after it. So a new table overlaps
// only the end of the log, and compactions leave the rest alone.
const (
	logSpace      = 'e' // + index + 0: the entry; + index + 1 + tier: the full row that it completed
	identitySpace = 'i' // the public key of the log
	edgeSpace     = 'p' // + tier: the row that is not yet full
	stateSpace    = 's' // + commit number: the state
	targetSpace   = 't' // the signed checkpoint that an unfinished catch-up must reach
	claimSpace    = 'u' // + single-use key: nothing
	valueSpace    = 'v' // + caller's key: the value
)

func numberKey(space byte, n uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 10), space), n)
}

func entryKey(index uint64) []byte { return append(numberKey(logSpace, index), 0) }

func isEntryKey(key []byte) bool { return key[len(key)-1] == 0 }

func rowKey(id rowID) []byte { return append(numberKey(logSpace, id.end()-1), byte(1+id.tier)) }

func edgeKey(tier int) []byte { return []byte{edgeSpace, byte(tier)} }

func textKey(space byte, text string) []byte { return append([]byte{space}, text...) }

// after returns the least key above all that begin with prefix, whose first
// byte names a space and so is never 0xff.
func after(prefix []byte) []byte {
	last := len(prefix) - 1
	for prefix[last] == 0xff {
		last--
	}
	return append(prefix[:last:last], prefix[last]+1)
}
