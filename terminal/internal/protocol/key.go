package protocol

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/schnorr"
	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"
	"github.com/nbd-wtf/go-nostr/nip44"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
)

const maxKeyFile = 1024

// A PublicKey is 64 lower-case hex digits, as events spell it.
type PublicKey string

// ParsePublicKey reads a key in hex or as an npub. Its errors never quote text,
// which may be a secret given by mistake.
func ParsePublicKey(text string) (PublicKey, error) {
	text = tidy(text)
	if strings.HasPrefix(text, "nsec1") {
		return "", problem.Input("this is a secret key, where a public key is wanted").Hint("give its npub instead")
	}
	digits, ok := decodeKey(text, "npub")
	if !ok || !nostr.IsValidPublicKey(digits) {
		return "", problem.Input("this is not a public key").Hint("a public key is an npub, or 64 hex digits")
	}
	return PublicKey(digits), nil
}

// Npub spells the key for people.
func (p PublicKey) Npub() string {
	npub, _ := nip19.EncodePublicKey(string(p)) // Only what is not hex fails, and gives "".
	return npub
}

// A Key is a secret key. It prints as its public key, and the zero Key signs nothing.
type Key struct {
	secret func() string // No printer or encoder can look inside a function.
	public PublicKey
}

// NewKey makes a random key.
func NewKey() Key {
	for {
		var secret [32]byte
		rand.Read(secret[:])
		if key, err := KeyFromSecret(secret); err == nil {
			return key
		}
	}
}

// KeyFromSecret makes a key of 32 secret bytes. Of random ones, one in 2^128 fails.
func KeyFromSecret(secret [32]byte) (Key, error) {
	var scalar btcec.ModNScalar
	if overflow := scalar.SetBytes(&secret); overflow != 0 || scalar.IsZero() {
		return Key{}, errors.New("the secret is outside the range of secp256k1")
	}
	digits := hex.EncodeToString(secret[:])
	public := schnorr.SerializePubKey(btcec.PrivKeyFromScalar(&scalar).PubKey())
	return Key{func() string { return digits }, PublicKey(hex.EncodeToString(public))}, nil
}

// ParseKey reads a key in hex or as an nsec. Its errors never quote text.
func ParseKey(text string) (Key, error) {
	text = tidy(text)
	if strings.HasPrefix(text, "npub1") {
		return Key{}, problem.Input("this is a public key, where a secret key is wanted")
	}
	if digits, ok := decodeKey(text, "nsec"); ok {
		secret, _ := hex.DecodeString(digits)
		if key, err := KeyFromSecret([32]byte(secret)); err == nil {
			return key, nil
		}
	}
	return Key{}, problem.Input("this is not a secret key").Hint("a secret key is an nsec, or 64 hex digits, alone on its line")
}

// LoadKey reads a key file that is closed to other users. If there is no file,
// the error wraps fs.ErrNotExist.
func LoadKey(path string) (Key, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		if _, notKey := ParseKey(path); notKey == nil {
			return Key{}, problem.Input("this is a secret key, where the name of its file is wanted").Hint("save it in a file of mode 600")
		}
		return Key{}, problem.Input("read the key: %w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return Key{}, fmt.Errorf("read the key: %w", err)
	case !info.Mode().IsRegular() || info.Size() > maxKeyFile:
		return Key{}, problem.Input("%s is not a key file", path).Hint("a key file has one line: an nsec, or 64 hex digits")
	case info.Mode().Perm()&0o077 != 0:
		return Key{}, problem.Input("the key file %s is open to other users", path).Hint("give it mode 600 with chmod")
	}
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxKeyFile), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return Key{}, fmt.Errorf("read the key: %w", err)
	}
	key, err := ParseKey(string(text))
	if err != nil {
		return Key{}, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// CreateKey makes a key and keeps it, durably, in a new file of mode 0600. If the
// path is taken, the error wraps fs.ErrExist.
func CreateKey(path string) (Key, error) {
	key, dir := NewKey(), filepath.Dir(path)
	nsec, err := nip19.EncodePrivateKey(key.secret())
	if err != nil {
		return Key{}, errors.New("the key has no nsec")
	}
	// A link, unlike a rename, replaces nothing.
	draft := filepath.Join(dir, ".key-"+rand.Text())
	if err := wholefile.ReplaceDurably(draft, []byte(nsec+"\n"), 0o600); err != nil {
		return Key{}, fmt.Errorf("write the key: %w", err)
	}
	err = errors.Join(os.Link(draft, path), os.Remove(draft), wholefile.SyncDir(dir))
	if errors.Is(err, fs.ErrExist) {
		return Key{}, problem.Input("%s: %w", path, fs.ErrExist).Hint("a key is never overwritten: name another file")
	} else if err != nil {
		return Key{}, fmt.Errorf("write the key: %w", err)
	}
	return key, nil
}

// Public returns the key's public half.
func (k Key) Public() PublicKey { return k.public }

// Format prints the public half, whatever the verb.
func (k Key) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "key of %s", k.public) }

// Sign sets the event's author, id and signature.
func (k Key) Sign(event *nostr.Event) error {
	// The library's error would quote the secret.
	if k.secret == nil || event.Sign(k.secret()) != nil {
		return errors.New("the key cannot sign")
	}
	return nil
}

// share returns NIP-44's conversation key. Here too the library's error is kept back.
func (k Key) share(peer PublicKey) ([32]byte, error) {
	if k.secret != nil {
		if shared, err := nip44.GenerateConversationKey(string(peer), k.secret()); err == nil {
			return shared, nil
		}
	}
	return [32]byte{}, errors.New("the two keys cannot share a secret")
}

func tidy(text string) string {
	return strings.ToLower(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
}

// decodeKey returns the hex of a key that is spelt in hex, or in bech32 with prefix.
func decodeKey(text, prefix string) (string, bool) {
	const bech32Length = 63
	if len(text) == bech32Length && strings.HasPrefix(text, prefix+"1") {
		found, value, err := nip19.Decode(text)
		if err != nil || found != prefix {
			return "", false
		}
		text, _ = value.(string)
	}
	return text, isHex(text, 32)
}
