// Package credential holds providers' API keys and services' secrets. A Key can be put
// on a request and looked for in a reply. It cannot be read, printed or marshalled.
package credential

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const redacted = "[redacted]"

// Key is an API key. The zero Key is none, for a server that needs none.
type Key struct {
	// A function, because fmt skips the methods of an unexported field and
	// prints its insides, and reflection cannot see into a closure.
	open func() *secret
}

type secret struct {
	text  string
	reply needles
}

func newKey(text string) Key {
	s := &secret{text: text}
	if len(text) >= minReplyKey {
		s.reply = newNeedles(text, replyBlock)
	}
	return Key{open: func() *secret { return s }}
}

func (k Key) secret() *secret {
	if k.open == nil {
		return &secret{}
	}
	return k.open()
}

// Authorize sets the header called name to prefix and the key, if there is one.
func (k Key) Authorize(header http.Header, name, prefix string) {
	if k.open != nil {
		header.Set(name, prefix+k.open().text)
	}
}

// Sign puts the key in place of the first placeholder in the request's header called name,
// or, if name is "", in its escaped path.
func (k Key) Sign(r *http.Request, name, placeholder string) {
	if name != "" {
		r.Header.Set(name, strings.Replace(r.Header.Get(name), placeholder, k.secret().text, 1))
		return
	}
	r.URL.Path = strings.Replace(r.URL.Path, placeholder, k.secret().text, 1)
	r.URL.RawPath = strings.Replace(r.URL.RawPath, placeholder, url.PathEscape(k.secret().text), 1)
}

// Fingerprint returns the key's HMAC-SHA256 under a secret, in hex.
func (k Key) Fingerprint(under []byte) string {
	mac := hmac.New(sha256.New, under)
	mac.Write([]byte(k.secret().text))
	return hex.EncodeToString(mac.Sum(nil))
}

// Format prints a placeholder, whatever the verb.
func (Key) Format(f fmt.State, _ rune) {
	_, _ = io.WriteString(f, redacted) // fmt collects its own write errors
}

// MarshalText fails, and with it the encoding of whatever holds a Key.
func (Key) MarshalText() ([]byte, error) {
	return nil, errors.New("an API key cannot be marshalled")
}
