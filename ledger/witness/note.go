package witness

import (
	"bytes"
	"slices"
	"time"

	"github.com/sequester/sequester/ledger/receipt"
)

// split returns the text of a verified checkpoint with the empty line after it,
// and its signature lines.
func split(c *receipt.Checkpoint) (text []byte, signatures [][]byte) {
	end := bytes.LastIndex(c.Signed, []byte("\n\n")) + 2
	return c.Signed[:end:end], slices.Collect(bytes.Lines(c.Signed[end:]))
}

// withoutCosignatures keeps only the lines in the log's own name.
func withoutCosignatures(c *receipt.Checkpoint) []byte {
	signed, signatures := split(c)
	for _, line := range signatures {
		if bytes.HasPrefix(line, []byte("— "+c.Origin+" ")) {
			signed = append(signed, line...)
		}
	}
	return signed
}

func cosignedAt(c *receipt.Checkpoint, witness string) (time.Time, bool) {
	for _, cosignature := range c.Cosignatures {
		if cosignature.Witness == witness {
			return cosignature.Time, true
		}
	}
	return time.Time{}, false
}

// merge returns base with each cosignature of it that the others have and it
// lacks. A line is kept only if it verifies and is of a witness in the trust.
func merge(trust *receipt.Trust, base *receipt.Checkpoint, others []*receipt.Checkpoint) *receipt.Checkpoint {
	for _, other := range others {
		if other.Size != base.Size || other.Root != base.Root {
			continue
		}
		_, signatures := split(other)
		for _, line := range signatures {
			if bytes.Contains(base.Signed, line) {
				continue
			}
			if more, err := trust.OpenCheckpoint(slices.Concat(base.Signed, line)); err == nil && len(more.Cosignatures) > len(base.Cosignatures) {
				base = more
			}
		}
	}
	return base
}
