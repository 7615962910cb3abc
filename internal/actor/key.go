package actor

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// Key is an actor's Ed25519 public key, in lower-case hex. The private half never
// leaves the actor.
type Key string

// KeyOf returns the public half.
func KeyOf(private ed25519.PrivateKey) Key {
	return Key(hex.EncodeToString(private.Public().(ed25519.PublicKey)))
}

// Signed reports whether signature is k's over message. A malformed k signs nothing.
func (k Key) Signed(message, signature []byte) bool {
	public, ok := unhex(string(k), ed25519.PublicKeySize)
	return ok && ed25519.Verify(public, message, signature)
}

// unhex takes one spelling only.
func unhex(text string, size int) ([]byte, bool) {
	data, err := hex.DecodeString(text)
	return data, err == nil && len(data) == size && text == lower(text)
}

// The starts of the two kinds of bearer token.
const (
	TokenPrefix      = "sqa1."
	CapabilityPrefix = "sqc1."
)

// LooksLikeCapability reports whether text has the form of one. Only its authority knows more.
func LooksLikeCapability(text string) bool {
	rest, ours := strings.CutPrefix(text, CapabilityPrefix)
	return ours && isWord(lower(rest), wordAlphabet, len(rest))
}

const tokenMessage = "sequester/actor-token/v1\n"

// Token returns an agent's bearer token: its key, and that key's signature over a fixed
// line. So the authority stores nothing from which a token can be made.
func Token(private ed25519.PrivateKey) string {
	return TokenPrefix + string(KeyOf(private)) + "." + base64.RawURLEncoding.EncodeToString(ed25519.Sign(private, []byte(tokenMessage)))
}

// KeyNamedBy returns the key that a token claims to be made by, unchecked.
func KeyNamedBy(token string) Key {
	key, _, _ := strings.Cut(strings.TrimPrefix(token, TokenPrefix), ".")
	return Key(key)
}

// KeyOfToken returns the key that made a token, if one did.
func KeyOfToken(token string) (Key, bool) {
	rest, ours := strings.CutPrefix(token, TokenPrefix)
	key, encoded, _ := strings.Cut(rest, ".")
	signature, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	return Key(key), ours && err == nil && Key(key).Signed([]byte(tokenMessage), signature)
}

// PairRequest asks to become an actor. Its signature shows that the asker has the key.
type PairRequest struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	Key  Key    `json:"key"`
	// Signature is in hex.
	Signature string `json:"signature"`
}

// NewPairRequest signs a request.
func NewPairRequest(name string, kind Kind, private ed25519.PrivateKey) PairRequest {
	r := PairRequest{Name: name, Kind: kind, Key: KeyOf(private)}
	r.Signature = hex.EncodeToString(ed25519.Sign(private, r.message()))
	return r
}

func (r PairRequest) message() []byte {
	return []byte("sequester/pairing/v1\nname " + r.Name + "\nkind " + string(r.Kind) + "\nkey " + string(r.Key) + "\n")
}

// Check returns the name in its one spelling.
func (r PairRequest) Check() (name string, err error) {
	if name, err = ParseName(r.Name); err != nil {
		return "", err
	}
	if r.Kind != Agent && r.Kind != Device {
		return "", problem.Input("%.20q is no kind of actor", r.Kind).Hint("use %s or %s", Agent, Device)
	}
	if signature, _ := hex.DecodeString(r.Signature); !r.Key.Signed(r.message(), signature) {
		return "", problem.Input("the pairing request is not signed by its key").Hint("docs/actors.md has the format")
	}
	return name, nil
}
