package ledger

import (
	"bytes"
	"fmt"

	tlogproof "github.com/transparency-dev/formats/proof"

	"github.com/sequester/sequester/ledger/internal/store"
)

// Receipt returns a C2SP tlog-proof of an entry under the latest checkpoint,
// with the entry on its extra line.
func (l *Ledger) Receipt(index uint64) ([]byte, error) {
	state := l.state.Load()
	if index >= state.Size {
		return nil, fmt.Errorf("the ledger has no entry %d: it has %d entries", index, state.Size)
	}
	return read(l, func(s *store.Store) (_ []byte, err error) {
		tree, p := s.Tree(state), tlogproof.TLogProof{Index: index, Checkpoint: state.Checkpoint}
		if p.ExtraData, err = tree.Entry(index); err != nil {
			return nil, err
		}
		if p.Hashes, err = tree.Inclusion(index, state.Size); err != nil {
			return nil, err
		}
		return p.Marshal(), nil
	})
}

// Checkpoint returns the signed checkpoint of the first size entries. A sealed
// ledger has only that of all its entries.
func (l *Ledger) Checkpoint(size uint64) ([]byte, error) {
	state, err := l.reaching(size)
	if err != nil {
		return nil, err
	}
	if size == state.Size {
		return l.checkpointOf(state)
	}
	if err := l.maySign(state); err != nil {
		return nil, err
	}
	return read(l, func(s *store.Store) ([]byte, error) {
		root, err := s.Tree(state).Root(size)
		if err != nil {
			return nil, err
		}
		return l.key.Sign(size, root)
	})
}

// checkpointOf goes through read, so that a stopped ledger releases nothing.
func (l *Ledger) checkpointOf(state *store.State) ([]byte, error) {
	return read(l, func(*store.Store) ([]byte, error) { return bytes.Clone(state.Checkpoint), nil })
}

// Inclusion returns the RFC 6962 proof that an entry is among the first size.
func (l *Ledger) Inclusion(index, size uint64) ([][32]byte, error) {
	state, err := l.reaching(size)
	if err != nil {
		return nil, err
	}
	if index >= size {
		return nil, fmt.Errorf("a tree of %d entries has no entry %d", size, index)
	}
	return read(l, func(s *store.Store) ([][32]byte, error) { return s.Tree(state).Inclusion(index, size) })
}

// Consistency returns the RFC 6962 proof that the first size entries begin with
// the first old. It is empty if old is 0 or size.
func (l *Ledger) Consistency(old, size uint64) ([][32]byte, error) {
	state, err := l.reaching(size)
	if err != nil {
		return nil, err
	}
	if old > size {
		return nil, fmt.Errorf("a tree of %d entries cannot extend one of %d", size, old)
	}
	return read(l, func(s *store.Store) ([][32]byte, error) { return s.Tree(state).Consistency(old, size) })
}

// reaching returns the latest state, if that has at least size entries.
func (l *Ledger) reaching(size uint64) (*store.State, error) {
	state := l.state.Load()
	if size > state.Size {
		return nil, fmt.Errorf("the ledger has no tree of %d entries: it has %d", size, state.Size)
	}
	return state, nil
}
