package actorclient

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/rawjson"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/internal/wholefile"
)

const (
	identityVersion = 1
	maxIdentity     = 64 << 10
)

// Identity is an agent's key, and where its authority is.
type Identity struct {
	Name string
	// Socket is used if it is set, and otherwise URL.
	Socket, URL string
	// CAFile holds the only certificates that may vouch for URL.
	CAFile string

	// key is behind a function, so that no printing of an Identity can show it.
	key func() ed25519.PrivateKey
}

// Paired tells an app how to reach its authority.
type Paired struct {
	Name   string    `json:"name"`
	Key    actor.Key `json:"key"`
	File   string    `json:"identity"`
	Socket string    `json:"socket,omitempty"`
	URL    string    `json:"url,omitempty"`
	Token  string    `json:"token,omitempty"`
}

// New returns an identity with a new key, and no address yet.
func New(name string) (*Identity, error) {
	name, err := actor.ParseName(name)
	if err != nil {
		return nil, err
	}
	i := &Identity{Name: name}
	i.Rekey()
	return i, nil
}

// Rekey replaces the key with a new one.
func (i *Identity) Rekey() {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	i.key = keyFrom(seed)
}

func keyFrom(seed []byte) func() ed25519.PrivateKey {
	key := ed25519.NewKeyFromSeed(seed)
	return func() ed25519.PrivateKey { return key }
}

// Address returns where the authority is.
func (i *Identity) Address() Address { return Address{i.Socket, i.URL, i.CAFile} }

// MoveTo sets where the authority is.
func (i *Identity) MoveTo(at Address) { i.Socket, i.URL, i.CAFile = at.Socket, at.URL, at.CAFile }

// Key returns the public half.
func (i *Identity) Key() actor.Key { return actor.KeyOf(i.key()) }

// Token returns the bearer token, which is a secret.
func (i *Identity) Token() string { return actor.Token(i.key()) }

// Load reads an identity file. For one that is absent, the error wraps fs.ErrNotExist.
func Load(path string) (*Identity, error) {
	const hint = "`sequester wire` and `sequester pair` make an identity file"
	file, err := os.Open(path)
	if err != nil {
		return nil, problem.Input("read the identity: %w", err).Hint(hint)
	}
	defer file.Close()
	var i *Identity
	data, err := io.ReadAll(io.LimitReader(file, maxIdentity))
	if err == nil {
		i, err = parse(data)
	}
	if err != nil {
		if err := later.Version(path, bytes.TrimPrefix(data, []byte("\ufeff")), identityVersion); err != nil {
			return nil, err
		}
		return nil, problem.Input("%s is no identity file: %w", path, err).Hint(hint)
	}
	if about, err := file.Stat(); err != nil || about.Mode().IsRegular() && about.Mode()&0o027 != 0 {
		return nil, problem.Refused("other users can read or change the identity %s", path).Hint("run `chmod 600 %s`", safetext.ShellWord(path))
	}
	for _, named := range []*string{&i.Socket, &i.CAFile} {
		if *named != "" && !filepath.IsAbs(*named) {
			*named = filepath.Join(filepath.Dir(path), *named)
		}
	}
	return i, nil
}

func parse(data []byte) (*Identity, error) {
	var (
		i       Identity
		version int
		secret  string
	)
	members := rawjson.Members{"version": &version, "name": &i.Name, "private_key": &secret, "socket": &i.Socket, "url": &i.URL, "ca_file": &i.CAFile}
	err := members.Read(bytes.TrimPrefix(data, []byte("\ufeff")))
	seed, notHex := hex.DecodeString(secret)
	switch {
	case err != nil:
		return nil, err
	case version != identityVersion:
		return nil, errors.New("it has no version")
	case notHex != nil || len(seed) != ed25519.SeedSize:
		return nil, fmt.Errorf("private_key is not %d bytes in hex", ed25519.SeedSize)
	}
	i.key = keyFrom(seed)
	if i.Name, err = actor.ParseName(i.Name); err != nil {
		return nil, err
	}
	return &i, i.Address().check()
}

// Marshal returns the text of the identity's file, which is a secret.
func (i *Identity) Marshal() []byte {
	data, _ := json.MarshalIndent(struct { //nolint:gosec // This is the key's one place. It holds only strings and a number.
		Version    int    `json:"version"`
		Name       string `json:"name"`
		PrivateKey string `json:"private_key"`
		Socket     string `json:"socket,omitempty"`
		URL        string `json:"url,omitempty"`
		CAFile     string `json:"ca_file,omitempty"`
	}{identityVersion, i.Name, hex.EncodeToString(i.key().Seed()), i.Socket, i.URL, i.CAFile}, "", "  ")
	return append(data, '\n')
}

// Save writes the file whole, for its user alone, in a folder that is made if need be.
func (i *Identity) Save(path string) error {
	if err := i.Address().check(); err != nil {
		return err
	}
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = wholefile.ReplaceDurably(path, i.Marshal(), 0o600)
	}
	if err != nil {
		return problem.Refused("save the identity: %w", err).Hint("name a file in a folder that you can write to")
	}
	return nil
}
