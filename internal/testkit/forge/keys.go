// Package forge makes receipts and consistency files, good and bad, from made-up
// keys. It is deterministic, and shares no code with the ledger or the verifiers.
package forge

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
)

const (
	typeEd25519     = 1
	typeCosignature = 4
)

// Time is when everything here is signed.
const Time = 1_790_000_000

// Key signs for a log or a witness. Anyone can derive it, so it protects nothing.
type Key struct {
	Name    string
	Private ed25519.PrivateKey
	kind    byte
}

// LogKey returns the key of the log with this origin.
func LogKey(origin string) Key { return newKey(origin, typeEd25519) }

// WitnessKey returns the key of the witness with this name.
func WitnessKey(name string) Key { return newKey(name, typeCosignature) }

func newKey(name string, kind byte) Key {
	seed := sha256.Sum256([]byte("made-up key of " + name))
	return Key{Name: name, Private: ed25519.NewKeyFromSeed(seed[:]), kind: kind}
}

// Named returns the same key under another name.
func (k Key) Named(name string) Key {
	k.Name = name
	return k
}

// Public returns the Ed25519 public key.
func (k Key) Public() [32]byte { return [32]byte(k.Private[32:]) }

func (k Key) typed() []byte { return append([]byte{k.kind}, k.Private[32:]...) }

func (k Key) id() []byte {
	sum := sha256.Sum256(append([]byte(k.Name+"\n"), k.typed()...))
	return sum[:4]
}

// String returns the verifier key.
func (k Key) String() string { return fmt.Sprintf("%s+%x+%s", k.Name, k.id(), Base64(k.typed())) }

// Sign returns the signature line for a checkpoint's body.
func (k Key) Sign(body string) string { return k.Line(k.Signature(body, Time)) }

// Signature returns what follows the key ID. Only a witness's has the time.
func (k Key) Signature(body string, time uint64) []byte {
	if k.kind == typeEd25519 {
		return ed25519.Sign(k.Private, []byte(body))
	}
	return append(binary.BigEndian.AppendUint64(nil, time), ed25519.Sign(k.Private, []byte(Cosigned(body, time)))...)
}

// Cosigned returns the message that a witness signs.
func Cosigned(body string, time uint64) string {
	return fmt.Sprintf("cosignature/v1\ntime %d\n%s", time, body)
}

// Line returns a signature line that names k and holds any bytes.
func (k Key) Line(signature []byte) string {
	return "— " + k.Name + " " + Base64(slices.Concat(k.id(), signature)) + "\n"
}

// Base64 is the standard, padded encoding.
func Base64(data []byte) string { return base64.StdEncoding.EncodeToString(data) }
