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
	for first, err := range log.Entries(0) {
		parsed, _ := entry.Parse(first.Data)
		if succession, ok := parsed.(*entry.Succession); ok {
			origin, _, _ = strings.Cut(succession.Key, "+")
		}
		return origin, err //nolint:staticcheck // Only the first entry can be one.
	}
	return "", nil
}
