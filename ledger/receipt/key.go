package receipt

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// The signature types of https://c2sp.org/signed-note that are used here.
const (
	typeEd25519            = 1
	typeEd25519Cosignature = 4
	typeMLDSACosignature   = 6
)

// maxOriginSize lets a device keep a checkpoint on its stack.
const maxOriginSize = 255

var errNotAKey = errors.New(`it is not a whole, unchanged name+id+key line; "sequester ledger key" prints one`)

// splitKey returns the parts of name+id+base64(type, key), with type 0 if it has none.
func splitKey(vkey string) (name, id string, keyType byte, public []byte) {
	name, rest, _ := strings.Cut(vkey, "+")
	id, encoded, _ := strings.Cut(rest, "+")
	typed, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil || len(typed) == 0 {
		return name, id, 0, nil
	}
	return name, id, typed[0], typed[1:]
}

func parseLog(vkey string, standing Standing) (Log, error) {
	name, _, keyType, public := splitKey(vkey)
	if keyType == typeEd25519Cosignature || keyType == typeMLDSACosignature {
		return Log{}, errors.New(`this is a witness's key; list it as "witness NAME KEY"`)
	}
	verifier, err := note.NewVerifier(vkey)
	if err != nil || keyType != typeEd25519 || len(name) > maxOriginSize {
		return Log{}, errNotAKey
	}
	verifier, err = strictEd25519(verifier, public)
	return Log{Key: vkey, Origin: name, Standing: standing, verifier: verifier}, err
}

// parseWitnessKey also takes a plain Ed25519 key, which is how some witnesses
// publish theirs. Either way it verifies cosignatures only.
func parseWitnessKey(vkey string) (note.Verifier, error) {
	name, id, keyType, public := splitKey(vkey)
	verifier, err := cosignature.NewVerifierForCosignatureV1(vkey)
	// That does not compare the key with its id, which is what catches a typing error.
	sum := sha256.Sum256(slices.Concat([]byte(name), []byte{'\n', keyType}, public))
	if err != nil || keyType == 0 || !strings.EqualFold(id, fmt.Sprintf("%x", sum[:4])) {
		return nil, errors.New("the witness's key is not a whole, unchanged name+id+key line")
	}
	if keyType == typeMLDSACosignature {
		return verifier, nil
	}
	return strictEd25519(verifier, public)
}
