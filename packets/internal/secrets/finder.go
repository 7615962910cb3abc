package secrets

import (
	"bytes"
	"strings"
)

// A finder looks for a shape by backward nondeterministic DAWG matching: it
// reads each position from the right, and leaps over most of the text. Where the
// shape has a fixed byte, it also leaps to the next place that has that byte.
type finder struct {
	places   [256]uint64 // by byte: where in the shape it can stand, the first place highest
	length   int
	anchor   byte // the rarest fixed byte
	anchorAt int  // -1 for a shape that has none
}

// commonBytes runs from the rarer to the most common in source code and its test data.
const commonBytes = "-_/:=.pmuhlsnoirt0123456789bdfcae "

func newFinder(s shape) *finder {
	f := &finder{length: len(s), anchorAt: -1}
	for place, c := range s {
		for b := range byte(128) {
			if !c.has(b) {
				continue
			}
			f.places[b] |= 1 << (len(s) - 1 - place)
			if c.size() == 1 && (f.anchorAt < 0 || strings.IndexByte(commonBytes, b) <= strings.IndexByte(commonBytes, f.anchor)) {
				f.anchor, f.anchorAt = b, place
			}
		}
	}
	return f
}

// index returns the first place at or after from where text has the shape, or -1.
func (f *finder) index(text []byte, from int) int {
	first := uint64(1) << (f.length - 1)
	for from+f.length <= len(text) {
		if f.anchorAt >= 0 {
			gap := bytes.IndexByte(text[from+f.anchorAt:], f.anchor)
			if from += gap; gap < 0 || from+f.length > len(text) {
				break
			}
		}
		leap := f.length
		for i, alive := f.length-1, ^uint64(0); alive != 0; i, alive = i-1, alive<<1 {
			alive &= f.places[text[from+i]]
			if alive&first != 0 { // what was read so far is a prefix of the shape
				if i == 0 {
					return from
				}
				leap = i
			}
			alive &^= first
		}
		from += leap
	}
	return -1
}
