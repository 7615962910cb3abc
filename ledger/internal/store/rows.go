package store

import (
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Every fourth level of the tree is stored, as a tier of rows of 16 hashes. The
// root of a full row is one hash in the tier above. A proof thus costs one read
// and 15 hashes a tier, an append writes little more than its entry, and a C2SP
// tile is 16 rows.
const (
	rowHeight = 4
	rowWidth  = 1 << rowHeight
	tiers     = 64 / rowHeight
)

// row is a run of up to rowWidth hashes.
type row []byte

func (r row) width() int { return len(r) / tlog.HashSize }

func (r row) at(i int) tlog.Hash { return tlog.Hash(r[i*tlog.HashSize:]) }

// node returns the root of the 1<<height hashes that begin at first.
func (r row) node(height, first int) tlog.Hash {
	if height == 0 {
		return r.at(first)
	}
	return tlog.NodeHash(r.node(height-1, first), r.node(height-1, first+1<<(height-1)))
}

type rowID struct {
	tier  int
	index uint64
}

// first and end bound the entries under a full row.
func (id rowID) first() uint64 { return id.index << (rowHeight * (id.tier + 1)) }
func (id rowID) end() uint64   { return rowID{id.tier, id.index + 1}.first() }

// edge is the right side of a tree: the last row of each tier, never full. A copy
// of an edge stays valid while the original grows.
type edge struct {
	size uint64
	rows [tiers]row
}

// last returns the row that the edge holds of a tier, and its width.
func (e *edge) last(tier int) (id rowID, width int) {
	hashes := e.size >> (rowHeight * tier)
	return rowID{tier, hashes / rowWidth}, int(hashes % rowWidth)
}

// grow adds a leaf, and hands each row that this fills to full.
func (e *edge) grow(hash tlog.Hash, full func(rowID, row)) {
	for tier := range e.rows {
		r := append(slices.Grow(e.rows[tier], rowWidth*tlog.HashSize-len(e.rows[tier])), hash[:]...)
		if r.width() < rowWidth {
			e.rows[tier] = r
			break
		}
		id, _ := e.last(tier)
		full(id, r)
		e.rows[tier], hash = nil, r.node(rowHeight, 0)
	}
	e.size++
}
