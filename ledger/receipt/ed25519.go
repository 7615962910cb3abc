package receipt

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"slices"

	"golang.org/x/mod/sumdb/note"
)

const pointSize = ed25519.PublicKeySize

// strictEd25519 refuses what libsodium refuses and Go lets pass: a public key or
// an R that is of small order or not canonical. Otherwise a signer could make a
// checkpoint that is valid for auditors and not for devices.
func strictEd25519(verifier note.Verifier, public []byte) (note.Verifier, error) {
	if isWeakPoint([pointSize]byte(public)) {
		return nil, errors.New("no key generator makes this public key, and anyone might sign for it; ask for the real one")
	}
	return strictVerifier{verifier}, nil
}

type strictVerifier struct{ note.Verifier }

// Verify looks at the end of signature, as a cosignature begins with its time.
func (v strictVerifier) Verify(message, signature []byte) bool {
	start := len(signature) - ed25519.SignatureSize
	return start >= 0 && !isWeakPoint([pointSize]byte(signature[start:])) && v.Verifier.Verify(message, signature)
}

func isWeakPoint(encoded [pointSize]byte) bool {
	encoded[pointSize-1] &= 0x7f // the sign of x
	slices.Reverse(encoded[:])
	switch y := hex.EncodeToString(encoded[:]); y {
	case "0000000000000000000000000000000000000000000000000000000000000001", // order 1
		"7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffec", // order 2
		"0000000000000000000000000000000000000000000000000000000000000000", // order 4
		"05fc536d880238b13933c6d305acdfd5f098eff289f4c345b027b2c28f95e826", // order 8
		"7a03ac9277fdc74ec6cc392cfa53202a0f67100d760b3cba4fd84d3d706a17c7": // order 8
		return true
	default:
		return y >= "7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed" // the field's prime
	}
}
