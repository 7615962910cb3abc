package adapters

import (
	"github.com/sequester/sequester/adapters/internal/builtin"
	"github.com/sequester/sequester/internal/review"
)

// FirstRequestBytes returns the size of the first request that Builtin sends on a
// brief. An outside Task Host sends the same texts and tools, and adds its own.
func FirstRequestBytes(brief review.Brief) (int64, error) {
	body, err := builtin.FirstRequest(brief)
	return int64(len(body)), err
}
