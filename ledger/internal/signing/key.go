// Package signing keeps the log's private key and signs checkpoints with it.
package signing

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/transparency-dev/formats/log"
	"golang.org/x/mod/sumdb/note"
)

var (
	// ErrMalformed means that a file holds no key. It never quotes the file.
	ErrMalformed = errors.New("the signing key is malformed")
	// ErrExposed means that a key file is open to other users.
	ErrExposed = errors.New("other users have access to the signing key")
)

const maxFileSize = 1024

// Key signs the checkpoints of one log, whose origin is the key's name.
type Key struct {
	signer   note.Signer
	verifier note.Verifier
	public   string
	private  string // as its file has it
	seed     []byte
}

// Create makes a key under a random origin and saves it. The origin says nothing
// of the machine or the user.
func Create(path string) (*Key, error) {
	private, _, err := note.GenerateKey(rand.Reader, "sequester/"+strings.ToLower(rand.Text()))
	if err != nil {
		return nil, err
	}
	k, err := parse(private)
	if err != nil {
		return nil, err
	}
	return k, k.Save(path)
}

// Save syncs the key to a new file that only its owner can read.
func (k *Key) Save(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteString(k.private + "\n"); err != nil {
		return err
	}
	return f.Sync()
}

// Load reads a file that Save wrote.
func Load(path string) (*Key, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o077 != 0 {
		return nil, ErrExposed
	}
	private, err := io.ReadAll(io.LimitReader(f, maxFileSize))
	if err != nil {
		return nil, err
	}
	return parse(strings.TrimSuffix(string(private), "\n"))
}

func parse(private string) (*Key, error) {
	signer, err := note.NewSigner(private)
	if err != nil {
		return nil, ErrMalformed
	}
	// The note package does not give the public half back. NewSigner has
	// checked the layout: PRIVATE+KEY+name+id+base64(algorithm, seed).
	const algorithmEd25519 = 1
	raw, err := base64.StdEncoding.DecodeString(strings.SplitN(private, "+", 5)[4])
	if err != nil || len(raw) != 1+ed25519.SeedSize || raw[0] != algorithmEd25519 {
		return nil, ErrMalformed
	}
	public, err := note.NewEd25519VerifierKey(signer.Name(), ed25519.NewKeyFromSeed(raw[1:]).Public().(ed25519.PublicKey))
	if err != nil {
		return nil, ErrMalformed
	}
	verifier, err := note.NewVerifier(public)
	if err != nil {
		return nil, ErrMalformed
	}
	return &Key{signer: signer, verifier: verifier, public: public, private: private, seed: raw[1:]}, nil
}

// Public returns the verifier key.
func (k *Key) Public() string { return k.public }

// Sign returns the signed checkpoint of a tree.
func (k *Key) Sign(size uint64, root [32]byte) ([]byte, error) {
	checkpoint := log.Checkpoint{Origin: k.signer.Name(), Size: size, Hash: root[:]}
	return note.Sign(&note.Note{Text: string(checkpoint.Marshal())}, k.signer)
}

// Open returns the tree of a checkpoint that k signed.
func (k *Key) Open(signed []byte) (size uint64, root [32]byte, err error) {
	checkpoint, _, _, err := log.ParseCheckpoint(signed, k.signer.Name(), k.verifier)
	if err != nil {
		return 0, root, fmt.Errorf("the checkpoint does not verify: %w", err)
	}
	if len(checkpoint.Hash) != len(root) {
		return 0, root, errors.New("the checkpoint's root is not a SHA-256 hash")
	}
	return checkpoint.Size, [32]byte(checkpoint.Hash), nil
}

// SignDSSE signs DSSE's pre-authentication encoding of a payload. That begins with
// "DSSEv1 " and an origin has no space, so it cannot pass for a checkpoint.
func (k *Key) SignDSSE(payloadType string, payload []byte) ([]byte, error) {
	return k.signer.Sign(fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(payload), payload))
}

// Secret derives 32 bytes that say nothing of the key or of another purpose's.
func (k *Key) Secret(purpose string) []byte {
	secret, err := hkdf.Key(sha256.New, k.seed, nil, "sequester/secret/v1\n"+purpose, sha256.Size)
	if err != nil {
		panic(err) // only for lengths other than these
	}
	return secret
}
