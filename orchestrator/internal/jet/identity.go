package jet

import (
	"bytes"
	"cmp"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nats-io/nkeys"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
)

const (
	keySize     = 56
	maxSeedFile = 1024
)

// Identity is a NATS user key, which both logs in and signs messages.
type Identity struct {
	key string
	// sign holds the seed where no printing or encoding can reach it.
	sign func(text []byte) ([]byte, error)
	// secret is the same for as long as the key is, and tells nothing of it.
	secret func() string
}

// Key returns the public key.
func (id *Identity) Key() string { return id.key }

// LoadIdentity reads the seed at path, and first makes one if there is none.
func LoadIdentity(path string) (*Identity, error) {
	seed, err := readSeed(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeSeed(path); err != nil {
			return nil, problem.Refused("make the key %s: %w", path, err).Hint("make its folder writable")
		}
		seed, err = readSeed(path)
	}
	if err != nil {
		return nil, err
	}
	var key string
	pair, err := nkeys.FromSeed(seed)
	if err == nil {
		key, err = pair.PublicKey()
	}
	if err != nil || !nkeys.IsValidPublicUserKey(key) {
		return nil, problem.Input("%s does not hold the seed of a NATS user key", path).
			Hint("it must be one line that begins with SU; remove the file to have a new key made")
	}
	secret, err := hkdf.Key(sha256.New, seed, nil, "the intake of a daemon's streams", 16)
	return &Identity{key: key, sign: pair.Sign, secret: func() string { return hex.EncodeToString(secret) }}, err
}

func readSeed(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A pipe would block.
	if err != nil {
		return nil, problem.Refused("read the key: %w", err).Hint("it must be a file that this user can read")
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, problem.Input("the key %s is not a file", path).Hint("name a file, which is made if it is absent")
	case info.Mode().Perm()&0o077 != 0:
		return nil, problem.Refused("the key %s is open to other users", path).Hint("run `chmod 600 %s`", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxSeedFile))
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))), err
}

// makeSeed links where a rename would replace, so that racing callers all get one key.
func makeSeed(path string) error {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return err
	}
	seed, err := pair.Seed()
	dir := filepath.Dir(path)
	if err := cmp.Or(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".key-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintf(draft, "%s\n", seed)
	if err := cmp.Or(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return wholefile.SyncDir(dir)
}

// CheckKey accepts a public user key. Its error never quotes text, which may be a secret.
func CheckKey(text string) error {
	switch {
	case isKey(text):
		return nil
	case strings.HasPrefix(strings.ToUpper(strings.TrimSpace(text)), "SU"):
		return problem.Input("this is a secret seed, and not a public key").
			Hint("give the public key, which begins with U; if others could see the seed, replace it")
	}
	return problem.Input("this is not the public key of a NATS user").
		Hint("copy all of it: %d capital letters and digits that begin with U", keySize)
}

func isKey(text string) bool { return len(text) == keySize && nkeys.IsValidPublicUserKey(text) }

func verify(key string, text, signature []byte) bool {
	public, err := nkeys.FromPublicKey(key)
	return err == nil && public.Verify(text, signature) == nil
}

// signNonce answers a server's challenge. The server chooses the nonce, so it must not
// be a text that would pass for a frame's. Each of those has several lines.
func (id *Identity) signNonce(nonce []byte) ([]byte, error) {
	if len(nonce) == 0 || len(nonce) > 128 || bytes.ContainsFunc(nonce, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errOddNonce
	}
	return id.sign(nonce)
}

var errOddNonce = errors.New("the server wants something signed that is no nonce")
