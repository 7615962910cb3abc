package journal

import (
	"encoding/base64"
	"strings"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// Succession returns the first entry of a ledger that takes the place of the one
// with this key, of which this is the last known checkpoint.
func Succession(vkey string, checkpoint []byte) []byte {
	return stamp("", &entry.Succession{Key: vkey, Checkpoint: base64.StdEncoding.EncodeToString(checkpoint)})
}

// predecessor returns the origin of the ledger that log succeeds, or "".
func predecessor(log *ledger.Ledger) (origin string, err error) {
	if log.Size() == 0 {
		return "", nil
	}
	first, err := readEntry(log, 0)
	if succession, ok := first.(*entry.Succession); ok {
		origin, _, _ = strings.Cut(succession.Key, "+")
	}
	return origin, err
}

// readEntry returns nil for an entry that is absent or does not parse.
func readEntry(log *ledger.Ledger, index uint64) (parsed entry.Entry, err error) {
	log.Entries(index)(func(found ledger.Entry, failure error) bool {
		parsed, _ = entry.Parse(found.Data)
		err = failure
		return false
	})
	return parsed, err
}
