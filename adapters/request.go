package adapters

import (
	"github.com/sequester/sequester/adapters/internal/builtin"
	"github.com/sequester/sequester/internal/review"
)

// FirstRequest returns the body of the first request that Builtin sends on a brief.
// An outside Task Host sends the same texts and tools, and adds its own.
func FirstRequest(brief review.Brief) ([]byte, error) { return builtin.FirstRequest(brief) }
