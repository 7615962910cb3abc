// Package vault holds the master key under which memory, provider keys and the
// authority's state are kept encrypted.
//
// A sealed value is one version byte, then AES-256-GCM with a random nonce. Its label
// is the associated data, so a value cannot be moved to another place. Each label has
// a key of its own, by HKDF-SHA256.
package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/sequester/sequester/internal/commitment"
)

const (
	keySize       = 32
	formatVersion = 1
)

// ErrUnreadable means that a value was changed, or sealed under another key or label.
var ErrUnreadable = errors.New("it cannot be decrypted")

// Vault is a master key. It is safe for concurrent use, and prints as nothing.
type Vault struct {
	// derive closes over the key, which no formatting verb can then reach.
	derive func(purpose string) []byte
	naming func(fields ...string) string
}

func newVault(key []byte) *Vault {
	derive := func(purpose string) []byte {
		return must(hkdf.Key(sha256.New, key, nil, "sequester/vault/v1 "+purpose, keySize))
	}
	salt := hex.EncodeToString(derive("names"))
	return &Vault{derive: derive, naming: func(fields ...string) string { return commitment.Of(salt, fields...) }}
}

func newKey() []byte {
	key := make([]byte, keySize)
	rand.Read(key)
	return key
}

// Name returns 64 hex digits that stand for fields, and tell nothing without the key.
func (v *Vault) Name(fields ...string) string { return v.naming(fields...) }

// ID tells this key from others.
func (v *Vault) ID() string { return v.Name("id")[:16] }

// Secret returns 32 bytes that serve one purpose.
func (v *Vault) Secret(purpose string) []byte { return v.derive("secret " + purpose) }

// Seal encrypts data for the place that label names.
func (v *Vault) Seal(label string, data []byte) []byte {
	return v.cipher(label).Seal([]byte{formatVersion}, nil, data, []byte(label))
}

// Unseal undoes Seal.
func (v *Vault) Unseal(label string, sealed []byte) ([]byte, error) {
	if len(sealed) == 0 {
		return nil, ErrUnreadable
	}
	if sealed[0] != formatVersion {
		return nil, fmt.Errorf("%w: it is damaged, or a later version of sequester wrote it", ErrUnreadable)
	}
	data, err := v.cipher(label).Open(nil, nil, sealed[1:], []byte(label))
	if err != nil {
		return nil, ErrUnreadable
	}
	return data, nil
}

func (v *Vault) cipher(label string) cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(v.derive("seal " + label)))))
}

// must is for calls that fail only on a key of the wrong size.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
