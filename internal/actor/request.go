package actor

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

const (
	requestType = "sequester/request/v1"
	// MaxRequest bounds a device's request.
	MaxRequest = 2048
	// nonceSize is in bytes.
	nonceSize = 32
)

// Request is a device's question. Its text is the type line and the lines key, nonce,
// scope and params, and then a line signature over all of those.
type Request struct {
	Key   Key
	Nonce [nonceSize]byte
	Scope string
	// Params is JSON, on one line of printable ASCII.
	Params string
}

func (r Request) signedText() string {
	return requestType + "\nkey " + string(r.Key) + "\nnonce " + hex.EncodeToString(r.Nonce[:]) + "\nscope " + r.Scope + "\nparams " + r.Params + "\n"
}

// Sign returns the request as it is sent.
func (r Request) Sign(private ed25519.PrivateKey) []byte {
	text := r.signedText()
	return []byte(text + "signature " + hex.EncodeToString(ed25519.Sign(private, []byte(text))) + "\n")
}

// Digest is the SHA-256 of the signed lines. The nonce among them keeps a reader of the
// ledger from guessing the rest.
func (r Request) Digest() string { return SHA256([]byte(r.signedText())) }

// NonceDigest is what the ledger shows of the nonce.
func (r Request) NonceDigest() string { return SHA256(r.Nonce[:]) }

// ParseRequest accepts what Sign returns, and no other spelling.
func ParseRequest(data []byte) (Request, error) {
	malformed := problem.Input("this is no signed request of a device").Hint("docs/permits.md has the format")
	if len(data) > MaxRequest {
		return Request{}, problem.Input("a device's request is at most %d bytes", MaxRequest).Hint("send fewer params")
	}
	rest, ok := strings.CutPrefix(string(data), requestType+"\n")
	take := func(name string) string {
		line, after, ended := strings.Cut(rest, "\n")
		value, named := strings.CutPrefix(line, name+" ")
		ok = ok && ended && named && value != "" && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
		rest = after
		return value
	}
	var r Request
	r.Key = Key(take("key"))
	nonce, isNonce := unhex(take("nonce"), nonceSize)
	r.Scope, r.Params = take("scope"), take("params")
	signature, isSignature := unhex(take("signature"), ed25519.SignatureSize)
	if !ok || !isNonce || !isSignature || rest != "" {
		return Request{}, malformed
	}
	if r.Nonce = [nonceSize]byte(nonce); !r.Key.Signed([]byte(r.signedText()), signature) {
		return Request{}, problem.Input("the request is not signed by its key").Hint("docs/permits.md has the format")
	}
	return r, nil
}

// SHA256 returns a digest in hex.
func SHA256(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
