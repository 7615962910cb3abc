package vault

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
)

const (
	keyName = "master.key"
	// markName is a file that says which key the folder's values are sealed under.
	markName  = "vault"
	markType  = "sequester/vault/v1"
	markStart = markType + "\n"
)

// Open returns the key of the folder dir, which must exist. The key is in keyFile, or
// if that is "" in the folder itself, and is made on first use.
func Open(dir, keyFile string) (*Vault, error) {
	// Two first uses must not make two keys.
	folder, err := flock.Folder(dir, flock.Exclusive)
	if err != nil {
		return nil, unusable(err)
	}
	defer folder.Close()
	if keyFile == "" {
		keyFile = filepath.Join(dir, keyName)
	}
	mark, err := os.ReadFile(filepath.Join(dir, markName))
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return nil, unusable(err)
	}
	if err := later.Format(filepath.Join(dir, markName), mark, markType); err != nil {
		return nil, err
	}

	const cure = "put the key back, or name its place as authority.key_file in the config; to begin anew with no actors, memory or provider keys, move %s aside"
	key, err := readKey(keyFile)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && isNew:
		key = newKey()
		err = wholefile.ReplaceDurably(keyFile, []byte(hex.EncodeToString(key)+"\n"), 0o600)
	case missing:
		return nil, problem.Refused("the master key %s is missing", keyFile).Hint(cure, dir)
	}
	if err != nil {
		return nil, unusable(err)
	}

	v := newVault(key)
	wanted := []byte(markStart + v.ID() + "\n")
	switch {
	case isNew:
		return v, unusable(wholefile.ReplaceDurably(filepath.Join(dir, markName), wanted, 0o600))
	case !bytes.HasPrefix(mark, []byte(markStart)):
		return nil, problem.Refused("%s is damaged", filepath.Join(dir, markName)).Hint("put the file back")
	case !bytes.Equal(mark, wanted):
		return nil, problem.Refused("%s is not the master key of %s", keyFile, dir).Hint(cure, dir)
	}
	return v, nil
}

func readKey(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The group may read it, since systemd's credentials look so.
	if info, err := file.Stat(); err == nil && info.Mode().Perm()&0o007 != 0 {
		return nil, problem.Refused("other users have access to %s", path).Hint("run: chmod 600 %s", path)
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 1024))
	if err != nil {
		return nil, err
	}
	key, err := hex.DecodeString(string(bytes.TrimSpace(text)))
	if err != nil || len(key) != keySize {
		return nil, problem.Refused("%s does not hold 64 hex digits", path).Hint("put the key back; `openssl rand -hex 32` makes a first one")
	}
	return key, nil
}

func unusable(err error) error {
	if err == nil {
		return nil
	}
	return problem.Refused("use the master key: %w", err)
}
