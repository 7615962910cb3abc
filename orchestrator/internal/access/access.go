// Package access says who a caller is: by a token, by a Unix user, or by a
// browser's session. What each role may do is the routes' affair.
//
// Every secret is 130 random bits, and only its SHA-256 is kept. So a fast hash
// is enough, and the time of a look-up by digest tells nothing of a secret.
package access

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// A Credential says whom it stands for at the moment of the call. Whoever acts on
// one for long asks again, since it may expire or be revoked. A refusal wraps
// wire.ErrUnauthenticated.
type Credential func() (wire.Caller, error)

func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func unauthenticated(format string, args ...any) *problem.Error {
	return problem.Refused("%w: %s", wire.ErrUnauthenticated, fmt.Sprintf(format, args...))
}
