package packets

import (
	"errors"
	"slices"

	"github.com/sequester/sequester/packets/internal/secrets"
)

// Mask masks the secrets in a text that is no file of a commit, as a packet would.
func (f Filter) Mask(text []byte) ([]byte, error) {
	found, finished := secrets.Default().Scan("", text)
	if !finished {
		return nil, errors.New("it has too much that looks like secrets to mask it all")
	}
	return secrets.Mask(text, slices.DeleteFunc(found, func(m secrets.Match) bool { return slices.Contains(f.AllowSecrets, m.Fingerprint) })), nil
}
