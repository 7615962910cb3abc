package store

import (
	"encoding/binary"

	"github.com/sequester/sequester/ledger/internal/head"
)

// Seal says whether a store may sign.
type Seal byte

// The seals, from the weakest to the strongest.
const (
	Unsealed Seal = iota
	Sealed        // until it has caught up
	Retired       // for good
)

// State is what one durable write left. It never changes.
type State struct {
	// Head has the size and root of Checkpoint.
	head.Head
	Checkpoint []byte
	Seal       Seal

	// The stored tree. Only in a sealed store can it go beyond Checkpoint.
	edge edge
	root [32]byte
}

// Stored returns the tree of all entries, those not yet under Checkpoint included.
func (st *State) Stored() (size uint64, root [32]byte) { return st.edge.size, st.root }

// A stored state is the seal, the stored size and root, and the checkpoint.
const stateHeaderSize = 1 + 8 + 32

func (st *State) marshal() []byte {
	record := binary.BigEndian.AppendUint64([]byte{byte(st.Seal)}, st.edge.size)
	return append(append(record, st.root[:]...), st.Checkpoint...)
}

// parseState leaves out the rows of the edge, and what the checkpoint says.
func parseState(key, record []byte) (*State, error) {
	if len(key) != 9 || len(record) < stateHeaderSize || Seal(record[0]) > Retired {
		return nil, damaged("the record of the latest write is malformed")
	}
	return &State{
		Head:       head.Head{Commit: binary.BigEndian.Uint64(key[1:])},
		Seal:       Seal(record[0]),
		edge:       edge{size: binary.BigEndian.Uint64(record[1:])},
		root:       [32]byte(record[9:]),
		Checkpoint: record[stateHeaderSize:],
	}, nil
}
