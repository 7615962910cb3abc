package broker

import "github.com/sequester/sequester/broker/internal/credential"

// Fingerprint reads the key and returns its HMAC-SHA256 under secret, in hex. Two
// keys can be told apart by it, and without the secret no guess at one can be tested.
func (s KeySource) Fingerprint(secret []byte) (string, error) {
	key, err := credential.Source(s).Load()
	if err != nil {
		return "", err
	}
	return key.Fingerprint(secret), nil
}

// Finder reads the key and returns a function that reports whether data holds it. It
// returns nil if there is no key, or one so short that it may be a word.
func (s KeySource) Finder() func(data []byte) bool { return credential.Source(s).Finder() }

// KeyFingerprint is KeySource.Fingerprint of the key that this broker holds. It
// never reads another.
func (b *Broker) KeyFingerprint(secret []byte) string { return b.key.Fingerprint(secret) }
