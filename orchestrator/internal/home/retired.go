package home

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

// Retired returns the folder for a ledger that has been succeeded, and makes its parent.
func (s State) Retired(origin string) (string, error) {
	name := sha256.Sum256([]byte(origin))
	return filepath.Join(string(s), retiredName, fmt.Sprintf("%x", name[:8])), s.makeFolder(retiredName)
}
