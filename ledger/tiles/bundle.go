package tiles

import "encoding/binary"

// lengthSize is the size of the length before each entry of a bundle.
const lengthSize = 2

// cutEntry splits the first entry from a bundle. Appending to it cannot reach the rest.
func cutEntry(bundle []byte) (entry, rest []byte, ok bool) {
	if len(bundle) < lengthSize {
		return nil, nil, false
	}
	end := lengthSize + int(binary.BigEndian.Uint16(bundle))
	if len(bundle) < end {
		return nil, nil, false
	}
	return bundle[lengthSize:end:end], bundle[end:], true
}

// narrow cuts t out of a wider tile at the same place. If that holds too little
// it is returned whole, for the caller's checks to refuse.
func narrow(wider []byte, t Tile) []byte {
	if t.Level != entriesLevel {
		return wider[:min(len(wider), t.Width*hashSize)]
	}
	rest, ok := wider, true
	for i := 0; i < t.Width && ok; i++ {
		_, rest, ok = cutEntry(rest)
	}
	return wider[:len(wider)-len(rest)]
}
